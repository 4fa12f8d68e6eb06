import re
from pathlib import Path

import pytest

import onnx_explorer as ox
from onnx_explorer import frontend
from onnx_explorer.render import controls
from onnx_explorer.render.edit_controls import EditorControl
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.commands import message_of, parse_command

TENSOR = {"handle": 1, "reading": 0, "slice": ""}


def test_a_message_becomes_a_typed_command():
    assert parse_command("select", {}) == commands.Select()
    assert parse_command("select", {"node": "a", "reveal": True}) == commands.Select(node="a", reveal=True)
    assert parse_command("highlight", {"directions": ["upstream"]}) == commands.Highlight(["upstream"])
    cut = {"shown": [0, None], "position": [0], "area": [0, 0, 1, 1]}
    assert parse_command("cells", TENSOR | cut).shown == [0, None]
    assert parse_command("describe", TENSOR) != parse_command("statistics", TENSOR)


@pytest.mark.parametrize(
    ("method", "arguments", "words"),
    [
        ("choose", {}, "unknown command 'choose'"),
        ("toggle", {}, "without all its arguments"),
        ("toggle", {"key": "1"}, "key='1'"),
        ("toggle", {"key": True}, "key=True"),
        ("toggle", {"key": None}, "key=None"),
        ("toggle", {"key": 1, "more": 2}, "more=2"),
        ("highlight", {"directions": ["sideways"]}, "sideways"),
        ("spotlight", {"nodes": "abc"}, "nodes='abc'"),
    ],
)
def test_a_malformed_message_is_refused_with_its_fault(method, arguments, words):
    with pytest.raises(ox.Error, match=words):
        parse_command(method, arguments)


def test_every_control_comes_back_as_it_was_sent():
    sent = [
        controls.SetSize("size:a:b", "3"),
        controls.SetInput("flag", "true"),
        controls.Run(),
        controls.Check(),
        controls.ChooseMeasure("MACs"),
        controls.StepTo("3"),
        controls.Advance("over"),
        controls.TryNode("pass:0"),
        controls.ChoosePass("step", "2"),
    ]
    assert {type(each) for each in sent} == set(controls.Control.__subclasses__()) - {EditorControl}
    assert [parse_command(*message_of(each)) for each in sent] == sent


def test_every_method_that_the_browser_names_is_a_command():
    scripts = "".join(path.read_text() for path in Path(frontend.__file__).parent.glob("*.js"))
    methods = set(re.findall(r'\.(?:act|ask|request)\(\s*"(\w+)"', scripts))
    assert len(methods) > 12
    assert methods <= set(commands._COMMANDS)
