import json
from random import Random

import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer.render import edit_controls as ask
from onnx_explorer.render.controls import Run
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.steps import finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.explorer_state import ExplorerState
from onnx_explorer.viewer.typed_edits import shape_value
from tests.support import models
from tests.support.markup import Parsed
from tests.support.panels import controls_in, press, type_in

SOFTMAX = "/layers.1/attention/Softmax"
CHAIN = """g (float[batch, 4] x) => (float[batch, 4] y) {
    [leaky] a = LeakyRelu<alpha = 0.5>(x)
    [soft] b = Softmax(a)
    c = Neg(b)
    y = Add(c, x)
}"""
X = np.array([[-2, -1, 1, 2], [3, -4, 0, 1]], np.float32)


def do(state, command):
    return finish(state.answering(command))


def editing(thing, selected=None):
    state = ExplorerState(subject_of(thing))
    do(state, commands.InferShapes())
    do(state, ask.ShowEditing(True))
    state.navigator.choose_unless_selected(selected)
    return state


def chain(selected=None):
    return editing(ox.load(models.parse(CHAIN)), selected)


def settled(state):
    do(state, commands.InferShapes())
    return state.model


def words(state):
    return Parsed(state.panel).text


def titles(state):
    return [box["texts"][0][3] for box in json.loads(state.picture)["boxes"]]


def softmax(array):
    return np.exp(array) / np.exp(array).sum(-1, keepdims=True)


def repeated_by_code(state, original):
    names = {"model": original}
    exec(state.editor.log.code(names_file=True), names)
    return names.get("edited", names["model"])


def test_an_attribute_that_is_typed_changes_the_result_and_not_the_users_model():
    state = chain("leaky")
    original, before = state.model, state.model.to_proto()
    type_in(state, "alpha", "0.1")
    expected = X - softmax(np.where(X < 0, X * 0.1, X))
    np.testing.assert_allclose(ox.run(settled(state), {"x": X})["y"], expected, rtol=1e-5)
    assert state.editor.log.lines == ["edited = ox.edit.set_attribute(model, 'leaky', 'alpha', 0.1)"]
    assert original.to_proto() == before
    type_in(state, "alpha", "")
    assert "alpha" not in settled(state).node("leaky").attributes


@pytest.mark.parametrize(
    ("selected", "button", "inputs", "outputs", "operators", "then_selected"),
    [
        ("soft", "Bypass", "x", "y", "LeakyRelu Neg Add", "a"),
        ("soft", "Remove", "x b", "y", "LeakyRelu Neg Add", "b"),
        ("b", "Make an output", "x", "y b", "LeakyRelu Softmax Neg Add", "b"),
        ("soft", "End here", "x", "b", "LeakyRelu Softmax", "soft"),
        ("b", "Start here", "b x", "y", "Neg Add", "b"),
        ("Add#3", "Bypass with input 1", "x", "y", "LeakyRelu Softmax Neg Identity", "Identity#3"),
    ],
)
def test_a_button_edits_and_the_picture_is_right_before_the_shapes_come(
    selected, button, inputs, outputs, operators, then_selected
):
    state = chain(selected)
    press(state, button)
    sketched = titles(state)
    model = settled(state)
    assert titles(state) == sketched
    assert [each.name for each in model.inputs] == inputs.split()
    assert [each.name for each in model.outputs] == outputs.split()
    assert [each.op_type for each in model.nodes] == operators.split()
    assert state.selected_id == then_selected
    onnx.checker.check_model(model.to_proto(), full_check=True)


def test_sizes_are_set_from_the_overview_and_from_an_input():
    state = chain()
    type_in(state, "x", "[n, 4]")
    assert settled(state).outputs[0].shape == ("n", 4)
    do(state, ask.SetDimension("n", " 2 "))
    assert settled(state).outputs[0].shape == (2, 4)


@pytest.mark.parametrize(
    ("typed", "shape"),
    [
        ("1x3x224x224", [1, 3, 224, 224]),
        ("1 × 3", [1, 3]),
        ("Nx3x8", ["N", 3, 8]),
        ("batch 3 -1", ["batch", 3, None]),
        ("('batch', None, ?,)", ["batch", None, None]),
        ("float32[max_len, past + 1]", ["max_len", "past + 1"]),
        ("[]", []),
    ],
)
def test_a_shape_is_read_as_people_type_it(typed, shape):
    assert shape_value(typed, "x") == shape


