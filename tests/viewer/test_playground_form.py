import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.operators.attribute_choices import choices_of
from onnx_explorer.operators.examples import Example, counting
from onnx_explorer.operators.typed_text import attribute_text
from onnx_explorer.viewer.commands import Fill
from onnx_explorer.viewer.form import fill_in
from onnx_explorer.viewer.operator_forms import PlaygroundForm
from onnx_explorer.viewer.playground_state import PlaygroundState
from tests.support.markup import Parsed

MATRIX = counting(3, 4)


class Player:
    def __init__(self, name, *inputs, opset=None, **attributes):
        operator = ox.op(name, opset)
        protos = {key: make_attribute(key, value, operator.schema) for key, value in attributes.items()}
        self.state = PlaygroundState(operator, Example("test", list(inputs), protos))
        self.form = PlaygroundForm(self.state)

    def fill(self, label, value=""):
        fill_in(self.form, Fill(label, value))
        return self

    @property
    def fields(self):
        return {field.label: field for field in self.form.fields()}

    @property
    def text(self):
        return Parsed(self.form.page().markup).text

    @property
    def result(self):
        assert self.state.trial.outputs, self.state.trial.findings
        return next(iter(self.state.trial.outputs.values())).tolist()


def resize(**attributes):
    return Player("Resize", counting(1, 2), None, np.array([1, 2], "f"), **attributes)


def test_an_attribute_with_fixed_choices_is_a_menu():
    player = resize()
    mode = player.fields["mode"]
    assert (mode.kind, mode.options) == ("menu", ("", "nearest", "linear", "cubic"))
    assert player.fill("mode", "linear").result == [[1, 1.25, 1.75, 2]]
    assert player.fill("mode", "").result == [[1, 1, 2, 2]]
    with pytest.raises(ox.Error, match=r"does not offer 'bilinear'\. Choose from nearest, linear, cubic"):
        player.fill("mode", "bilinear")


def test_a_nodes_own_wrong_word_is_blamed_and_can_be_replaced():
    player = resize(mode="bilinear")
    (finding,) = player.state.trial.findings
    assert "no mode 'bilinear'" in finding.message
    assert player.fields["mode"].value == "bilinear"
    assert player.fill("mode", "nearest").result == [[1, 1, 2, 2]]


@pytest.mark.parametrize(
    ("name", "opset", "attribute", "expected"),
    [
        ("Pad", 13, "mode", "constant reflect edge"),
        ("Pad", 19, "mode", "constant reflect edge wrap"),
        ("GridSample", 16, "mode", "bilinear nearest bicubic"),
        ("GridSample", 20, "mode", "linear nearest cubic"),
        ("Resize", 10, "mode", "nearest linear"),
        ("ScatterND", 16, "reduction", "none add mul"),
        ("BitShift", 11, "direction", "LEFT RIGHT"),
        ("RandomNormal", 13, "dtype", "float32 float16 float64"),
        ("Gemm", 13, "transB", "0 1"),
        ("Einsum", 12, "equation", ""),
    ],
)
def test_the_choices_are_those_of_the_version(name, opset, attribute, expected):
    assert choices_of(attribute, ox.op(name, opset).schema) == tuple(expected.split())


def test_every_default_is_among_its_attributes_choices():
    checked = 0
    for operator in ox.op().values():
        for name, declared in operator.schema.attributes.items():
            choices = choices_of(name, operator.schema)
            if choices and (declared.default_value.s or declared.default_value.i):
                assert attribute_text(declared.default_value) in choices, (operator.name, name)
                checked += 1
    assert checked > 100


def test_an_element_type_is_picked_by_name():
    player = Player("Cast", np.array([1.5], "f"), to="float16")
    assert player.fields["to"].value == "float16"
    assert player.fill("to", "int32").result == [1]


