import _thread
import copy
import os
import pickle
import subprocess
import sys
import threading
import time

import ml_dtypes
import numpy as np
import onnx
import psutil
import pytest

import onnx_explorer as ox
from onnx_explorer.runtime.options import Options
from tests.support import hub, models, oracles
from tests.support.ort_files import save_as_ort

DIGITS, IMAGE = ox.sample("digits"), ox.sample_feeds("digits")["image"]
EXPECTED = oracles.run(DIGITS.to_proto(), {"image": IMAGE})["probabilities"]


def test_feeds_in_every_form(tmp_path):
    np.savez(tmp_path / "feeds.npz", image=IMAGE, labels=np.arange(10))
    (tmp_path / "set").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(IMAGE), tmp_path / "set" / "input_0.pb")
    awkward = IMAGE.astype(">f4"), np.asfortranarray(IMAGE), IMAGE.tolist(), ox.to_ort_value(IMAGE)
    for feeds in (
        *({"image": each} for each in awkward),
        IMAGE,
        tmp_path / "feeds.npz",
        str(tmp_path / "set"),
    ):
        outputs = ox.run(DIGITS, feeds)
        np.testing.assert_allclose(outputs["probabilities"], EXPECTED, atol=1e-5)
        assert (outputs.engine, outputs.generated, outputs.findings) == ("onnxruntime", False, ())


@pytest.mark.parametrize(
    ("model", "feeds", "message"),
    [
        (DIGITS, {"imgae": IMAGE}, "Did you mean 'image'"),
        (DIGITS, IMAGE.astype(float), r"was given float64.*astype\('float32'\)"),
        (DIGITS, IMAGE[0], r"array\[None\]"),
        (DIGITS, IMAGE.transpose(0, 2, 3, 1), r"\(0, 3, 1, 2\)"),
        (ox.sample("transformer"), {"input_ids": [[1]]}, "no feed for 'attention_mask'"),
        (ox.sample("transformer"), {"input_ids": [[1.5]], "attention_mask": [[1]]}, "1.5 does not fit int64"),
        (ox.sample("transformer"), {"input_ids": [[1, 2]], "attention_mask": [[1]]}, "'seq' is 2 .* and 1"),
    ],
)
def test_a_wrong_feed_is_explained_before_the_run(model, feeds, message):
    with pytest.raises(ox.Error, match=message):
        ox.run(model, feeds)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"providers": ["NoSuchProvider"]}, "not installed"),
        ({"optimisation": "all"}, "'optimization'"),
        ({"engine": "x"}, "reference"),
        ({"libraries": "none.so"}, "no file"),
    ],
)
def test_a_wrong_option_is_explained(options, message):
    with pytest.raises(ox.Error, match=message):
        ox.run(DIGITS, **options)


def test_generated_feeds_are_seeded_plausible_and_declared():
    first, again, other = (
        ox.run(ox.sample("transformer"), shapes={"seq": 60}, seed=seed) for seed in (0, 0, 1)
    )
    ids = first.feeds["input_ids"]
    assert (ids.shape, 50 < ids.max() < 100, first.feeds["attention_mask"].all()) == ((1, 60), True, True)
    assert (ids == again.feeds["input_ids"]).all()
    assert (ids != other.feeds["input_ids"]).any()
    assert first.generated
    assert "generated (seed 0, batch = 1)" in repr(first)


def test_random_operators_follow_the_seed():
    model = models.parse("g () => (float[3] y) { y = RandomNormal<shape = [3]>() }")
    first, again, other = (ox.run(model, seed=seed)["y"].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("engine", ["onnxruntime", "reference"])
def test_the_awkward_cases_run_on_both_engines(engine, tmp_path):
    def run(model, x):
        return ox.run(model, {"x": x}, engine=engine)["y"]

    assert run(models.zipmap(), [[0.25, 0.75]]) == [{"a": 0.25, "b": 0.75}]
    assert run(models.function_attribute(), [-4, 2]).tolist() == [-1, 2]
    assert run(models.unsorted(), [-1, 2]).tolist() == [0, -2]
    assert run(models.domain_spelled_out(), [-1, 2]).tolist() == [0, 2]
    assert run(models.sparse_weight(), np.ones((2, 3), "f")).tolist() == [[1, 6, 1], [1, 1, 8]]
    assert run(models.hub_cache(tmp_path), np.ones(1024, "f"))[-1] == 1024
    old_softmax = models.parse("g (float[1, 2, 2] x) => (float[1, 2, 2] y) { y = Softmax(x) }", 11)
    assert run(old_softmax, np.zeros((1, 2, 2), "f")).max() == 0.25
    narrow = models.parse("g (int4[3] x) => (bfloat16[3] y) { y = Cast<to = 16>(x) }", 21)
    assert run(narrow, np.array([-8, 7, 1], ml_dtypes.int4)).tolist() == [-8, 7, 1]


def test_it_falls_back_and_says_why():
    outputs = ox.run(models.repeated_node_name(), [-1, 2])
    assert (outputs["y"].tolist(), outputs.engine) == ([0, -2], "reference")
    assert "same node name" in outputs.findings[0].message
    assert ox.run(models.newest_opset(), [-1, 2])["y"].tolist() == [0, 2]
    with pytest.raises(ox.Error, match="same node name"):
        ox.run(models.repeated_node_name(), engine="onnxruntime")


def test_ort_files_and_edited_weights_run(tmp_path):
    model = ox.load(save_as_ort(DIGITS.to_proto(), tmp_path))
    edited = ox.edit.replace_weight(DIGITS, "conv2.weight", DIGITS.value("conv2.weight").numpy())
    for outputs in (ox.run(model, IMAGE), ox.trace(model, IMAGE).outputs, ox.run(edited, IMAGE)):
        np.testing.assert_allclose(outputs["probabilities"], EXPECTED, atol=1e-5)


def test_missing_or_changed_data_is_an_error(tmp_path):
    (tmp_path / "m.onnx").write_bytes(models.with_external_weight()[0])
    with pytest.raises(ox.Error, match=r"model\.onnx_data"):
        ox.run(tmp_path / "m.onnx")
    model = ox.save(DIGITS, tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_bytes(b"")
    with pytest.raises(ox.Error, match="since it was loaded"):
        ox.run(model)


def test_a_crash_names_its_node_and_the_next_call_works():
    with pytest.raises(ox.Error, match="crashed") as caught:
        ox.run(models.kills_the_runtime(), [1, 2])
    assert caught.value.finding.node == "sum"
    assert ox.run(DIGITS, IMAGE)["probabilities"].shape == (10, 10)


@pytest.mark.parametrize("call", [ox.run, ox.trace])
def test_an_interrupt_stops_an_endless_run(call):
    ox.run(DIGITS)
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        call(models.endless_loop(), 1.0)
    assert ox.run(DIGITS, IMAGE)["probabilities"].shape == (10, 10)


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_nothing_outlives_the_process(tmp_path, ending):
    script = "import onnx_explorer as ox\ntrace = ox.trace(ox.sample('transformer'), memory=0)\nprint(flush=True)\ninput()"
    (tmp_path / "unguarded.py").write_text(script)
    (temporary := tmp_path / "tmp").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, tmp_path / "unguarded.py"], env=os.environ | {"TMPDIR": str(temporary)}, **pipes
    ) as process:
        process.stdout.readline()
        (worker,) = psutil.Process(process.pid).children()
        assert list(temporary.rglob("values"))
        process.kill() if ending == "kill" else process.communicate(b"\n")
    deadline = time.monotonic() + 20
    while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not list(temporary.iterdir())


