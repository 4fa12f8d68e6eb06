"""`ox.match`: the pattern language, and the border of a match."""

import copy

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.scene.outline import Outline
from onnx_explorer.scene.search import Search
from tests.support.markup import Parsed
from tests.support.stack import stack


def model_of(body, outputs="float[2] y"):
    head = '<ir_version: 10, opset_import: ["": 21]>'
    weights = "<float[2] w = {1, 2}, float half = {0.5}>"
    return ox.parse(f"{head} g (float[2] a, float[2] b, bool c) => ({outputs}) {weights} {{ {body} }}")


def names(values):
    return " ".join(value.name for value in values)


@pytest.mark.parametrize(
    ("body", "pattern", "expected"),
    [
        ("t = Tanh(a) y = Mul(a, t)", "Mul(v, Tanh(v))", ["a"]),
        ("t = Tanh(a) y = Mul(t, a)", "Mul(v, Tanh(v))", ["a"]),
        ("t = Tanh(b) y = Mul(a, t)", "Mul(v, Tanh(v))", []),
        ("t = Tanh(b) y = Mul(t, a)", "Mul(u, Tanh(v))", ["a b"]),
        ("t = Tanh(b) y = Mul(a, t)", "Mul(Tanh(_), _)", ["b a"]),
        ("t = Tanh(a) y = Sub(t, a)", "Sub(v, Tanh(v))", []),
        ("s = Add(a, b) y = Sub(s, b)", "Sub(Add(u, v), u)", ["b a"]),
        ("y = Add(w, a)", "Add(x, weight)", ["a"]),
        ("y = Add(b, a)", "Add(x, weight)", []),
        ("n = Neg(w) y = Add(n, a)", "Add(x, weight)", ["a"]),
        ("y = Mul(half, a)", "Mul(x, 0.5)", ["a"]),
        ("y = Mul(half, a)", "Mul(x, 0.6)", []),
        ("y = Clip(a, half)", "Clip(x)", ["a"]),
        ("y = Clip(a, b)", "Clip(x)", []),
        ("y = Clip(a, , half)", "Clip(x, _, weight)", ["a"]),
        ("y = Clip(a)", "Clip(x, low)", []),
        ("y = Sum(a, b, w)", "Sum(u, v)", []),
        ("y = Sum(a, b, w)", "Sum(weight, ...)", ["a b"]),
        ("r = Relu(a) s = Relu(r) y = Relu(s)", "Relu(Relu(x))", ["a", "r"]),
        ("y = Relu(s) s = Relu(r) r = Relu(a)", " ai.onnx.Relu ", ["a", "r", "s"]),
        ("g = Gelu(a) y = Add(b, g)", "Add(GELU(x), other)", ["a b"]),
        ("y = LayerNormalization(a, w, w)", "LayerNorm(x, weight, weight)", ["a"]),
        ("y = Relu(a)", "Conv(x)", []),
    ],
)
def test_a_pattern_gives_its_inputs_in_the_order_written(body, pattern, expected):
    assert [names(found.inputs) for found in ox.match(model_of(body), pattern)] == expected


def test_an_inner_value_that_is_used_elsewhere_is_an_output_too():
    model = model_of("t = Tanh(a) m = Mul(a, t) y = Add(m, t)")
    (found,) = ox.match(model, "Mul(v, Tanh(v))")
    assert (names(found.outputs), [node.op_type for node in found.nodes]) == ("m t", ["Tanh", "Mul"])
    assert names(ox.match(model, "Add(Mul(_, _), Tanh(_))")[0].outputs) == "y"


def test_bodies_are_searched_and_a_match_stays_in_one_graph():
    model = model_of(
        """k = Constant<value_float = 2.0>() t = Tanh(a)
        r = If(c) <then_branch = g1 () => (float[2] p) { n = Neg(k) p = Mul(t, n) },
                   else_branch = g2 () => (float[2] q) { q = Identity(b) }>
        y = Mul(r, w)"""
    )
    assert [names(found.outputs) for found in ox.match(model, "Mul(x, weight)")] == ["p", "y"]
    assert ox.match(model, "Mul(Tanh(x), _)") == []
    assert names(ox.match(model, "If")[0].inputs) == "c t b"


def test_the_border_of_a_match_computes_what_the_pattern_says():
    model = ox.load(stack(100, flat=True))
    found = ox.match(model, "Mul(v, Sigmoid(v))")
    assert len(found) == len(model.find("Sigmoid")) == 2
    trace = ox.trace(model)
    for each in found:
        x = trace[each.inputs[0]]
        np.testing.assert_allclose(trace[each.outputs[0]], x / (1 + np.exp(-x)), atol=1e-6)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("", "ends, where a name"),
        ("Mul(v, ", "ends, where a name"),
        ("Mul(v v)", "'v' at character 7"),
        ("Relu(x))", "where the end"),
        ("__import__('os')", "character 12"),
        ("weight", "names no operator"),
        ("layernorm", "Did you mean 'LayerNorm'"),
        ("Relu(Cnov(x))", "Did you mean 'Conv'"),
        ("Relu(" * 300, "up to 100"),
        (None, "is text"),
    ],
    ids=range(10),
)
def test_a_faulty_pattern_is_refused_with_its_cause(pattern, message):
    with pytest.raises(ox.Error, match=message):
        ox.match(model_of("y = Relu(a)"), pattern)


def test_a_pattern_with_endless_orders_is_given_up():
    model = model_of(f"y = Sum({', '.join(['a'] * 30)})")
    with pytest.raises(ox.Error, match="too many orders"):
        ox.match(model, f"Sum({'_, ' * 29}weight)")


def test_matches_show_as_cards_and_can_be_copied():
    found = ox.match(ox.sample("transformer"), "Add(MatMul(x, weight), weight)")
    assert f"{len(found)} matches" in Parsed(found._repr_mimebundle_()["text/html"]).text
    assert found[0].inputs[0].id in Parsed(found[0]._repr_mimebundle_()["text/html"]).text
    assert repr(copy.deepcopy(found)) == repr(found)


def test_the_search_box_takes_patterns_and_idioms():
    model = ox.load(stack(100, flat=True))
    search = Search(Outline(model))
    for query, pattern in [("Mul(v, Sigmoid(v))",) * 2, ("SiLU", "SiLU")]:
        assert search.find(query, 0, 50).page == ox.match(model, pattern) != []
    assert [box.title for box in search.find("silu", 0, 50).page] == ["SiLU"] * len(ox.match(model, "SiLU"))
    with pytest.raises(ox.Error, match="should come"):
        search.find("Mul(v,", 0, 50)
    assert search.find("N(1|2)$", 0, 50).as_pattern