def test_refused_text_keeps_the_result_stale_whatever_else_changes():
    player = Player("Add", counting(2), counting(2)).fill("A values", "1, two").fill("B values", "10, 20")
    assert "'two' is not a number" in player.fields["A values"].problem
    assert (player.fields["A values"].value, player.fields["B values"].problem) == ("1, two", "")
    assert player.state.trial.outputs is None
    assert "Stale" in player.text
    assert "As Python" not in player.text
    assert player.fill("Discard refused text").result == [11, 22]
    assert player.fields["A values"].value == "1, 2"
    assert "Stale" not in player.text


def test_refused_values_are_taken_once_the_shape_fits_them():
    player = Player("Neg", MATRIX).fill("X values", "5 6 7 8").fill("X shape", "1, 3")
    assert "takes 3 values, not 4" in player.fields["X values"].problem
    assert player.fill("X shape", "2, 2").result == [[-5, -6], [-7, -8]]


@pytest.mark.parametrize(
    "typed",
    [
        "[[0, 1], [2, 0]]",
        "[[0 1]  [2 0]]",
        "((0, 1), (2, 0),)",
        "[0, 1], [2, 0]",
        "0 1; 2 0",
        "[0, 1; 2, 0]",
        "np.array([[0, 1], [2, 0]], dtype=np.int64)",
        "tensor([[0., 1.], [2., 0.]])",
    ],
)
def test_indices_keep_the_shape_that_is_typed(typed):
    player = Player("Gather", MATRIX, np.array([2, 0, 1, 1])).fill("indices values", typed)
    assert player.result == MATRIX[np.array([[0, 1], [2, 0]])].tolist()
    assert player.fields["indices shape"].value == "2, 2"
    assert player.fields["indices values"].value == "[[0, 1], [2, 0]]"


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("[[0, 1], [2]]", "different shapes, [2] and [1]"),
        ("[[0, 1]", "left open"),
        ("0]", "never opened"),
        ("[" * 10_000, "more than 8 deep"),
        ("[0.5]", "does not fit int64"),
        ("[0, 1, ..., 2]", "not a number"),
    ],
    ids=range(6),
)
def test_values_that_make_no_tensor_are_refused(typed, words):
    player = Player("Gather", MATRIX, np.array([2, 0])).fill("indices values", typed)
    assert words in player.fields["indices values"].problem


def test_a_matrix_typed_for_a_picture_keeps_its_batch_and_channel():
    player = Player("GlobalMaxPool", counting(1, 1, 3, 3)).fill("X values", "[[1, 7], [3, 4]]")
    assert player.result == [[[[7]]]]


def test_one_number_for_an_omitted_scalar_is_a_scalar():
    player = Player("Clip", counting(3)).fill("max values", "2")
    assert (player.result, player.fields["max shape"].placeholder) == ([1, 2, 2], "scalar")


def test_a_string_may_hold_what_separates_strings():
    player = Player("Identity", np.array(["x"], object)).fill("input values", """'a, [b]', "it's", c d""")
    assert player.result == ["a, [b]", "it's", "c d"]
    assert player.fill("input values", player.fields["input values"].value).result[:2] == ["a, [b]", "it's"]


def test_variadic_inputs_come_and_go():
    player = Player("Concat", counting(1), counting(2) * 10, axis=0).fill("Add an input")
    assert player.fill("inputs[2] values", "7").result == [1, 10, 20, 7]
    assert player.fill("Remove inputs[1]").result == [1, 7]
    assert player.fill("Remove inputs[0]").result == [7]
    assert "Remove inputs[0]" not in player.fields
    assert "Add an input" not in resize().fields


def test_einsums_equation_follows_its_inputs():
    a = counting(2, 3)
    player = Player("Einsum", a, MATRIX, equation="ij,jk->ik").fill("Add an input")
    assert player.result == (a @ MATRIX**2).tolist()
    assert player.fill("Remove Inputs[0]").fields["equation"].value == "jk,jk->k"
    assert player.result == (MATRIX**2).sum(0).tolist()
