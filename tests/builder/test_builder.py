import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from tests.support import oracles

X = np.float32([[1, -2, 3], [-4, 5, 6]])


def results(builder, **feeds):
    proto = builder.build().to_proto()
    onnx.checker.check_model(proto, full_check=True)
    return oracles.run(proto, feeds)


@pytest.fixture
def b():
    return ox.Builder("test", metadata={"by": "a test"})


def test_a_few_lines_make_a_model_that_runs(b):
    x, w = b.input("x", "float32", ["batch", 3]), np.arange(3000, dtype="f").reshape(3, 1000)
    with b.scope("dense"):
        y = b.op.Relu(b.op.MatMul(x, w) / 2 - 1)
    b.output(y, "y")
    b.output(b.op.Reshape(x, b.op.Concat(b.op.Shape(x, end=1), [1, -1], axis=0)), "shaped")
    np.testing.assert_array_equal(results(b, x=X)["y"], np.maximum(X @ w / 2 - 1, 0))
    model = b.build()
    assert [value.shape for value in model.outputs] == [("batch", 1000), ("batch", 1, 3)]
    assert (model.nodes[0].id, dict(model.metadata)) == ("/dense/MatMul", {"by": "a test"})


def test_numbers_take_the_type_that_fits(b):
    x = b.input("x", np.float16, [2])
    b.output(b.op.Clip(x, None, 2), "clipped")
    b.output(b.op.Cast(b.op.LeakyRelu(x, alpha=1), to="int32") * 2, "doubled")
    found = results(b, x=np.float16([-3, 3]))
    assert (found["clipped"].tolist(), found["doubled"].tolist()) == ([-3, 2], [-6, 6])
    with pytest.raises(ox.Error, match=r"0\.5 does not fit int64"):
        b.op.Shape(x) * 0.5


def test_bodies_are_python_functions(b):
    x, flag = b.input("x", "float32", [2, 3]), b.input("flag", bool)
    b.output(b.op.If(flag, then_branch=lambda: -x, else_branch=lambda: x), "chosen")
    total, each = b.op.Loop(3, None, x, body=lambda i, going, v: (going, v + x, i))
    last, running = b.op.Scan(np.zeros(3, "f"), x, num_scan_inputs=1, body=lambda s, row: (s + row, s + row))
    for name, value in {"total": total, "each": each, "last": last, "running": running}.items():
        b.output(value, name)
    found = results(b, x=X, flag=np.array(True))
    for name, expected in {
        "chosen": -X,
        "total": 4 * X,
        "each": [0, 1, 2],
        "last": X.sum(0),
        "running": X.cumsum(0),
    }.items():
        np.testing.assert_array_equal(found[name], expected)


def test_functions_have_weights_and_attributes(b):
    @b.function
    def block(x, *, slope=0.5):
        return b.op.LeakyRelu(x + np.ones(3, "f"), alpha=slope)

    x = b.input("x", "float32", ["n", 3])
    b.output(block(block(x), slope=0.25), "y")
    once = np.where(X + 1 < 0, (X + 1) / 2, X + 1) + 1
    np.testing.assert_array_equal(results(b, x=X)["y"], np.where(once < 0, once / 4, once))
    assert (len(b.build().functions), b.build().outputs[0].shape) == (1, ("n", 3))


def test_other_domains_and_several_outputs(b):
    left, right = b.op.Split(b.input("x", "float32", [2, 3]), [1, 2], axis=1)
    b.output(b.domain("com.microsoft").FastGelu(left), "gelu")
    b.output(b.domain("ai.onnx.ml").Binarizer(right, threshold=4), "binary")
    assert results(b, x=X)["binary"].tolist() == [[0, 0], [1, 1]]
    custom = b.domain("mine").Anything(left, level=3)
    with pytest.raises(ox.Error, match="cannot be inferred"):
        b.output(custom)
    b.output(custom, "z", dtype="int8", shape=["n"])
    assert b.build().outputs[-1].type == "int8[n]"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: b.op.Rellu(x), "Did you mean 'Relu'"),
        (lambda b, x: b.op.FusedMatMul(x, x), "in domain 'com.microsoft'"),
        (lambda b, x: b.op.Softmax(x, axes=1), r"Did you mean 'axis'.*Softmax\(input; axis\?\)"),
        (lambda b, x: b.op.ReduceSum(x, axes=[1]), "'axes' is an input"),
        (lambda b, x: b.op.Concat(x, x), "needs the attribute 'axis'"),
        (lambda b, x: b.op.Sum(x, None), "not optional"),
        (lambda b, x: x @ np.ones((4, 2), "f"), r"A: float32\[n, 3\], B: float32\[4, 2\].*MatMul\(A, B\)"),
        (lambda b, x: x + np.ones(3), "same element type"),
        (lambda b, x: b.op.Reshape(X, [4, 2]), "6 elements"),
        (lambda b, x: b.op.Loop(1, None, x, body=lambda v: v), "must take 3 arguments"),
        (lambda b, x: b.op.Neg(ox.Builder().input("z")), "another builder"),
        (lambda b, x: b.input("x"), "already in use"),
        (lambda b, x: x if x else -x, "b.op.If"),
    ],
)
def test_a_mistake_raises_at_its_line_and_leaves_nothing_behind(b, mistake, message):
    x = b.input("x", "float32", ["n", 3])
    with pytest.raises(ox.Error, match=message):
        mistake(b, x)
    b.output(-x, "y")
    assert ox.check(b.build()).findings == ()


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x == 1,
        lambda x: x != 1,
        lambda x: (x > 1) & (x <= 3) | ~(x >= -1),
        lambda x: np.float32([0, 0, 5, 5]) > x,
        lambda x: abs(x) ** 2 - 2**x,
    ],
)
def test_pythons_operators_mean_what_they_do_in_numpy(formula):
    b, data = ox.Builder(), np.float32([-2, 1, 3, 4])
    b.output(formula(b.input("x", "float32", [4])), "y")
    np.testing.assert_array_equal(ox.run(b.build(), data)["y"], formula(data), strict=True)


def test_indexing_names_the_operators_to_use():
    with pytest.raises(ox.Error, match="Gather"):
        ox.Builder().input("x", "float32", [4])[0]


def test_tab_completion_offers_only_public_names(b):
    assert dir(b) == ["build", "domain", "function", "input", "op", "output", "scope", "weight"]
    assert dir(b.input("x")) == ["dtype", "name", "shape"]
