"""After a random change to a model's wiring, ONNX Runtime says whether `same`, `close` and `loads` can be true."""

import random

import numpy as np
import onnxruntime

import onnx_explorer as ox
from onnx_explorer import ort_info
from onnx_explorer.model.protos import all_bodies
from tests.support import models

TEXT = """g (float[2] x, float[2] z, bool c) => (float[2] y, float[2] p, float[2] q)
    <float[2] v = {2, 3}, float[2] w = {5, 7}, int64 n = {2}> {
    a = Sub(x, v)
    b = Sub(z, w)
    d, e = local.F(a, b)
    y = If(c) <then_branch = yes () => (float[2] s) { r = Sub(d, e) s = Div(r, w) },
               else_branch = no () => (float[2] t) { t = Sub(e, a) }>
    p, q = Loop(n, c, d, e) <body = again (int64 i, bool go, float[2] j, float[2] k) => (bool on, float[2] l, float[2] m) {
        on = Identity(go) l = Sub(j, k) m = Sub(k, b) }> }
    <domain: "local", opset_import: ["": 17]> F (f, g) => (h, o) { h = Sub(f, g) o = Div(f, g) }"""
FEEDS = {"x": np.float32([11, -13]), "z": np.float32([17, 19]), "c": np.array(True)}


def results(proto):
    """None if it does not load, and empty if it does not run."""
    try:
        session = onnxruntime.InferenceSession(proto.SerializeToString(), ort_info.quiet_options())
    except Exception:  # noqa: BLE001
        return None
    try:
        return dict(zip((each.name for each in session.get_outputs()), session.run(None, FEEDS), strict=True))
    except Exception:  # noqa: BLE001
        return {}


def rewired(seed):
    """Two names change places, among the nodes of one body or among its inputs and outputs."""
    chance = random.Random(seed)
    proto = models.parse(TEXT, imports=', "local": 1')
    body = chance.choice(list(all_bodies(proto)))
    lists = [body.input, body.output, *(names for node in body.node for names in (node.input, node.output))]
    if chance.random() < 0.3:
        lists = [chance.choice([each for each in lists if len(each) > 1])]
    places = [(names, index) for names in lists for index in range(len(names))]
    first, second = chance.sample(places, 2)
    one, other = name_at(*first), name_at(*second)
    set_name(*first, other)
    set_name(*second, one)
    return proto


def name_at(names, index):
    return getattr(names[index], "name", names[index])


def set_name(names, index, name):
    if isinstance(names[index], str):
        names[index] = name
    else:
        names[index].name = name


def test_no_verdict_reassures_falsely():
    proto = models.parse(TEXT, imports=', "local": 1')
    original, expected = ox.load(proto), results(proto)
    compared = 0
    for seed in range(60):
        changed = rewired(seed)
        found = results(changed)
        assert ox.check(changed).loads == (found is not None), seed
        if not found or not all(np.array_equal(found.get(name), each) for name, each in expected.items()):
            assert not ox.diff(original, changed).same, seed
            if found:
                assert not ox.compare(original, changed, FEEDS).close, seed
                compared += 1
    assert compared >= 5
