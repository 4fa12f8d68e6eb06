"""Each hint of inference appears where it would help, and in none of the other cases."""

import pytest

import onnx_explorer as ox
from tests.support import models

CAST = "Insert a Cast, or correct the type where it arises."
TYPE = "Correct the type where it arises."
SHAPE = "Correct the shape where it arises."
STORE = "Store its outputs' types in the model's value_info."


def branches(first, second):
    return f"If(c) <then_branch = p () => {first}, else_branch = q () => {second}>"


def only_finding(text, **options):
    (finding,) = ox.infer_shapes(models.parse(text, 18, imports=', "own": 1'), **options).findings
    return finding


@pytest.mark.parametrize(
    ("node", "code", "hint"),
    [
        ("Add(x, n)", "type-conflict", CAST),
        ("Sqrt(n)", "type-conflict", CAST),
        ("Relu(many)", "type-conflict", TYPE),
        ("Add(x, many)", "type-conflict", TYPE),
        ("SequenceLength(x)", "type-conflict", TYPE),
        ("Transpose<perm = [0, 5]>(x)", "shape-conflict", "Check its attribute 'perm' against these inputs."),
        ("Transpose<perm = [0, 0]>(x)", "shape-conflict", "Check its attribute 'perm' against these inputs."),
        ("Softmax<axis = 4>(x)", "shape-conflict", "Check its attribute 'axis' against these inputs."),
        ("MatMul(x, x)", "shape-conflict", SHAPE),
        ("Gemm<alpha = 2.0>(x, x)", "shape-conflict", f"{SHAPE[:-1]}, or this node's attributes."),
        ("Gather(x, seven)", "shape-conflict", "Correct the index, or the shape of the data."),
        (branches("(u) { u = Neg(x) }", "(v) { v = Neg(n) }"), "type-conflict", CAST),
        (
            branches("(u) { u = Neg(x) }", "(v, w) { v = Neg(x) \n w = Abs(x) }"),
            "shape-conflict",
            "Make the body's inputs and outputs match the node's.",
        ),
        ("own.Op(x)", "inference-stopped", STORE),
        ("NonZero(x)", "data-dependent-shape", "Run the model to see it."),
    ],
)
def test_the_hint_fits_the_fault(node, code, hint):
    finding = only_finding(
        f"""g (float[2, 3] x, int64[2, 3] n, seq(float[2]) many, bool c) => (y) <int64 seven = {{7}}>
        {{ y = {node} }}"""
    )
    assert (finding.code, finding.hint) == (code, hint)


@pytest.mark.parametrize("node", ["own.Op(x)", "own.Op<body = b () => (u) { u = Neg(x) }>(x)"])
def test_it_does_not_ask_for_types_that_are_stored(node):
    text = f"g (float[n] x) => (float[n] y) {{ y = {node} }}"
    assert only_finding(text).hint == "Run the model to confirm them."
    assert only_finding(text, shapes={"n": 3}).hint == "Run the model to see them."


def test_deep_calls_are_not_taken_for_recursion():
    def calls(callees):
        header = '<domain: "own", opset_import: ["": 18, "own": 1]>'
        functions = [f"{header} F{at} (a) => (b) {{ b = {callee}(a) }}" for at, callee in enumerate(callees)]
        text = "\n".join(["g (float[2] x) => (y) { y = own.F0(x) }", *functions])
        return str(ox.infer_shapes(models.parse(text, 18, imports=', "own": 1')).findings)

    assert "calls itself" in calls(["own.F1", "own.F0"])
    deep = calls([*(f"own.F{at + 1}" for at in range(70)), "Neg"])
    assert "nest or repeat too much" in deep
    assert "itself" not in deep
