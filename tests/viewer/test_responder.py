from concurrent.futures import Future

import onnx_explorer as ox
from onnx_explorer.viewer.commands import Find
from onnx_explorer.viewer.responder import Responder


class Work:
    """A search for "slow" waits for `done`. Any other is answered with its query, or fails as that says."""

    def __init__(self):
        self.done, self.ended = Future(), 0
        self.responder = Responder(self.answering)

    def answering(self, command):
        assert isinstance(command, Find)
        try:
            while command.query == "slow" and not self.done.done():
                yield self.done
            if command.query == "refuse":
                raise ox.Error("It will not do.")
            if command.query == "break":
                raise ZeroDivisionError
            return command.query
        finally:
            self.ended += 1

    def ask(self, number, query):
        return self.responder.reply_to({"id": number, "method": "search", "arguments": {"query": query}})


def test_other_requests_get_through_while_one_waits():
    work = Work()
    assert work.ask("1", "slow") == {"id": "1", "progress": None}
    assert work.ask("2", "quick") == {"id": "2", "result": "quick"}
    assert work.responder.reply_to({"id": "1"}) == {"id": "1", "progress": None}
    work.done.set_result(None)
    assert work.responder.reply_to({"id": "1"}) == {"id": "1", "result": "slow"}


def test_endless_work_reports_its_share_after_each_slice():
    def endless(_command):
        while True:
            yield 0.25

    assert Responder(endless).reply_to({"id": "1", "method": "shapes"}) == {"id": "1", "progress": 0.25}


def test_dropped_work_is_ended():
    work = Work()
    work.ask("1", "slow")
    work.responder.reply_to({"id": "1", "drop": True})
    assert work.ended == 1
    assert "dropped" in work.responder.reply_to({"id": "1"})["error"]


def test_abandoned_work_does_not_pile_up():
    work = Work()
    for number in range(20):
        work.ask(str(number), "slow")
    assert work.ended == 4
    assert "dropped" in work.responder.reply_to({"id": "0"})["error"]
    assert "progress" in work.responder.reply_to({"id": "19"})
    work.responder.drop_all()
    assert work.ended == 20


def test_every_failure_gets_a_reply():
    work = Work()
    assert work.ask("1", "refuse") == {"id": "1", "error": "It will not do."}
    assert "ZeroDivisionError" in work.ask("2", "break")["traceback"]
    assert "unknown command" in work.responder.reply_to({"id": "3", "method": "close"})["error"]