@pytest.mark.parametrize("typed", ["", "1.5, 3", "[1, 3", "-2", "1,,3", "3 4, 5", "2*3"])
def test_what_is_no_shape_is_refused(typed):
    with pytest.raises(ox.Error, match=r"shape|size"):
        shape_value(typed, "x")


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (ask.Rename("value", "a", "b"), "already in use"),
        (ask.Rename("node", "soft", " "), "empty"),
        (ask.SetAttribute("soft", "axis", "__import__('os')"), "not"),
        (ask.Bypass("soft", 3), "no input 3"),
    ],
)
def test_a_refused_edit_changes_nothing(request_, cause):
    state = chain("soft")
    model = state.model
    with pytest.raises(ox.Error, match=cause):
        do(state, request_)
    assert settled(state) is model
    assert not state.editor.log.done


def test_an_edit_that_is_refused_after_its_sketch_is_taken_back(monkeypatch):
    def refuse(*_arguments):
        raise ox.Error("No.")

    state = chain("soft")
    model, before = state.model, titles(state)
    monkeypatch.setattr(ox.edit, "bypass_node", refuse)
    press(state, "Bypass")
    assert titles(state) != before
    with pytest.raises(ox.Error, match="No"):
        settled(state)
    assert (state.model, titles(state), state.editor.log.done) == (model, before, [])


def test_undo_and_redo():
    state = chain("soft")
    original = state.model
    type_in(state, "name", "first")
    press(state, "Bypass")
    press(state, "↶ Undo")
    assert state.model.node("first").op_type == "Softmax"
    press(state, "↶ Undo")
    do(state, ask.Undo())
    assert state.model is original
    press(state, "↷ Redo")
    assert "first" in state.model.nodes_by_id
    do(state, ask.Rename("node", "first", "second"))
    do(state, ask.Redo())
    assert state.editor.log[:2] == (["Rename soft to first", "Rename first to second"], [])


def test_open_groups_the_focus_and_the_selection_outlive_edits_and_undo():
    state = editing(ox.sample("transformer"), SOFTMAX)
    do(state, commands.StepInto(state.navigator.item.parent.parent.key))
    before = json.loads(state.picture)
    type_in(state, "axis", "3")
    settled(state)
    after = json.loads(state.picture)
    assert [box["area"][1] for box in after["boxes"]] == [box["area"][1] for box in before["boxes"]]
    assert [name for _, name in after["trail"]][-1] == before["trail"][-1][1]
    assert (after["framing"], state.selected_id) == (before["framing"], SOFTMAX)
    carried = dict(after["carried"])
    for old, new in zip(before["boxes"], after["boxes"], strict=True):
        assert carried.get(old["key"], new["key"]) == new["key"]
    assert state.selection["key"] in carried.values()
    type_in(state, "name", "/layers.1/attention/Probabilities")
    assert state.selected_id == "/layers.1/attention/Probabilities"
    do(state, ask.Undo())
    do(state, ask.Undo())
    assert state.selected_id == SOFTMAX
    assert titles(state) == [box["texts"][0][3] for box in before["boxes"]]


def test_a_selected_node_with_no_name_stays_selected_when_its_id_moves():
    state = chain("Neg#2")
    do(state, ask.Bypass("leaky", 0))
    assert state.selected_id == "Neg#1"


def test_new_findings_show_and_can_be_fixed():
    state = chain("soft")
    press(state, "Remove")
    assert [(each.code, each.node) for each in state.subject.findings] == [("dead-node", "leaky")]
    assert "The model has 1 warning" in " ".join(words(state).split())
    do(state, commands.Select(node="leaky"))
    press(state, "Fix")
    assert [each.op_type for each in settled(state).nodes] == ["Neg", "Add"]
    assert not state.subject.findings
    do(state, ask.SetInputShape("x", "2, 5"))
    settled(state)
    assert "shape-conflict" in [each.code for each in state.subject.findings]


def test_a_report_is_fixed_and_checked_again():
    proto = models.parse("g (float[-1] x) => (float[1] y) { y = Neg(a)\n a = Relu(x)\n dead = Abs(x) }")
    original = ox.load(proto)
    state = editing(ox.check(original))
    do(state, next(each for each in controls_in(state.panel) if isinstance(each, ask.Fix)))
    press(state, "Fix all")
    settled(state)
    assert "It meets the ONNX standard" in words(state)
    assert repeated_by_code(state, original).to_proto() == state.model.to_proto()


def test_what_only_a_whole_check_finds_outlives_an_edit():
    text = "g (float[2] x) => (float[2] y) <float[2] w = {nan, 1}> { [add] y = Add(x, w) }"
    state = editing(ox.load(models.parse(text)))
    press(state, "Check")
    found = [each.code for each in state.subject.findings]
    do(state, ask.Rename("node", "add", "sum"))
    settled(state)
    assert found
    assert [each.code for each in state.subject.findings] == found


