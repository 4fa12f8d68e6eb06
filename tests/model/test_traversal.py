import onnx_explorer as ox
from onnx_explorer.model import traversal

BRANCHED = """<ir_version: 10, opset_import: ["": 18, "local": 1]>
g (float x, bool c) => (float y, float z) <float w = {2}> {
    [scale] k = Neg(w)
    [first] t = Mul(x, k)
    [branch] y = If(c) <
        then_branch = p () => (float u) { [call] u = local.F(t) },
        else_branch = q () => (float v) { [other] v = Abs(x) }>
    [side] z = Relu(x) }
<domain: "local", opset_import: ["": 18]> F (a) => (b) { [inner] b = Exp(a) }"""


def names(parts):
    return [part.name for part in parts]


def test_upstream_follows_what_a_body_captures_and_stops_where_asked():
    model = ox.parse(BRANCHED)
    assert set(names(traversal.upstream([model.value("y")]).nodes)) == {"scale", "first", "branch"}
    cut = traversal.upstream([model.value("y")], until={model.value("t")})
    assert names(cut.nodes) == ["branch"]
    assert set(names(cut.values)) == {"y", "c", "t", "x"}


def test_downstream_leaves_a_body_through_its_owner():
    model = ox.parse(BRANCHED)
    assert set(names(traversal.downstream([model.value("t")]).nodes)) == {"call", "branch"}


def test_inner_nodes_include_those_of_functions():
    model = ox.parse(BRANCHED)
    assert set(names(traversal.nodes_within([model.node("branch")]))) == {"call", "other", "inner"}


def test_a_border_leaves_out_what_comes_from_weights_alone():
    model = ox.parse(BRANCHED)
    entering, leaving = traversal.border([model.node("first")], model.graph)
    assert (names(entering), names(leaving)) == (["x"], ["t"])


def test_running_order_puts_producers_first_and_reports_a_cycle():
    unsorted = ox.parse("g (float x) => (float y) { [late] y = Neg(t)  [early] t = Abs(x) }")
    assert names(traversal.running_order(unsorted.graph)) == ["early", "late"]
    assert traversal.cycles(unsorted.graph) == []
    circular = ox.parse("g (float x) => (float y) { [a] y = Add(x, t)  [b] t = Abs(y) }")
    assert [set(names(cycle)) for cycle in traversal.cycles(circular.graph)] == [{"a", "b"}]
