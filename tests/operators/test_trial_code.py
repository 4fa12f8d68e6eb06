import ml_dtypes
import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.model.printing import printer_rounds
from onnx_explorer.operators.examples import Example, counting, examples_of
from onnx_explorer.operators.trial import try_out
from onnx_explorer.operators.trial_code import as_onnx_text, as_python

NAMES = [
    *("Conv", "Resize", "Einsum", "Cast", "LSTM", "TopK", "QLinearMatMul", "ConstantOfShape", "Constant"),
    *("If", "Loop", "SplitToSequence", "ai.onnx.ml.LabelEncoder", "com.microsoft.FusedMatMul"),
]
AWKWARD = "'''\"\\ \n); raise SystemExit # é"
needs_exact_printer = pytest.mark.skipif(printer_rounds(), reason="This onnx rounds floats in its text.")


def tried(name, example=None):
    operator = ox.op(name)
    example = example or examples_of(operator)[0]
    trial = try_out(operator, example, with_sources=False)
    assert trial.outputs, trial.findings
    return operator, example, trial


def run_python(case):
    names = {}
    exec(as_python(*case), names)
    return names["outputs"]


def assert_as_shown(outputs, case):
    for ours, shown in zip(outputs.values(), case[-1].outputs.values(), strict=True):
        if isinstance(shown, list):
            np.testing.assert_equal(ours, shown)
        else:
            assert (ours.dtype, ours.shape) == (shown.dtype, shown.shape)
            np.testing.assert_equal(ours.tolist(), shown.tolist())


@needs_exact_printer
@pytest.mark.parametrize("name", NAMES)
def test_the_python_and_the_text_give_the_result_shown(name):
    case = tried(name)
    assert_as_shown(run_python(case), case)
    assert_as_shown(ox.run(ox.parse(as_onnx_text(*case))), case)


@pytest.mark.parametrize(
    "array",
    [
        np.array([np.nan, -np.inf, -0.0, 1e-45, 1 / 3, 3e38], "float32"),
        np.array([0.1, 65504], "float16"),
        np.array([0.1, 3], ml_dtypes.bfloat16),
        np.array([2**63 - 1, -(2**63)]),
        np.array([[True], [False]]),
        np.array(2.5),
        np.zeros((0, 3), "float32"),
        np.array([AWKWARD, ""], object),
        np.random.default_rng(0).random((2, 3, 4), "float32"),
        counting(200, 300),
    ],
    ids=lambda array: f"{array.dtype}{list(array.shape)}",
)
def test_values_are_written_exactly_or_not_at_all(array):
    case = tried("Identity", Example("test", [array]))
    assert_as_shown(run_python(case), case)
    try:
        words = as_onnx_text(*case)
    except ox.Error as error:
        assert "exactly" in str(error) or "more than 5,000" in str(error)  # noqa: PT017  Either way is right.
    else:
        assert_as_shown(ox.run(ox.parse(words)), case)


def test_an_attributes_text_stays_text():
    delimiter = make_attribute("delimiter", AWKWARD, None)
    case = tried(
        "StringSplit", Example("test", [np.array([f"a{AWKWARD}b"], object)], {"delimiter": delimiter}, 2)
    )
    assert run_python(case)["Y"].tolist() == [["a", "b"]]


def test_a_sequence_is_fed_in_python_and_said_to_be_missing_from_the_text():
    case = tried("SequenceAt")
    assert_as_shown(run_python(case), case)
    assert as_onnx_text(*case).startswith("# input_sequence must be fed")


def test_an_exporters_name_for_a_constant_does_not_spoil_the_text():
    value = make_attribute("value", np.array([1, 2]), None)
    value.t.name = "/model/constants/INT64/[1, 2]"
    case = tried("Constant", Example("test", [], {"value": value}))
    assert_as_shown(ox.run(ox.parse(as_onnx_text(*case))), case)
