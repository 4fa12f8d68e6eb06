"""Whatever an edit or the builder is given, it answers with a result or an `ox.Error`."""

import numpy as np
import pytest

import onnx_explorer as ox
from tests.support.models import parse

WRONG = [
    *(None, True, -1, 300, 2**70, 1.5, float("nan"), 1j, "", "x", "i4,(", "\ud800", b"\xff", object(), len),
    *([], [None], [[1], [1, 2]], [300, 1], [2**70], ["x", 1], [["x"]], {}, {1: 2}, {"x"}),
    *(np.array(1), np.zeros((2, 2)), np.array(["a", "b"])),
]
MODEL = ox.load(
    parse("""g (uint8[n] x, float[2] f) => (uint8[n] y, float[2] z) <uint8[1] w = {1}> {
        [add] y = Add(x, w)
        [act] z = LeakyRelu(f) }""")
)


def built(use):
    b = ox.Builder(opset=18)
    x = b.input("x", "float32", [2, 2])
    use(b, x)
    b.output(b.op.Neg(x), "last")
    return b.build()


def named(**options):
    b = ox.Builder(**options)
    b.output(b.input("x"))
    return b.build()


def scoped(b, x, name):
    with b.scope(name):
        b.op.Relu(x)


EDITS = {
    "bypass node": lambda it: ox.edit.bypass_node(MODEL, it),
    "bypass input": lambda it: ox.edit.bypass_node(MODEL, "add", input=it),
    "opset": lambda it: ox.edit.convert_opset(MODEL, it),
    "IR version": lambda it: ox.edit.convert_opset(MODEL, 17, ir_version=it),
    "links": lambda it: ox.edit.merge(MODEL, MODEL, it),
    "link source": lambda it: ox.edit.merge(MODEL, MODEL, [(it, "x")]),
    "link target": lambda it: ox.edit.merge(MODEL, MODEL, {"y": it}),
    "expand": lambda it: ox.edit.expand_operator(MODEL, it),
    "remove": lambda it: ox.edit.remove_node(MODEL, it),
    "names": lambda it: ox.edit.rename(MODEL, it),
    "new name": lambda it: ox.edit.rename(MODEL, {"x": it}),
    "new dimension": lambda it: ox.edit.rename(MODEL, {"n": it}),
    "weight": lambda it: ox.edit.replace_weight(MODEL, it, [1]),
    "weight values": lambda it: ox.edit.replace_weight(MODEL, "w", it),
    "attribute node": lambda it: ox.edit.set_attribute(MODEL, it, "alpha", 1),
    "attribute name": lambda it: ox.edit.set_attribute(MODEL, "act", it, 1),
    "attribute removed": lambda it: ox.edit.set_attribute(MODEL, "act", it, None),
    "attribute value": lambda it: ox.edit.set_attribute(MODEL, "act", "alpha", it),
    "shapes": lambda it: ox.edit.set_input_shapes(MODEL, it),
    "shape": lambda it: ox.edit.set_input_shapes(MODEL, {"x": it}),
    "size": lambda it: ox.edit.set_input_shapes(MODEL, {"n": it}),
    "inputs": lambda it: ox.extract(MODEL, inputs=it),
    "outputs": lambda it: ox.extract(MODEL, outputs=it),
    "group": lambda it: ox.extract(MODEL, group=it),
    "builder name": lambda it: named(name=it),
    "builder opset": lambda it: named(opset=it),
    "builder doc": lambda it: named(doc=it),
    "builder metadata": lambda it: named(metadata=it),
    "builder metadata value": lambda it: named(metadata={"key": it}),
}
BUILDS = {
    "input name": lambda b, x, it: b.input(it),
    "input type": lambda b, x, it: b.input("i", it),
    "input shape": lambda b, x, it: b.input("i", shape=it),
    "input size": lambda b, x, it: b.input("i", shape=[it]),
    "weight": lambda b, x, it: b.weight(it),
    "weight name": lambda b, x, it: b.weight([1], it),
    "output": lambda b, x, it: b.output(it),
    "output name": lambda b, x, it: b.output(x, it),
    "output type": lambda b, x, it: b.output(x, dtype=it),
    "output shape": lambda b, x, it: b.output(x, shape=it),
    "domain": lambda b, x, it: b.domain(it),
    "domain version": lambda b, x, it: b.domain("own", it).Thing(x),
    "scope": scoped,
    "function": lambda b, x, it: b.function(it),
    "function domain": lambda b, x, it: b.function(lambda a: -a, it)(x),
    "function input": lambda b, x, it: b.function(lambda a: b.op.Concat(a, a, axis=0))(it),
    "function attribute": lambda b, x, it: b.function(lambda a, *, k: b.op.Elu(a, alpha=k))(x, k=it),
    "operand": lambda b, x, it: x + it,
    "base": lambda b, x, it: x.__rpow__(it),
    "node name": lambda b, x, it: b.op.Relu(x, name=it),
    "node outputs": lambda b, x, it: b.op.Relu(x, outputs=it),
    "integer": lambda b, x, it: b.op.Split(x, num_outputs=it),
    "integers": lambda b, x, it: b.op.Transpose(x, perm=it),
    "element": lambda b, x, it: b.op.Cast(x, to=it),
    "tensor": lambda b, x, it: b.op.Constant(value=it),
    "custom attribute": lambda b, x, it: b.domain("own").Thing(x, k=it),
    "body": lambda b, x, it: b.op.If(np.array(True), then_branch=it, else_branch=lambda: x),
    "returned": lambda b, x, it: b.op.If(np.array(True), then_branch=lambda: it, else_branch=lambda: x),
    "scan inputs": lambda b, x, it: b.op.Scan(x, body=lambda row: -row, num_scan_inputs=it),
    "scan axes": lambda b, x, it: b.op.Scan(x, body=lambda row: -row, num_scan_inputs=1, scan_input_axes=it),
}


def foreign_exceptions(call):
    found = []
    for argument in WRONG:
        try:
            call(argument)
        except ox.Error:
            continue
        except Exception as error:  # noqa: BLE001  They are what is counted.
            found.append(f"{argument!r}: {error!r}")
    return found


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_raises_no_foreign_exception(name):
    assert foreign_exceptions(EDITS[name]) == []


@pytest.mark.parametrize("name", BUILDS)
def test_the_builder_raises_no_foreign_exception(name):
    assert foreign_exceptions(lambda it: built(lambda b, x: BUILDS[name](b, x, it))) == []


@pytest.mark.parametrize("values", [[300], [-1], [2**63], [[1], [1, 2]], [0.5]])
def test_values_that_a_weight_cannot_hold_are_refused(values):
    with pytest.raises(ox.Error):
        ox.edit.replace_weight(MODEL, "w", values)


def test_an_input_given_by_name_is_answered_with_its_position():
    with pytest.raises(ox.Error, match="0 for 'x'"):
        ox.edit.bypass_node(MODEL, "add", input="x")


def test_refused_values_leave_a_weights_name_free():
    b = ox.Builder()
    with pytest.raises(ox.Error):
        b.weight(object(), "w")
    assert b.weight([1], "w").name == "w"
