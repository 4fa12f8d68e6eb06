import copy
import json
import pickle
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

import onnx_explorer as ox
from onnx_explorer.debug.profile import profiling
from onnx_explorer.runtime import timing
from tests.support import hub, models
from tests.support.markup import card_text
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


SQUARE = "float[64,64]"
BRANCH = f"""If(c) <then_branch = p () => ({SQUARE} u) {{ k = MatMul(x, x)  u = Sin(k) }},
    else_branch = q () => ({SQUARE} v) {{ v = Abs(x) }}>"""
LOOP = f"""Loop(n, , x) <body = b (int64 i, bool go, {SQUARE} a) => (bool on, {SQUARE} e)
    {{ on = Identity(go)  [inner] e = local.F(a) }}>"""
FUNCTION = (
    """<domain: "local", opset_import: ["": 18]> F (a) => (b) { k = MatMul(a, a)  [sine] b = Sin(k) }"""
)


def before_an_identity(nodes, inputs="", weights="int64 n = {3}"):
    graph = f"g ({SQUARE} x {inputs}) => ({SQUARE} y) <{weights}> {{ {nodes} \n [copy] y = Identity(t) }}"
    return models.parse(f"{graph}\n{FUNCTION}", 18, ', "local": 1')


@pytest.mark.parametrize(
    "model",
    [
        before_an_identity(f"[work] t = {BRANCH}", inputs=", bool c"),
        before_an_identity(f"[work] t = {BRANCH}", weights="bool c = {1}"),
        before_an_identity(f"[work] t = {LOOP}"),
        before_an_identity("[work] t = local.F(x)"),
        before_an_identity("[work] t = Sin(x)"),
        before_an_identity("[work] t = Mish(x)"),
    ],
    ids=["if", "constant if", "loop", "call", "plain", "expanded operator"],
)
def test_a_dropped_identity_gets_none_of_the_time(model):
    profile = ox.profile(model, runs=3)
    assert profile.nodes["work"] == pytest.approx(sum(profile.operators.values()))
    assert ("copy" in profile.nodes, profile.fused, profile.unattributed) == (False, (), {})


@pytest.mark.parametrize("operator", ["local.F", "Mish"])
def test_each_of_two_expanded_nodes_has_all_its_parts(operator):
    profile = ox.profile(before_an_identity(f"[one] s = {operator}(x) \n [two] t = {operator}(s)"), runs=3)
    assert profile.nodes["one"] + profile.nodes["two"] == pytest.approx(sum(profile.operators.values()))


def test_a_call_in_a_loop_includes_its_function():
    times = ox.profile(before_an_identity(f"[work] t = {LOOP}"), runs=3).nodes
    assert times["inner"] > times["sine"] > 0


def test_a_long_loop_gets_fewer_runs(monkeypatch):
    monkeypatch.setattr(profiling, "_MOST_EVENTS", 1000)
    profile = ox.profile(before_an_identity(f"[work] t = {LOOP}", weights="int64 n = {50}"))
    assert 1 < profile.runs <= 1000 // (50 * 3)


def test_a_run_whose_end_the_profiler_dropped_gives_no_kernel_times(monkeypatch):
    """A million real events take too long, so the worker's part runs here, on a report that is cut."""

    def here(function, *arguments):
        yield 0
        return function(*arguments)

    read = timing._read_events
    monkeypatch.setattr(timing, "_read_events", lambda *arguments: read(*arguments)[:8])
    monkeypatch.setattr(profiling, "worker", SimpleNamespace(steps=here))
    profile = ox.profile(before_an_identity(f"[work] t = {LOOP}"), runs=3)
    assert (profile.nodes, profile.operators, profile.findings[-1].code) == ({}, {}, "profile-cut-short")
    assert profile.seconds > 0
    assert "No kernel was timed" in card_text(profile)


def test_a_report_that_a_full_disk_cut_is_an_error(tmp_path):
    (tmp_path / "report").write_text('[{"cat" : "Sess')
    with pytest.raises(ox.Error, match="TMPDIR"):
        timing._read_events(tmp_path / "report", tmp_path)


def test_a_profile_is_pickled_and_copied_whole():
    profile = ox.profile(ox.sample("digits"), runs=1)
    said = profile.nodes, profile.groups, profile.fused, card_text(profile)
    for other in (pickle.loads(pickle.dumps(profile)), copy.deepcopy(profile)):
        assert (other.nodes, other.groups, other.fused, card_text(other)) == said