def test_an_attribute_of_a_call_and_a_node_in_its_function_are_edited():
    text = """g (float[2, 4] x) => (float[2, 4] y) { [call] y = local.F<slope = 0.5>(x) }
        <domain: "local", opset_import: ["": 18]>
        F <slope> (a) => (c) { [leak] b = LeakyRelu<alpha: float = @slope>(a)\n [neg] c = Neg(b) }"""
    state = editing(
        ox.load(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "local": 1]> {text}')),
        "call",
    )
    type_in(state, "slope", "2")
    do(state, commands.Select(node="neg", reveal=True))
    press(state, "Bypass")
    np.testing.assert_allclose(ox.run(settled(state), {"x": X})["y"], np.where(X < 0, 2 * X, X))


def test_an_edit_leaves_a_trace_behind_and_undo_brings_it_back():
    state = editing(ox.trace(models.parse(CHAIN), {"x": X}), "soft")
    trace = state.subject
    press(state, "Bypass")
    do(state, commands.Select())
    assert "of the model before the edit" in words(state)
    assert state.subject.recorded_operands(state.model.node("leaky")) is None
    press(state, "Run")
    result = state.subject.recorded_operands(state.model.nodes[-1]).data[state.model.outputs[0]].numpy()
    np.testing.assert_allclose(result, X - np.where(X < 0, X / 2, X))
    press(state, "↶ Undo")
    assert state.subject is trace


def test_a_run_that_ends_after_an_edit_is_dropped():
    state = chain("soft")
    running = state.answering(Run())
    next(running)
    type_in(state, "name", "other")
    with pytest.raises(ox.Error, match="edited meanwhile"):
        finish(running)
    assert "other" in state.model.nodes_by_id


def test_a_diff_is_not_edited():
    model = ox.load(models.parse(CHAIN))
    state = editing(ox.diff(model, ox.edit.bypass_node(model, "soft")), "leaky")
    assert "cannot be edited" in words(state)
    with pytest.raises(ox.Error, match="two models"):
        do(state, ask.Remove("leaky"))


ODD_NAMES = ["it's", 'a"b\\', "');raise SystemExit#", "two\nlines", "<b>{x}</b>", "名前", "batch"]


@pytest.mark.parametrize(
    ("sample", "seed"), [("transformer", 0), ("control_flow", 1), ("control_flow", 2), (None, 3)]
)
def test_the_code_repeats_whatever_was_done(sample, seed):
    random = Random(seed)
    original = ox.sample(sample) if sample else ox.load(models.parse(CHAIN))
    state = editing(original)
    for _ in range(20):
        parts = [*state.model.walk(), *state.model.values_by_id.values()]
        state.navigator.choose(random.choice(parts))
        control = random.choice(
            [each for each in controls_in(state.panel) if isinstance(each, ask.EditorControl)]
        )
        if isinstance(control, ask.Rename):
            control = ask.Rename(control.kind, control.part, random.choice(ODD_NAMES))
        elif isinstance(control, ask.SetAttribute):
            control = ask.SetAttribute(control.node, control.name, random.choice(["0", "1", "-inf"]))
        try:
            do(state, control)
            assert "<b>" not in state.panel
            settled(state)
        except ox.Error:
            continue
    assert len(state.editor.log.done) >= 2
    assert repeated_by_code(state, original).to_proto() == state.model.to_proto()


def test_saving_asks_before_it_overwrites(tmp_path):
    state, path = chain(), tmp_path / "out.onnx"
    type_in(state, "save as", f' "{path}" ')
    assert "Saved to" in words(state)
    first = path.read_bytes()
    do(state, ask.Bypass("soft", 0))
    assert "Saved to" not in words(state)
    type_in(state, "save as", str(path))
    press(state, "Cancel")
    assert path.read_bytes() == first
    type_in(state, "save as", str(path))
    assert path.read_bytes() == first
    press(state, "Overwrite")
    assert onnx.load(path) == state.model.to_proto()
    assert len(state.model.nodes) == 3


@pytest.mark.parametrize("is_edited_before", [False, True])
def test_the_file_that_was_opened_is_never_written(tmp_path, is_edited_before):
    path = tmp_path / "mine.onnx"
    model = ox.save(ox.sample("transformer"), path)
    before = path.read_bytes()
    state = editing(ox.edit.sort(model) if is_edited_before else model)
    do(state, ask.Bypass(SOFTMAX, 0))
    with pytest.raises(ox.Error, match="must stay"):
        do(state, ask.Save(str(tmp_path / ".." / tmp_path.name / "mine.onnx")))
    assert path.read_bytes() == before
