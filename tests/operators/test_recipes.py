import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer import ort_info
from onnx_explorer.operators.examples import written_examples
from onnx_explorer.operators.recipes.cookbook import RECIPES_BY_DOMAIN
from onnx_explorer.operators.trial import try_out
from tests.support.markup import Parsed

# By the number of real models that have them.
COMMONEST = """
    Reshape Softmax ConstantOfShape Conv Concat Mul Add Cast Unsqueeze Shape Gather Transpose Relu Gemm MaxPool MatMul
    ReduceMean Sub Constant Div Pow Slice Sqrt Expand Where Range And Equal Tanh GreaterOrEqual Sigmoid Squeeze
    AveragePool Less ReduceSum BatchNormalization LayerNormalization Erf Greater Dropout
"""
CATALOGUE = ox.op()


def first_output(name, opset=None):
    return next(iter(ox.explore(ox.op(name, opset)).outputs.values()))


def test_the_commonest_have_an_example_small_enough_to_read():
    for name in COMMONEST.split():
        for opset in (17, None):
            example = written_examples(ox.op(name, opset).schema)[0]
            assert sum(np.size(each) for each in example.inputs) <= 40, name


@pytest.mark.parametrize("domain", RECIPES_BY_DOMAIN)
def test_every_written_example_runs(domain):
    failures = []
    for name, recipes in RECIPES_BY_DOMAIN[domain].items():
        operator = CATALOGUE.get(f"{domain}.{name}".removeprefix("."))
        if operator and not operator.runs:
            operator = operator.stand_in()
        if operator is None:
            continue  # The installed versions are older than it.
        if name == "QMoE" and ort_info.version().startswith("1.23."):
            continue  # That release has only the SwiGLU form.
        examples = written_examples(operator.schema)
        assert all(len(each.name) <= 21 for each in examples), name
        assert [each.name for each in examples] == list(dict.fromkeys(each.title for each in recipes)), name
        for example in examples:
            trial = try_out(operator, example, with_sources=False)
            if trial.outputs is None:
                failures.append(trial.findings[0].message)
    assert failures == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Resize", np.kron([[10, 20], [30, 40]], np.ones((2, 2)))),
        ("Einsum", np.einsum("ij,jk->ik", [[1, 2], [3, 4]], [[1, 10, 0], [1, 0, 10]])),
        ("LSTM", np.tanh([0, 1, 1, 1])),
        ("Scan", [6, 60]),
        ("MaxRoiPool", [[7, 9], [17, 19]]),
        ("ConcatFromSequence", [1, 2, 30, 400, 500, 600]),
        ("SequenceAt", [400, 500, 600]),
        ("SequenceLength", 3),
        ("Optional", [1, 2, 3]),
        ("com.microsoft.MatMulNBits", (np.array([0, 8, 15]) - 8) * 10),
        ("com.microsoft.MultiHeadAttention", [[7, 8, 9], [1, 2, 3], [4, 5, 6]]),
    ],
)
def test_the_playground_opens_on_what_the_title_promises(name, expected):
    np.testing.assert_allclose(np.squeeze(first_output(name)), expected, atol=1e-4)


def test_softmax_shows_that_only_differences_count():
    shares = first_output("Softmax")
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose(shares[1], shares[2], rtol=1e-6)


def test_gemm_opens_with_no_warning_though_onnx_is_ahead_of_the_runtime():
    assert "ox-finding" not in ox.explore(ox.op("Gemm"))._markup


def test_an_old_version_takes_the_recipe_that_fits_it():
    for opset in (10, 11, 13):
        assert first_output("Resize", opset).shape == (1, 1, 4, 4)
    assert written_examples(ox.op("Cast", 1).schema) == []


def test_an_older_version_stands_in_and_says_so_unless_an_opset_was_asked_for():
    assert "opset 9, since it is withdrawn in opset 11" in Parsed(ox.explore(ox.op("Scatter"))._heading).text
    assert first_output("Multinomial").shape == (1, 10)
    asked_for = ox.explore(ox.op("Scatter", 11))
    assert asked_for.outputs is None
    assert "nothing to run" in Parsed(asked_for._heading).text


@pytest.mark.parametrize(
    ("name", "note"), [("BiasSplitGelu", "has no kernel"), ("BeamSearch", "no small example of BeamSearch")]
)
def test_what_cannot_run_opens_on_its_schema(name, note):
    playground = ox.explore(ox.op(name))
    assert isinstance(playground, ox.Playground)
    assert (playground.outputs, playground._fields) == (None, [])
    assert note in Parsed(playground._heading).text
    assert note in Parsed(playground._static_html()).text
    assert "Inputs" in Parsed(playground._markup).text
    assert "ox-finding" not in playground._markup