def test_a_real_model_runs_from_the_hub_cache(real_model):
    feeds = hub.feeds("minilm", 6)
    expected = oracles.run(onnx.load(real_model("minilm")), feeds)["last_hidden_state"]
    np.testing.assert_allclose(
        ox.run(real_model("minilm"), feeds, threads=1)["last_hidden_state"], expected, atol=1e-4
    )


def test_sizes_that_only_share_a_name_may_differ():
    feeds = {"x": [1], "z": [2, 3, 4]}
    outputs = ox.run(
        models.parse("g (float[n] x, float[n] z) => (float[?] y) { y = Concat<axis = 0>(x, z) }"), feeds
    )
    assert (outputs["y"].tolist(), outputs.findings[0].code) == ([1, 2, 3, 4], "unequal-sizes")
    with pytest.raises(ox.Error, match="Dimension 'n' is 1 in the feed for 'x' and 3"):
        ox.trace(models.parse("g (float[n] x, float[n] z) => (float[n] y) { y = Add(x, z) }"), feeds)


def test_a_size_that_is_typed_as_text_is_that_number():
    assert ox.run(ox.sample("digits"), shapes={"batch": "32"})["probabilities"].shape == (32, 10)


def test_a_provider_with_settings_in_every_form():
    name, settings = "CPUExecutionProvider", {"use_arena": "1"}
    for providers in ([name, settings], (name, settings), [[name, settings]], {name: settings}):
        assert Options().updated(providers=providers).providers == ((name, settings),)
        outputs = ox.run(DIGITS, IMAGE, providers=providers)
        np.testing.assert_allclose(outputs["probabilities"], EXPECTED, atol=1e-5)


def test_the_gpu_package_is_advised_only_where_it_is_missing(monkeypatch):
    for installed, is_advised in [("CPUExecutionProvider", True), ("CUDAExecutionProvider", False)]:
        monkeypatch.setattr("onnxruntime.get_available_providers", lambda installed=installed: [installed])
        with pytest.raises(ox.Error) as caught:
            ox.run(DIGITS, providers="CUDA")
        assert ("onnxruntime-gpu" in str(caught.value)) == is_advised


def test_outputs_pickle_and_copy_and_a_trace_refuses():
    trace = ox.trace(DIGITS, IMAGE)
    for duplicate in (copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))):
        for outputs in (ox.run(DIGITS), trace.outputs):
            assert repr(duplicate(outputs)) == repr(outputs)
            np.testing.assert_array_equal(duplicate(outputs)["probabilities"], outputs["probabilities"])
        with pytest.raises(ox.Error, match=r"trace\.save"):
            duplicate(trace)


def test_turning_optimisation_off_is_advised_only_where_it_helps():
    def finding(model, **options):
        with pytest.raises(ox.Error) as caught:
            ox.run(model, engine="onnxruntime", **options)
        return caught.value.finding

    fused = "g (double[2] x) => (double[2] y) <double lo = {-1}, double hi = {1}> { t = Relu(x) y = Clip(t, lo, hi) }"
    assert "optimization" in finding(models.parse(fused, 14)).hint
    assert "optimization" not in finding(models.repeated_node_name()).hint
    unused = "g (float[2] x) => (float[2] y) <int64[1] s = {3}> { y = Neg(x) [idle] t = Reshape(x, s) }"
    assert finding(models.parse(unused), optimization="none").node == "idle"
