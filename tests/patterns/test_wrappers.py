"""Quantising and casting are part of the node that they serve."""

import itertools

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.patterns.folding import Folding
from onnx_explorer.patterns.quantisation import real_values
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.node_panel import describe_node
from onnx_explorer.render.panel.value_panel import describe_value
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.node_notes import node_title
from onnx_explorer.shapes.infer import Types, infer_types
from tests.support import models, oracles
from tests.support.quantisers import classifier, quantised_classifier

SCALING = {"s": np.float32(0.1), "z": np.int8(0)}


def picture(proto, fold=True):
    """The titles of the boxes that are not frames, and of the two ends of each edge."""
    scene = Diagram(ox.load(proto), fold).scene(Types())
    titles = {box.item: box.face.texts[0].words for box in scene.boxes if not box.is_open}
    edges = [(titles[edge.source], titles[edge.target]) for edge in scene.edges]
    return list(titles.values()), edges


def without_precision(titles):
    return [title.partition(" · ")[0] for title in titles]


def without_names(proto):
    graph = proto.graph
    numbers = itertools.count()
    names = {"x": "x", "y": "y", "": ""}
    for node in graph.node:
        node.name = ""
        for side in (node.input, node.output):
            side[:] = [names.setdefault(name, str(next(numbers))) for name in side]
    for weight in graph.initializer:
        weight.name = names.get(weight.name, weight.name)
    del graph.value_info[:]
    return proto


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantised_model_has_the_boxes_and_edges_of_its_original(form, has_names, tmp_path):
    proto = quantised_classifier(form, tmp_path)
    titles, edges = picture(proto if has_names else without_names(proto))
    original_titles, original_edges = picture(classifier())
    assert sorted(without_precision(titles)) == sorted(original_titles)
    assert sorted(tuple(without_precision(edge)) for edge in edges) == sorted(original_edges)
    assert {"Conv 3×3 · int8", "Conv 1×1 · int8", "MatMul · int8"} <= set(titles)

    model = ox.load(proto)
    units = Folding(enabled=True).units(model.graph)
    assert sorted(node.id for unit in units for node in (unit.node, *unit.folded)) == sorted(
        model.nodes_by_id
    )
    unfolded, _ = picture(proto, fold=False)
    assert set(unfolded) == {"x", "y", *(node.op_type for node in proto.graph.node)}


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_nodes_panel_leads_to_its_real_weight_whatever_the_names(form, tmp_path):
    model = ox.load(without_names(quantised_classifier(form, tmp_path)))
    (weight,) = (value for value in model.graph.initializers if value.shape == (4, 5))
    original = ox.load(classifier()).values_by_id["w4"].numpy()
    np.testing.assert_allclose(real_values(weight).numpy(), original, atol=np.abs(original).max() / 127)
    page = Page(Types())
    page.is_live = True
    (product,) = (node for node in model.nodes if "MatMul" in node.op_type)
    assert "int8[4, 5] · 20 elements" in describe_node(product, page)


def test_float_casts_fold_and_the_node_says_what_it_works_in():
    proto = models.parse(
        """g (float[2, 2] x) => (float[2, 2] y) {
            half = Cast <to = 10> (x)
            product = MatMul(half, w)
            wide = Cast <to = 1> (product)
            shares = Softmax(wide)
            narrow = Cast <to = 10> (shares)
            total = Add(narrow, half)
            y = Cast <to = 1> (total)
        }""",
        weights={"w": np.ones((2, 2), np.float16)},
    )
    titles, edges = picture(proto)
    assert titles == ["x", "MatMul · float16", "Softmax · float32", "Add · float16", "y"]
    assert ("x", "Add · float16") in edges


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)", ["QuantizeLinear", "DequantizeLinear"]),
        ("i = Cast <to = 6> (x) f = Cast <to = 1> (i) y = Relu(f)", ["Cast", "Cast", "Relu"]),
        ("r = Relu(x) h = Cast <to = 10> (r) y = Cast <to = 1> (h)", ["Relu · float32"]),
        ("b = Less(x, x) f = Cast <to = 1> (b) y = Relu(f)", ["Less", "Cast", "Relu"]),
        (
            "q = QuantizeLinear(x, s, z) i = MatMulInteger(q, q) f = Cast <to = 1> (i) y = Mul(f, x)",
            ["MatMul · int8", "Cast", "Mul"],
        ),
        (
            "r = Relu(x) q = QuantizeLinear(r, s, z) y = DequantizeLinear(q, s, z)",
            ["Relu · to int8"],
        ),
    ],
)
def test_only_what_serves_a_node_and_keeps_the_meaning_is_folded(body, expected):
    proto = models.parse(f"g (float[2, 2] x) => (float[2, 2] y) {{ {body} }}", weights=SCALING)
    oracles.run(proto, {"x": np.ones((2, 2), np.float32)})
    assert picture(proto)[0] == ["x", *expected, "y"]


