import json
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime

import onnx_explorer as ox
from tests.support import hub
from tests.support.ort_files import save_as_ort


def runtimes_own_profile(path, feeds, folder):
    """How many kernels of each operator ONNX Runtime runs, by its own profiler."""
    settings = onnxruntime.SessionOptions()
    settings.enable_profiling, settings.profile_file_prefix = True, str(folder / "profile")
    session = onnxruntime.InferenceSession(path, settings)
    session.run(None, feeds)
    events = json.loads(Path(session.end_profiling()).read_text())
    return Counter(event["args"]["op_name"] for event in events if event["name"].endswith("_kernel_time"))


def test_minilm_is_attributed_with_its_fusions(real_model, tmp_path):
    feeds = hub.feeds("minilm", 16)
    profile = ox.profile(real_model("minilm"), feeds, runs=3)
    kernels = runtimes_own_profile(real_model("minilm"), feeds, tmp_path)
    assert set(profile.operators) == set(kernels)
    assert len(profile.nodes) + len(profile.unattributed) == kernels.total()
    fused = Counter(each.op_type for each in profile.fused)
    in_the_file = {node.op_type for node in profile.model.nodes}
    assert all(fused[operator] == kernels[operator] for operator in kernels.keys() - in_the_file)
    assert all(profile.groups[f"encoder/layer.{i}"] > 0 for i in range(6))
    gelu = next(each for each in profile.fused if "Gelu" in each.op_type)
    assert {"Div", "Erf", "Mul"} <= {profile.model.node(name).op_type for name in gelu.nodes}


def test_the_time_goes_to_the_node_that_does_the_work():
    b = ox.Builder()
    x = b.input("x", "float32", [256, 512])
    narrow = b.op.MatMul(x, np.ones((512, 2), np.float32), name="narrow")
    wide = b.op.MatMul(x, np.ones((512, 2048), np.float32), name="wide")
    b.output(narrow, "few")
    b.output(wide, "many")
    times = ox.profile(b.build(), threads=1).nodes
    assert times["wide"] > 5 * times["narrow"]  # It has a thousand times the multiplications.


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
