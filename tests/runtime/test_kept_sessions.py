"""The worker keeps sessions from one call to the next. That must never give a stale answer."""

import gc
import time

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import onnx_explorer as ox
from onnx_explorer.isolation import worker
from onnx_explorer.runtime import kept

X = np.linspace(-1, 1, 4096, dtype=np.float32)
OUTPUTS_OF = {"run": ox.run, "trace": lambda *given, **options: ox.trace(*given, **options).outputs}
each_call = pytest.mark.parametrize("outputs_of", OUTPUTS_OF.values(), ids=OUTPUTS_OF)


def scaled_by(factor):
    proto = ox.parse("g (float[4096] x) => (float[4096] y) { y = Mul(x, w) }").to_proto()
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.full(4096, factor, np.float32), "w"))
    return proto


def kept_things():
    """In the worker."""
    return [id(entry.thing) for entry in kept._entries.values()]


@pytest.fixture(autouse=True)
def fresh_worker():
    worker.stop()


@each_call
def test_a_second_call_opens_no_session_and_takes_its_own_feeds(outputs_of):
    model = ox.load(scaled_by(2))
    assert_array_equal(outputs_of(model, X)["y"], 2 * X)
    (first,) = worker.call(kept_things)
    assert_array_equal(outputs_of(model, -X)["y"], -2 * X)
    assert worker.call(kept_things) == [first]


@each_call
def test_a_changed_file_is_noticed(outputs_of, tmp_path):
    onnx.save(scaled_by(2), tmp_path / "m.onnx")
    model = ox.load(tmp_path / "m.onnx")
    assert_array_equal(outputs_of(model, X)["y"], 2 * X)
    onnx.save(scaled_by(3), tmp_path / "m.onnx")
    with pytest.raises(ox.Error, match="has changed"):
        outputs_of(model, X)
    assert_array_equal(outputs_of(tmp_path / "m.onnx", X)["y"], 3 * X)


@each_call
def test_an_edited_model_has_a_session_of_its_own(outputs_of):
    model = ox.load(scaled_by(2))
    edited = ox.edit.replace_weight(model, "w", np.full(4096, 5, np.float32))
    for each, factor in [(model, 2), (edited, 5)] * 2:
        assert_array_equal(outputs_of(each, X)["y"], factor * X)


def test_changed_options_take_effect():
    """Only the optimiser refuses this model."""
    model = ox.parse("""<ir_version: 10, opset_import: ["": 14]>
        g (double[2] x) => (double[2] y) <double lo = {-1}, double hi = {1}> { t = Relu(x)  y = Clip(t, lo, hi) }""")
    for _ in range(2):
        assert ox.run(model, [-1, 2], optimization="none").engine == "onnxruntime"
        assert ox.run(model, [-1, 2], optimization="none", engine="reference").engine == "reference"
        with pytest.raises(ox.Error, match="does not load"):
            ox.run(model, [-1, 2], engine="onnxruntime")


@each_call
@pytest.mark.parametrize("node", ["RandomUniformLike(x)", "Dropout(x, ratio, training)"])
def test_a_seeded_random_operator_draws_the_same_each_time(outputs_of, node):
    model = ox.parse(f"""<ir_version: 10, opset_import: ["": 18]>
        g (float[4096] x) => (float[4096] y) <float ratio = {{0.5}}, bool training = {{1}}> {{ y = {node} }}""")
    first, other, again = (outputs_of(model, X, seed=seed)["y"] for seed in (7, 8, 7))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@each_call
def test_a_run_after_the_worker_died_is_right(outputs_of):
    model = ox.load(scaled_by(2))
    outputs_of(model, X)
    worker.stop()
    assert_array_equal(outputs_of(model, -X)["y"], -2 * X)


def test_a_kept_trace_follows_other_values_shapes_and_branches():
    model, feeds = ox.sample("transformer"), ox.sample_feeds("transformer")
    session = onnxruntime.InferenceSession(model.source.path)
    output = model.outputs[0]
    for length in (3, 5, 3):
        shorter = {name: array[:, :length] for name, array in feeds.items()}
        assert list(ox.trace(model, shorter, values=output)) == [output.id]
        assert_allclose(ox.trace(model, shorter)[output], session.run(None, shorter)[0], rtol=1e-4, atol=1e-5)


def test_a_later_trace_leaves_an_earlier_ones_values_alone():
    model = ox.parse("g (float[n] x) => (float[n] y) { t = Neg(x)  y = Abs(t) }")
    large = np.arange(2_000_000, dtype=np.float32)
    held, read_early = ox.trace(model, large), ox.trace(model, large + 1)["t"]
    for offset in (2, 3):
        assert_array_equal(ox.trace(model, large + offset)["t"], -large - offset)
    assert_array_equal(held["t"], -large)
    assert_array_equal(read_early, -large - 1)


def test_a_session_goes_with_its_model():
    model = ox.load(scaled_by(2))
    ox.run(model, X)
    del model
    gc.collect()
    deadline = time.monotonic() + 30
    while worker.call(kept_things) and time.monotonic() < deadline:
        time.sleep(0.6)
    assert worker.call(kept_things) == []


def test_old_sessions_make_room_for_new_ones():
    models = [ox.load(scaled_by(factor)) for factor in range(12)]
    for factor, model in [*enumerate(models)] * 2:
        assert_array_equal(ox.run(model, X)["y"], factor * X)
    assert len(worker.call(kept_things)) == 8