@pytest.mark.parametrize("zero", [-128, 0])
def test_a_node_says_so_when_quantising_does_the_work_of_a_relu(zero):
    proto = models.parse(
        """g (float[2] x) => (float[2] y) {
            total = Add(x, x)
            q = QuantizeLinear(total, s, z)
            y = DequantizeLinear(q, s, z)
        }""",
        weights=SCALING | {"z": np.int8(zero)},
    )
    (box,) = (box for box in Diagram(ox.load(proto)).scene(Types()).boxes if box.item.node)
    clips = oracles.run(proto, {"x": np.float32([-1, 1])})["y"].min() == 0
    assert any(text.words == "clips at 0" for text in box.face.texts) == clips


@pytest.mark.parametrize("seed", range(20))
def test_wrappers_anywhere_leave_the_edges_between_the_real_nodes_as_they_were(seed):
    rng = np.random.default_rng(seed)
    lines, forms, expected = [], {"x": ["x"]}, set()
    for step in range(12):
        made, source = f"v{step}", str(rng.choice(list(forms)))
        plain = forms[source][0]
        if rng.random() < 0.5:
            lines.append(f"q{step} = QuantizeLinear({plain}, s, z) w{step} = DequantizeLinear(q{step}, s, z)")
        else:
            lines.append(f"q{step} = Cast <to = 10> ({plain}) w{step} = Cast <to = 1> (q{step})")
        forms[source].append(f"w{step}")
        other = str(rng.choice(list(forms)))
        lines.append(f"{made} = Add(w{step}, {rng.choice(forms[other])})")
        forms[made] = [made]
        expected |= {(source, made), (other, made)}
    text = f"g (float[2] x) => (float[2] v11) {{ {' '.join(lines)} }}"
    model = ox.load(models.parse(text, weights=SCALING))
    stands_for, found = {model.inputs[0]: "x"}, set()
    for unit in Folding(enabled=True).units(model.graph):
        name = unit.node.first_output.name
        found |= {(stands_for[value], name) for value in unit.takes}
        stands_for |= dict.fromkeys(unit.gives, name)
    assert found == expected


def test_a_scale_that_is_computed_keeps_its_edge():
    proto = models.parse(
        """g (float[2] x, float scale) => (float[2] y) {
            r = Relu(x)
            q = QuantizeLinear(r, scale, z)
            d = DequantizeLinear(q, scale, z)
            y = Tanh(d)
        }""",
        weights=SCALING,
    )
    assert {("Relu", "Tanh · int8"), ("scale", "Tanh · int8")} <= set(picture(proto)[1])


def test_a_converted_value_reaches_the_branch_that_uses_it():
    proto = models.parse(
        """g (float[2] x, bool c) => (float16[2] y) {
            half = Cast <to = 10> (x)
            y = If <
                then_branch = a () => (float16[2] p) { p = Relu(half) },
                else_branch = b () => (float16[2] n) { wide = Cast <to = 1> (x) t = Tanh(wide) n = Cast <to = 10> (t) }
            > (c)
        }"""
    )
    assert {("x", "Cast"), ("Cast", "Relu"), ("x", "Tanh · float32")} <= set(picture(proto)[1])


@pytest.mark.parametrize(
    ("call", "title"),
    [
        ("LayerNormalization(x, x)", "LayerNorm"),
        ("RMSNormalization(x, x)", "RMSNorm"),
        ("Attention(x, x, x)", "Attention · 3 heads"),
        ("com.microsoft.GroupQueryAttention <num_heads = 9, kv_num_heads = 3> (x)", "Attention · 9 heads"),
    ],
)
def test_single_operators_are_titled_in_the_authors_words(call, title):
    text = f"g (float[1, 3, 4, 8] x) => (float y) {{ y = {call} }}"
    (node,) = ox.load(models.parse(text, 23, ', "com.microsoft": 1')).nodes
    assert node_title(node, Folding(enabled=True)) == title


@pytest.mark.parametrize(
    ("declared", "operator", "shown", "is_as_declared"),
    [
        ("float[n, 7]", "my.Own", "float32[n, 7]", True),
        ("int64[2, found]", "NonZero", "int64[2, found]", True),
        ("float[?, 3]", "Relu", "float32[2, 3]", False),
    ],
)
def test_an_output_keeps_its_declared_shape_where_inference_knows_less(
    declared, operator, shown, is_as_declared
):
    text = f"g (float[2, 3] x) => ({declared} y) {{ y = {operator}(x) }}"
    model = ox.load(models.parse(text, imports=', "my": 1'))
    panel = describe_value(model.outputs[0], Page(infer_types(model)))
    assert shown in panel
    assert ("as declared" in panel) == is_as_declared


def test_a_layer_with_float_weights_is_not_called_quantised():
    proto = models.parse(
        """g (float[2] x) => (float y) {
            q = QuantizeLinear(x, s, z)
            d = DequantizeLinear(q, s, z)
            w = Constant <value = float[2] {1, 2}> ()
            y = MatMul(d, w)
        }""",
        weights=SCALING,
    )
    assert "MatMul · from int8" in picture(proto)[0]
