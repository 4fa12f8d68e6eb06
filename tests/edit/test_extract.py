"""A part passes onnx's checker, and computes what the whole did."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import onnx_explorer as ox
from onnx_explorer.edit.extract import cut
from onnx_explorer.shapes.infer import infer_types
from tests.support import oracles
from tests.support.models import parse

X = np.float32([-1, 2])
NESTED = parse("""g (float[2] x, bool c) => (float[2] y) {
    t = Neg(x)
    [outer] y = If(c) <
        then_branch = p () => (float[2] u) <float[2] k = {3, 4}> {
            a = Mul(t, k)
            u = If(c) <
                then_branch = pp () => (float[2] r) { same = Add(a, x)  r = Relu(same) },
                else_branch = pq () => (float[2] s) { same = Sub(a, t)  s = Abs(same) }> },
        else_branch = q () => (float[2] v) <int64 n = {3}> {
            v = Loop(n, , t) <body = l (int64 i, bool go, float[2] carried) => (bool on, float[2] next) {
                on = Identity(go)
                next = Add(carried, x) }> }> }""")


def results(part, feeds):
    proto = part.to_proto()
    onnx.checker.check_model(proto, full_check=True)
    return list(oracles.run(proto, {value.name: feeds[value.name] for value in part.inputs}).values())


@pytest.mark.parametrize("name", ["digits", "transformer", "control_flow"])
def test_every_value_of_a_sample_can_be_an_output(name):
    model, feeds = ox.sample(name), ox.sample_feeds(name)
    known = oracles.capture(model.to_proto(), feeds) | dict(feeds)
    types = infer_types(model)
    for value in model.graph.values:
        expected = value.numpy() if value.origin == "initializer" else known[value.name]
        assert_allclose(results(cut(model, [], [value], types), known)[0], expected, 1e-4, 1e-6)


@pytest.mark.parametrize("name", ["digits", "control_flow"])
def test_every_value_of_a_sample_can_be_an_input(name):
    model, feeds = ox.sample(name), ox.sample_feeds(name)
    known = oracles.capture(model.to_proto(), feeds) | dict(feeds)
    known |= {weight.name: weight.numpy() for weight in model.initializers}
    for value in model.graph.values:
        found = results(ox.extract(model, inputs=value), known)
        for actual, output in zip(found, model.outputs, strict=True):
            assert_allclose(actual, known[output.name], 1e-4, 1e-6)


def test_every_value_of_nested_bodies_can_be_an_output():
    feeds = {"x": X, "c": np.array(True), "i": np.array(0), "go": np.array(True), "carried": 5 * X}
    t, a = -X, -X * [3, 4]
    expected = feeds | {"t": t, "k": [3, 4], "a": a, "s": abs(a - t), "n": 3, "v": 2 * X, "on": True}
    expected |= {"next": 6 * X} | dict.fromkeys("ruy", np.maximum(a + X, 0))
    same = {"pp": a + X, "pq": a - t}
    model = ox.load(NESTED)
    for value in model.values_by_id.values():
        wanted = same[value.graph.name] if value.name == "same" else expected[value.name]
        assert_allclose(results(ox.extract(model, outputs=value), feeds)[0], wanted)


def test_every_value_in_the_bodies_of_a_sample_can_be_an_output():
    model, feeds = ox.sample("control_flow"), ox.sample_feeds("control_flow")
    inner = [value for graph in model.graphs[1:] if graph.outermost.is_main for value in graph.values]
    assert inner
    for value in inner:
        part = ox.extract(model, outputs=value)
        ones = {
            each.name: np.ones([size if isinstance(size, int) else 1 for size in each.shape], each.dtype)
            for each in part.inputs
        }
        assert results(part, ones | dict(feeds))[0].dtype == part.outputs[0].dtype


def test_values_of_several_graphs_are_cut_out_together():
    model = ox.load(NESTED)
    namesakes = [value for value in model.values_by_id.values() if value.name == "same"]
    found = results(ox.extract(model, outputs=[*namesakes, "y"]), {"x": X, "c": np.array(False)})
    assert_allclose(found, [[2, -6], [2, -6], [-2, 4]])


def test_a_part_that_begins_in_a_body_ends_with_it():
    part = ox.extract(NESTED, inputs="a")
    assert [value.name for value in part.outputs] == ["u"]
    assert_allclose(results(part, {"a": 2 * X, "x": X, "c": np.array(True)})[0], [0, 6])
    with pytest.raises(ox.Error, match="'outer', which the outputs need whole"):
        ox.extract(NESTED, inputs="a", outputs="y")


def test_a_declared_shape_stands_in_for_an_unknown_one():
    text = "g (float[4] x, int64[?] s) => (float[2,2] y) %s { t = Reshape(x, s)  y = Neg(t) }"
    feeds = {"x": np.zeros(4, np.float32), "s": np.int64([2, 2])}
    for output in ("t", "y"):
        assert results(ox.extract(parse(text % "<float[2,2] t>"), outputs=output), feeds)[0].shape == (2, 2)
    assert [each.code for each in ox.extract(parse(text % ""), outputs="t").findings] == ["unknown-rank"]
