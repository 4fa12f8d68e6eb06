import random

import numpy as np
import onnx
import pytest
from onnx import helper

import onnx_explorer as ox
from tests.support import models
from tests.support.random_graphs import random_model
from tests.support.stack import stack

DIGITS = ox.sample("digits")


def changes(a, b):
    return [(each.kind, each.what, each.b or each.a) for each in ox.diff(a, b).changes]


def renumbered(proto):
    """As another export would name things: by position."""
    names = {
        name: f"v{i}" for i, name in enumerate(name for node in proto.graph.node[:-1] for name in node.output)
    }
    for position, node in enumerate(proto.graph.node):
        node.name = f"n{position}"
        node.input[:], node.output[:] = (
            [names.get(name, name) for name in side] for side in (node.input, node.output)
        )
    return proto


@pytest.mark.parametrize("seed", range(15))
def test_a_model_is_the_same_as_itself(seed):
    model = ox.load(random_model(seed, broken=seed % 3 == 0))
    assert changes(model, model) == changes(model, model.to_proto()) == []


def test_each_kind_of_change():
    assert changes(DIGITS, ox.edit.set_attribute(DIGITS, "softmax", "axis", 0)) == [
        ("changed", "attribute", "softmax")
    ]
    assert changes(DIGITS, ox.edit.set_attribute(DIGITS, "softmax", "axis", -1)) == []
    assert changes(DIGITS, ox.edit.bypass_node(DIGITS, "relu1")) == [("removed", "node", "relu1")]
    assert changes(ox.edit.bypass_node(DIGITS, "relu1"), DIGITS) == [("added", "node", "relu1")]
    assert set(changes(DIGITS, ox.edit.set_input_shapes(DIGITS, {"batch": 1}))) == {
        ("changed", "shape", name) for name in ("image", "probabilities")
    }
    proto = DIGITS.to_proto()
    proto.graph.node[1].op_type, proto.opset_import[0].version = "Tanh", 20
    assert changes(DIGITS, proto) == [("changed", "model", None), ("changed", "operator", "relu1")]
    a, b = (
        models.parse(f"g (float x, float z) => (float y) {{ [sub] y = Sub({order}) }}")
        for order in ("x, z", "z, x")
    )
    assert changes(a, b) == [("changed", "connection", "sub")] * 2


def test_a_changed_weight_says_by_how_much():
    weight = DIGITS.value("conv2.weight").numpy()
    (change,) = ox.diff(
        DIGITS, ox.edit.replace_weight(DIGITS, "conv2.weight", weight * np.float32(1.25))
    ).changes
    assert (change.b, change.amount) == ("conv2.weight", pytest.approx(0.25))
    assert f"at most {abs(weight).max() / 4:.4g}" in change.message


def test_a_change_inside_a_body_or_function_is_found():
    model = ox.sample("control_flow")
    assert changes(model, ox.edit.set_attribute(model, "length", "keepdims", 0)) == [
        ("changed", "attribute", "length")
    ]
    assert changes(model, ox.edit.bypass_node(model, "part")) == [("removed", "node", "part")]


def test_nodes_are_matched_by_structure_where_names_differ():
    found = ox.diff(stack(300), stack(300, flat=True))
    assert found.same
    assert (
        found.renamed["/layers.3/attn/k_proj/MatMul"]
        == f"n{[n.name for n in stack(300).graph.node].index('/layers.3/attn/k_proj/MatMul')}"
    )


@pytest.mark.parametrize("seed", range(10))
def test_insertions_are_found_although_they_shift_every_name(seed):
    edited, chance = stack(300, flat=True), random.Random(seed)
    for position in sorted(chance.sample(range(20, 300), 3), reverse=True):
        node = edited.graph.node[position]
        edited.graph.node.insert(position, helper.make_node("Celu", [node.input[0]], [f"new{position}"]))
        node.input[0] = f"new{position}"
    found = ox.diff(renumbered(stack(300, flat=True)), renumbered(edited))
    assert [(each.kind, each.message) for each in found.changes] == [("added", "Celu")] * 3


def test_quantised_minilm_keeps_its_unquantised_nodes(real_model):
    found = ox.diff(real_model("minilm"), onnx.load(real_model("minilm_quantised")))
    assert sum(each.message == "MatMulInteger" for each in found.added) == 36
    assert not [each for each in found.removed if each.message in ("Softmax", "Erf", "ReduceMean")]


def test_swapped_outputs_and_reordered_inputs_are_changes():
    def model(inputs="float a, float b", nodes="y = Neg(a) z = Abs(b)"):
        return ox.parse(f"g ({inputs}) => (float y, float z) {{ {nodes} }}")

    assert {each.what for each in ox.diff(model(), model(nodes="z = Neg(a) y = Abs(b)")).changes} == {
        "connection"
    }
    assert {each.what for each in ox.diff(model(), model("float b, float a")).changes} == {"input"}


def test_changed_shapes_come_in_the_models_order():
    names = [f"x{number}" for number in range(12)]

    def model(size):
        inputs = ", ".join(f"float[{size}] {name}" for name in names)
        return models.parse(f"g ({inputs}) => (float[{size}] y) {{ y = Sum({', '.join(names)}) }}")

    assert changes(model(1), model(2)) == [("changed", "shape", name) for name in (*names, "y")]
