"""`ox.edit.fix`: a broken model gives the results of the sound one, and a doubtful repair is never made."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnx_explorer as ox
from onnx_explorer import ort_info
from tests.support import models

FEEDS = {"x": np.float32([[1, -2, 3], [-4, 5, 6]]), "c": np.array(True)}
SOUND = """
g (float[n, 3] x, bool c) => (float[n, 3] y) <float[3] w = {1, 2, 3}, float[n, 3] a, float[n, 3] b> {
    [first] a = Mul(x, w)
    [gelu] b = com.microsoft.FastGelu(a)
    [call] d = own.Twice(b)
    [choose] e = If(c) <
        then_branch = t () => (float[n, 3] q) { [negate] p = Neg(d) \n [add] q = Add(p, a) },
        else_branch = f () => (float[n, 3] r) { r = Abs(d) }>
    [last] y = Softmax<axis = -1>(e)
}
<domain: "own", opset_import: ["": 18]>
Twice (u) => (v) { [double] h = Add(u, u) \n [bend] v = Tanh(h) }
"""


def parsed(text):
    return models.parse(text, 18, imports=', "com.microsoft": 1, "own": 1')


def sound(*replacements):
    text = SOUND
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return parsed(text)


def results(proto):
    options = ort_info.quiet_options()
    return ort_info.onnxruntime().InferenceSession(proto.SerializeToString(), options).run(None, FEEDS)


def node(proto, name):
    return next(each for each in proto.graph.node if each.name == name)


def branch(proto):
    return node(proto, "choose").attribute[0].g


def reverse(nodes):
    nodes.reverse()


def without_import(holder, domain):
    holder.opset_import.remove(next(each for each in holder.opset_import if each.domain == domain))


def set_size(info, axis, size):
    info.type.tensor_type.shape.dim[axis].dim_value = size


def rename(graph, old, new):
    for each in graph.node:
        each.input[:] = [new if name == old else name for name in each.input]
        each.output[:] = [new if name == old else name for name in each.output]


def add_dead_chain(proto):
    proto.graph.initializer.append(numpy_helper.from_array(np.float32(2), "spare"))
    proto.graph.node.append(helper.make_node("Mul", ["x", "spare"], ["dead"], "dead"))
    proto.graph.node.append(helper.make_node("Neg", ["dead"], ["deader"], "deader"))


def negative_sizes(proto):
    for info in (proto.graph.input[0], *proto.graph.output, *proto.graph.value_info):
        set_size(info, 0, -1)


FAULTS = {
    "order": ("node-order", lambda p: reverse(p.graph.node)),
    "order in a body": ("node-order", lambda p: reverse(branch(p).node)),
    "order in a function": ("node-order", lambda p: reverse(p.functions[0].node)),
    "node names": ("repeated-node-name", lambda p: setattr(node(p, "gelu"), "name", "first")),
    "a value made in place": ("repeated-name", lambda p: rename(p.functions[0], "h", "u")),
    "the output made twice": ("repeated-name", lambda p: rename(p.graph, "e", "y")),
    "an outer name in a body": ("repeated-name", lambda p: rename(branch(p), "p", "x")),
    "a weight stored twice": ("repeated-name", lambda p: p.graph.initializer.append(p.graph.initializer[0])),
    "the runtime's domain": ("opset-missing", lambda p: without_import(p, "com.microsoft")),
    "a function's domain": ("opset-missing", lambda p: without_import(p, "own")),
    "the default domain": ("opset-missing", lambda p: without_import(p, "")),
    "a function's import": ("opset-missing", lambda p: without_import(p.functions[0], "")),
    "too new an IR version": ("ir-version", lambda p: setattr(p, "ir_version", 99)),
    "no IR version": ("ir-version", lambda p: p.ClearField("ir_version")),
    "a stale shape": ("stale-shape", lambda p: set_size(p.graph.value_info[0], 1, 7)),
    "a stale shape in a body": ("stale-shape", lambda p: set_size(branch(p).output[0], 1, 7)),
    "a frozen shape": ("frozen-shape", lambda p: set_size(p.graph.value_info[0], 0, 1)),
    "negative sizes": ("negative-dimension", negative_sizes),
    "an inner negative size": ("negative-dimension", lambda p: set_size(p.graph.value_info[0], 0, -1)),
    "dead nodes": ("dead-node", add_dead_chain),
    "a dead node in a body": (
        "dead-node",
        lambda p: branch(p).node.append(helper.make_node("Neg", ["x"], ["z"])),
    ),
    "an unused weight": ("unused-weight", lambda p: p.graph.initializer.add(name="k", data_type=1, dims=[0])),
    "an unnamed graph": ("unnamed-graph", lambda p: branch(p).ClearField("name")),
    "repeated metadata": ("repeated-metadata", lambda p: [p.metadata_props.add(key="k") for _ in range(2)]),
}


def faults(model):
    return [each for each in ox.check(model).findings if each.severity != "info"]


def assert_mended(fixed):
    proto = fixed.to_proto()
    onnx.checker.check_model(proto, full_check=True)
    assert [[value.name for value in side] for side in (fixed.inputs, fixed.outputs)] == [["x", "c"], ["y"]]
    np.testing.assert_array_equal(results(proto), results(sound()))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_repaired_as_its_hint_says(fault):
    code, damage = FAULTS[fault]
    proto = sound()
    damage(proto)
    findings = faults(proto)
    assert code in [each.code for each in findings if "ox.edit.fix" in each.hint]
    fixed = ox.edit.fix(proto, findings)
    assert_mended(fixed)
    assert not faults(fixed)


@pytest.mark.parametrize("seed", range(6))
def test_many_faults_are_repaired_together(seed):
    # With a repeated name, the order says which value is meant. So those two are not mixed.
    left_out = "node-order" if seed % 2 else "repeated-name"
    usable = [
        name for name, (code, _) in FAULTS.items() if code != left_out and name != "a function's import"
    ]
    model = sound()
    for name in random.Random(seed).sample(usable, 7):
        FAULTS[name][1](model)
    for _ in range(2):  # A broken link hides dead nodes, and a missing opset stale shapes.
        model = ox.edit.fix(model, ox.check(model))
    assert_mended(model)


def test_only_the_given_findings_are_repaired_and_twice_is_as_once():
    proto = sound()
    add_dead_chain(proto)
    reverse(proto.graph.node)
    (dead,) = [each for each in faults(proto) if each.code == "dead-node" and each.node == "dead"]
    fixed = ox.edit.fix(proto, dead)
    assert {each.code for each in faults(fixed)} == {"node-order"}
    assert ox.edit.fix(fixed, dead).to_proto() == fixed.to_proto()


def test_a_dead_call_takes_its_function_along():
    proto = sound(("own.Twice(b)", "Neg(b) \n unused = own.Twice(b)"))
    assert not ox.edit.fix(proto, faults(proto)).functions


def test_a_finding_of_another_model_does_no_harm():
    model = ox.load(sound())
    assert ox.edit.fix(model, [ox.Finding("warning", "dead-node", "", node="gelu")]) is model
    with pytest.raises(ox.Error, match="'elsewhere', which this model does not have"):
        ox.edit.fix(model, [ox.Finding("warning", "dead-node", "", node="elsewhere")])


@pytest.mark.parametrize("wrong", ["dead-node", ["dead-node"], None, 3])
def test_it_takes_findings_alone(wrong):
    with pytest.raises(ox.Error, match=r"Pass ox.check\(model\).findings"):
        ox.edit.fix(sound(), wrong)


def without_opsets(text):
    proto = models.parse(text, 18)
    del proto.opset_import[:]
    return proto


def with_other_weight(proto):
    proto.graph.initializer.append(numpy_helper.from_array(np.float32([3, 2, 1]), "w"))
    return proto


def from_the_future(proto):
    proto.ir_version = 99
    proto.graph.MergeFromString(b"\xf8\x07\x01")  # field 127
    return proto


DOUBTFUL = {
    "two weights that differ": ("repeated-name", with_other_weight(sound())),
    "an input that is made again as the output": (
        "repeated-name",
        parsed("g (float[2] x) => (float[2] x) { x = Neg(x) }"),
    ),
    "a name used before both of its values": (
        "node-order",
        parsed("g (float[2] x) => (float[2] y) { y = Neg(a) \n a = Abs(x) \n a = Relu(x) }"),
    ),
    "an output of another type": ("stale-shape", parsed("g (float[2] x) => (int64[2] y) { y = Neg(x) }")),
    "a Softmax that depends on the opset": (
        "opset-missing",
        without_opsets("g (float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax<axis = 1>(x) }"),
    ),
    "a call whose function was cut off": (
        "opset-missing",
        without_opsets("g (float[2] x) => (float[2] y) { y = own.Lost(x) }"),
    ),
    "fields that onnx does not know": ("ir-version", from_the_future(sound())),
    "a default that may be fed": (
        "unused-weight",
        parsed("g (float[2] x, float k = {1}) => (float[2] y) { y = Neg(x) }"),
    ),
    "a missing Cast": (
        "type-conflict",
        parsed("g (float[2] x, int64[2] n) => (float[2] y) { y = Add(x, n) }"),
    ),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_a_repair_that_could_change_results_is_neither_promised_nor_made(case):
    code, proto = DOUBTFUL[case]
    model = ox.load(proto)
    findings = [each for each in ox.check(model).findings if each.code == code]
    assert findings
    assert not any("ox.edit.fix" in each.hint for each in findings)
    assert ox.edit.fix(model, findings) is model


@pytest.mark.parametrize(
    ("nodes", "opset"),
    [("y = Softmax<axis = 1>(x)", 13), ("a = Softmax<axis = 0>(x) \n y = ReduceSum<axes = [0]>(a)", 11)],
)
def test_a_lost_default_opset_is_told_from_the_nodes(nodes, opset):
    text = f"g (float[n, 3] x, bool c) => (float[?, 3] y) {{ {nodes} }}"
    broken = without_opsets(text)
    fixed = ox.edit.fix(broken, ox.check(broken))
    np.testing.assert_array_equal(results(fixed.to_proto()), results(models.parse(text, opset)))
