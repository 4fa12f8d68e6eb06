import contextlib
import itertools
import pickle
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_explorer as ox
from onnx_explorer.debug import data_sets
from onnx_explorer.debug.compare.many_samples import many_samples
from onnx_explorer.debug.compare.measuring import Ruler
from onnx_explorer.debug.output_metrics import relative_error
from onnx_explorer.runtime.options import UNOPTIMISED
from onnx_explorer.steps import advance
from tests.debug.test_blame import model

TEXT = """g (float[n, 3] x) => (float[n, 3] NAME) <float[3] k = {1, 1, LAST}> { [scale] NAME = Mul(x, k) }"""
A, B = model(TEXT, NAME="logits", LAST=1), model(TEXT, NAME="logits", LAST=1.5)
SAMPLES = [{"x": each} for each in np.random.default_rng(0).normal(size=(12, 1, 3)).astype("f")]


def outputs(source):
    session = onnxruntime.InferenceSession(source.to_proto().SerializeToString())
    return np.concatenate([session.run(None, feeds)[0] for feeds in SAMPLES])


def as_archives(folder):
    for number, feeds in enumerate(SAMPLES):
        np.savez(folder / f"{number}.npz", **feeds)
    (folder / "._0.npz").write_bytes(b"what macOS leaves")
    (folder / "notes.txt").write_text("")
    return folder


def as_test_data_sets(folder):
    for number, feeds in enumerate(SAMPLES):
        (folder / f"test_data_set_{number}").mkdir()
        onnx.save_tensor(
            onnx.numpy_helper.from_array(feeds["x"]), folder / f"test_data_set_{number}/input_0.pb"
        )
    return str(folder)


def with_one_buffer(_):
    buffer = np.empty((1, 3), "f")
    for feeds in SAMPLES:
        buffer[:] = feeds["x"]
        yield buffer


def as_one_array(_):
    return np.concatenate([feeds["x"] for feeds in SAMPLES])


@pytest.mark.parametrize(
    "form", [lambda _: SAMPLES, with_one_buffer, as_one_array, as_archives, as_test_data_sets]
)
def test_every_form_of_data_gives_the_runtimes_figures(form, tmp_path):
    a, b = outputs(A), outputs(B)
    errors = np.linalg.norm(b - a, axis=1) / np.linalg.norm(a, axis=1)
    comparison = ox.compare(A, B, data=form(tmp_path))
    assert comparison.errors == pytest.approx(errors, rel=1e-5)
    assert comparison.worst == errors.argmax()
    assert comparison.agreement == np.mean(a.argmax(1) == b.argmax(1)) < 1
    assert comparison.culprits[0].relative == pytest.approx(errors.max(), rel=1e-5)
    assert f"Culprits in sample {errors.argmax()}" in comparison._repr_mimebundle_()["text/html"]
    assert pickle.loads(pickle.dumps(comparison)).worst == comparison.worst


def test_close_needs_every_sample():
    agreeing = [[[1, 2, 0]], [[3, 1, 0]]]
    assert ox.compare(A, B, data=agreeing).close
    comparison = ox.compare(A, B, data=[*agreeing, [[1, 1, 1]]])
    assert (comparison.close, comparison.worst) == (False, 2)
    assert "1 of 3 samples is outside" in repr(comparison)


def test_embeddings_have_no_top_class():
    a, b = (model(TEXT, NAME="embedding", LAST=last) for last in (1, 2))
    assert ox.compare(a, b, data=SAMPLES[:2]).agreement is None


def test_inputs_and_outputs_may_have_other_names():
    renamed = ox.edit.rename(B, {"x": "input", "logits": "output"})
    assert ox.compare(A, renamed, data=SAMPLES).errors == ox.compare(A, B, data=SAMPLES).errors


def failing():
    yield SAMPLES[0]
    raise KeyError("image")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([SAMPLES[0], {"x": np.ones((1, 4), "f")}], "In sample 1: Input 'x' has the shape"),
        (iter([*SAMPLES[:2], {"y": 1}]), "In sample 2: The model has no input 'y'"),
        (failing(), "In sample 1: data raised KeyError"),
        (iter([]), "no samples"),
        (SAMPLES[0], "put its dict in a list"),
        (failing, "Call it"),
        ("no such folder", "Cannot read the folder"),
        (itertools.repeat(SAMPLES[0]), "islice"),
    ],
)
def test_bad_data_is_named(data, words, monkeypatch):
    monkeypatch.setattr(data_sets, "MOST_STREAMED_SAMPLES", 20)
    with pytest.raises(ox.Error, match=words):
        ox.compare(A, B, data=data)


def test_a_damaged_file_is_named(tmp_path):
    (as_archives(tmp_path) / "10.npz").write_bytes(b"PK cut short")
    with pytest.raises(ox.Error, match=r"In sample 10 \(10.npz\)"):
        ox.compare(A, B, data=tmp_path)


def test_a_sample_that_does_not_run_is_named():
    text = "g (int64[1] i) => (float[1] y) <float[SIZE] t = {ITEMS}> { [look] y = Gather(t, i) }"
    long, short = model(text, SIZE=3, ITEMS="1, 2, 3"), model(text, SIZE=2, ITEMS="1, 2")
    with pytest.raises(ox.Error, match="In sample 1: the reference does not run"):
        ox.compare(short, long, data=[[0], [2], [1]])
    comparison = ox.compare(long, short, data=[[0], [2], [1]])
    assert (comparison.close, comparison.worst, comparison.findings[0].code) == (False, 1, "sample-failed")
    assert "sample 1" in comparison._repr_mimebundle_()["text/html"]


def test_memory_does_not_grow_with_the_samples():
    def peak(count):
        tracemalloc.start()
        ox.compare(A, B, data=(np.full((20_000, 3), at + 1, "f") for at in range(count)))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(3) * 1.5 > peak(30)


@pytest.mark.parametrize(
    ("a", "b", "error"),
    [
        ({"y": [3.0], "z": [4.0], "n": [7]}, {"z": [5.0], "y": [3.0], "n": [0]}, 0.2),
        ({"y": [np.nan, 2]}, {"renamed": [np.nan, 3]}, 0.5),
        ({"y": [1.0, 2]}, {"y": [np.nan, 2]}, np.inf),
        ({"y": [1.0, 2]}, {"y": [1.0]}, np.inf),
        ({"label": [1, 2, 3, 4]}, {"label": [1, 2, 3, 0]}, 0.25),
    ],
)
def test_the_default_metric(a, b, error):
    a, b = ({name: np.array(each) for name, each in side.items()} for side in (a, b))
    assert relative_error(a, b) == pytest.approx(error)


def test_ctrl_c_stops_it_and_the_next_comparison_works():
    def interrupted():
        yield SAMPLES[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ox.compare(A, B, data=interrupted())
    assert len(ox.compare(A, B, data=SAMPLES[:2]).errors) == 2


def test_progress_only_moves_forward():
    steps = many_samples(A, UNOPTIMISED, B, UNOPTIMISED, SAMPLES, Ruler(1e-3, 1e-4))
    shares = []
    with contextlib.suppress(StopIteration):
        while True:
            shares.append(advance(steps, patience=60))
    assert shares == sorted(shares)
    assert len(set(shares)) > len(SAMPLES)
