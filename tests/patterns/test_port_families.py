import pytest
from onnx import TensorProto, helper

import onnx_explorer as ox
from onnx_explorer.patterns.port_families import PortFamily, with_families
from tests.support.cached_layers import cached_layers


def listed(names, shapes=None, types=None):
    names = names.split()
    columns = zip(names, types or [TensorProto.FLOAT] * len(names), shapes or [[2]] * len(names), strict=True)
    inputs = [helper.make_tensor_value_info(*column) for column in columns]
    model = ox.load(helper.make_model(helper.make_graph([], "g", inputs, [])))
    return [
        (end.title, len(end.members)) if isinstance(end, PortFamily) else end.name
        for end in with_families(model.graph.inputs)
    ]


@pytest.mark.parametrize(
    ("names", "title"),
    [
        ("past.0.key past.0.value past.1.key past.1.value", "past.*"),
        ("past_0 past_1 past_2 past_3", "past_*"),
        ("present_key_3 present_key_4 present_value_3 present_value_4", "present_*"),
        ("cache/0/k cache/0/v cache/1/k cache/1/v", "cache/*"),
        ("h0 c0 h1 c1", "h*, c*"),
        ("kernel0 key0 kernel1 key1", "kernel*, key*"),
        ("fp16_s0 fp16_s1 fp16_s2 fp16_s3", "fp16_s*"),
        ("state state_1 state_2 state_3", "state*"),
        ("Identity:0 Identity_1:0 Identity_2:0 Identity_3:0", "Identity*"),
        ("17 18 19 20", "17 … 20"),
    ],
)
def test_a_family_is_found_however_it_is_spelt(names, title):
    assert listed(f"ids {names} mask") == ["ids", (title, 4), "mask"]


def test_what_is_few_or_not_of_one_kind_stays_apart():
    assert listed("x0 x1 x2 y") == ["x0", "x1", "x2", "y"]
    assert listed("a b c d") == list("abcd")
    names = "in0 in1 in2 in3"
    assert listed(names, shapes=[[1], [2], [3], [4]]) == names.split()
    assert listed(names, types=[TensorProto.FLOAT, TensorProto.INT64] * 2) == names.split()


def test_stages_may_have_caches_of_their_own_sizes():
    assert listed("k0 k1 k2 k3", shapes=[[8], [8], [4], [4]]) == [("k*", 4)]
    assert listed("k0 k1 k2 k3", shapes=[["a"], ["b"], ["c"], ["d"]]) == [("k*", 4)]


def test_a_title_fits_nothing_outside_its_family():
    assert listed("past_k0 past_v0 past_k1 past_v1 past_length") == [("past_k*, past_v*", 4), "past_length"]
    assert listed("s0 s1 s2 s3 s4", shapes=[[9], [2], [2], [2], [2]]) == ["s0", ("s1 … s4", 4)]


def test_a_summary_lists_a_family_once():
    summary = ox.summary(cached_layers(), shapes={"past": 3})
    assert "input past_key_values.*: 12 × float32[3, 4]" in repr(summary)
    assert "output present.*: 12 × float32[4, 4]" in repr(summary)
    assert "past_key_values.0" not in repr(summary)
