import pytest

import onnx_explorer as ox
from tests.support import hub
from tests.support.ort_files import save_as_ort


def test_minilm_is_attributed_with_its_fusions(real_model):
    profile = ox.profile(real_model("minilm"), hub.feeds("minilm", 16), runs=3)
    assert sum(profile.nodes.values()) + sum(profile.unattributed.values()) == pytest.approx(
        sum(profile.operators.values())
    )
    assert all(profile.groups[f"encoder/layer.{i}"] > 0 for i in range(6))
    gelu = next(each for each in profile.fused if "Gelu" in each.op_type)
    assert {"Div", "Erf", "Mul"} <= {profile.model.node(name).op_type for name in gelu.nodes}


def test_without_optimisation_each_node_has_its_own_time(tmp_path):
    model = ox.sample("digits")
    for source in (model, save_as_ort(model.to_proto(), tmp_path)):
        profile = ox.profile(source, optimization="none", runs=3)
        assert (set(profile.nodes), profile.fused, profile.unattributed) == (
            {node.id for node in model.nodes},
            (),
            {},
        )


def test_a_node_is_in_one_fusion_at_most():
    fused = [each.nodes for each in ox.profile(ox.sample("digits"), runs=3).fused]
    assert sorted(fused) == [("conv1", "relu1"), ("conv2", "relu2")]


def test_a_loops_time_is_not_counted_twice():
    profile = ox.profile(ox.sample("control_flow"), ox.sample_feeds("control_flow"), runs=3)
    assert set(profile.operators) == {"Abs", "Loop", "If"}
    assert profile.nodes["newton"] >= profile.nodes["divide"] > 0
