import re

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.render import controls
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.steps import finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.explorer_state import ExplorerState
from tests.support.markup import Parsed
from tests.support.panels import press, type_in

LOOP = """g (float[2] x, int64 n) => (float[2] y) {
    [start] a = Neg(x)
    [loop] b = Loop(n, "", a) <body = body (int64 i, bool go, float[2] s) => (bool more, float[2] t) {
        [again] more = Identity(go)
        [test] later = Cast<to = 9>(i)
        [choose] t = If(later) <
            then_branch = yes () => (float[2] u) { [double] u = Add(s, s) },
            else_branch = no () => (float[2] v) { [square] v = Mul(s, x) }>
    }>
    [end] y = Abs(b)
}"""
CALLS = """<ir_version: 10, opset_import: ["": 18, "f": 1]>
g (float[2] x) => (float[2] y) { [one] a = f.Leak<slope = 0.5>(x) \n [two] y = f.Leak<slope = 0.25>(a) }
<domain: "f", opset_import: ["": 18]>
Leak <slope> (p) => (q) { [leak] q = LeakyRelu<alpha: float = @slope>(p) }"""
X = np.array([2, -8], np.float32)


def state_of(text, feeds, **options):
    return ExplorerState(subject_of(ox.trace(ox.parse(text), feeds, **options)))


def do(state, command):
    finish(state.answering(command))
    return state.part and state.part.name


def walk(state, move):
    """The name of each node on the way, until the run ends."""
    while True:
        try:
            yield do(state, controls.Advance(move))
        except ox.Error:
            return


def shown(state):
    """The cells of each operand, the inputs first."""
    operands = state.panel.split("data-operand=")[1:]
    cells = (re.findall(r'<td title="([^"]*)"', each) for each in operands)
    return [[float(cell) for cell in each if cell not in ("True", "False")] for each in cells]


@pytest.fixture
def loop():
    return state_of(LOOP, {"x": X, "n": 2})


def test_steps_follow_each_pass_and_branch_and_come_back_the_same_way(loop):
    def one_pass(branch):
        return ["again", "test", "choose", branch, "choose"]

    order = ["start", "loop", *one_pass("square"), *one_pass("double"), "loop", "end"]
    assert list(walk(loop, "next")) == order
    assert list(walk(loop, "previous")) == order[-2::-1]


def test_each_step_shows_the_inputs_and_result_of_its_own_pass():
    state = state_of(LOOP, {"x": X, "n": 4})
    carried = -X * X
    for name in walk(state, "next"):
        if name == "double":
            assert shown(state) == [list(carried), list(carried), list(2 * carried)]
            carried = 2 * carried
    assert list(carried) == list(-X * X * 8)


def test_a_body_can_be_skipped_or_left(loop):
    assert list(walk(loop, "over")) == ["start", "loop", "loop", "end"]
    do(loop, commands.Select(node=loop.model.find(name="square")[0].id))
    assert "in Loop, pass 0 (0–1) › in the else_branch of If" in re.sub("<.*?>", "", loop.panel)
    assert list(walk(loop, "out")) == ["choose", "loop"]


def test_a_click_stays_in_the_pass_and_the_slider_goes_anywhere(loop):
    do(loop, controls.StepTo("10"))
    assert loop.part.name == "double"
    do(loop, commands.Select(node=loop.model.find(name="test")[0].id))
    assert shown(loop)[0] == [1]
    type_in(loop, "pass", "0")
    assert (shown(loop)[0], "Step 4 of 14" in loop.panel) == ([0], True)


def test_stepping_goes_on_from_a_value(loop):
    do(loop, commands.Select(value="b"))
    assert do(loop, controls.Advance("next")) == "end"


def test_a_function_is_stepped_under_each_call_with_that_calls_values():
    state = state_of(CALLS, X)
    seen = [(shown(state)[-1], state.selection["key"]) for name in walk(state, "next") if name == "leak"]
    assert [values for values, _ in seen] == [[2, -4], [2, -1]]
    do(state, controls.StepTo("4"))
    do(state, commands.Select(key=seen[0][1]))
    assert shown(state)[-1] == [2, -4]
    do(state, commands.Select(key=seen[1][1]))
    press(state, "Try in the playground")
    assert list(state.playground.state.trial.outputs["Y"]) == [2, -1]


def test_a_run_that_fails_in_a_loop_ends_on_the_node_with_its_inputs():
    state = state_of(
        """g (float[2] x, int64 n) => (float[?] y) {
            [loop] y = Loop(n, "") <body = body (int64 i, bool go) => (bool go, float v) { [pick] v = Gather(x, i) }>
        }""",
        {"x": X, "n": 5},
    )
    assert (state.part.name, shown(state)) == ("pick", [list(X), [2]])
    assert list(walk(state, "next")) == list(walk(state, "out")) == []
    assert list(walk(state, "previous")) == ["pick", "pick", "loop"]


def test_an_output_cell_names_the_input_cells_behind_it():
    state = state_of("g (float[2, 3] x) => (float[3, 2] y) { y = Transpose(x) }", np.zeros((2, 3), "f"))
    press(state, "Step through the run")
    expected = np.arange(6).reshape(2, 3).T.flat
    assert re.findall(r'data-from="(.*?)"', state.panel) == [f"0:{cell}" for cell in expected]


def test_a_limited_trace_says_what_it_lacks():
    state = state_of(LOOP, {"x": X, "n": 2}, values=["y"])
    assert list(walk(state, "next")) == ["end"]
    assert "not in the trace" in Parsed(state.panel).text
    do(state, commands.Select(node="start"))
    assert "left out by values=" in Parsed(state.panel).text


def test_the_groups_that_stepping_opened_close_behind_it():
    state = ExplorerState(subject_of(ox.trace(ox.sample("transformer"), ox.sample_feeds("transformer"))))
    at_first = set(state.diagram.opened)
    do(state, controls.StepTo("12"))
    do(state, controls.StepTo("40"))
    inside = set(state.diagram.opened)
    do(state, controls.StepTo("0"))
    assert inside - state.diagram.opened
    assert at_first <= state.diagram.opened
