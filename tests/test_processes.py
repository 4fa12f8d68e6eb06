"""Pickles, forks, and a temporary or working folder that lets us down."""

import copy
import errno
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer import isolation, scratch
from tests.support import models

WEIGHT = np.arange(999, dtype=np.float32)
COPIERS = [copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork.")


def weighted(weight=WEIGHT):
    return models.parse("g (float[999] x) => (float[999] y) { y = Add(x, w) }", weights={"w": weight})


def python(code, *arguments, **environment):
    """What a new process prints. It must end well, and say nothing else."""
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=100, env=os.environ | environment, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("copier", COPIERS)
def test_a_long_chain_is_copied_with_its_parts(copier):
    steps = " ".join(f"t{index + 1} = Neg(t{index})" for index in range(2000))
    model = ox.load(models.parse(f"g (float[2] t0) => (float[2] t2000) {{ {steps} }}"))
    twin, node, value = copier((model, model.nodes[7], model.value("t8")))
    assert twin.nodes[7] is node is value.producer
    assert copier(model).to_proto() == model.to_proto()
    assert copier(model.nodes[-1]).inputs[0].producer.id == model.nodes[-2].id


@pytest.mark.parametrize("copier", COPIERS)
def test_bodies_and_their_parts_are_copied(copier):
    model = ox.sample("control_flow")
    for graph in model.graphs:
        assert [node.id for node in copier(graph).nodes] == [node.id for node in graph.nodes]
    assert [repr(each) for each in copier(list(model.walk()))] == [repr(each) for each in model.walk()]


@pytest.mark.parametrize("copier", COPIERS)
def test_errors_and_findings_are_copied(copier):
    with pytest.raises(ox.Error) as caught:
        ox.load(weighted()).node("nothing")
    for error in (caught.value, isolation.CrashError("SIGSEGV", "its last words")):
        twin = copier(error)
        assert (type(twin), str(twin), vars(twin)) == (type(error), str(error), vars(error))
    finding = ox.Finding("error", "code", "Message.", node="n")
    assert copier(finding) == finding


def test_a_later_process_gets_the_same_weights_or_an_error(tmp_path):
    for name in ("kept.onnx", "replaced.onnx"):
        onnx.save(weighted(), tmp_path / name)
    saved = [ox.load(weighted()), ox.load(tmp_path / "kept.onnx"), ox.load(tmp_path / "replaced.onnx")]
    ox.run(saved[0])  # What a run leaves with the model belongs to this process.
    (tmp_path / "models.pickle").write_bytes(pickle.dumps(saved))
    onnx.save(weighted(-WEIGHT), tmp_path / "replaced.onnx")
    code = """
import pathlib, pickle, sys, onnx_explorer as ox
for model in pickle.loads(pathlib.Path(sys.argv[1]).read_bytes()):
    try:
        print(model.value("w").numpy()[-1])
    except ox.Error as error:
        print(error)
"""
    from_memory, kept, replaced = python(code, tmp_path / "models.pickle").splitlines()
    assert from_memory == kept == "998.0"
    assert "replaced.onnx has changed" in replaced


@needs_fork
def test_a_forked_child_has_its_own_worker_and_leaves_its_parents_alone(tmp_path):
    code = """
import os, sys, warnings
from onnx_explorer import scratch
from onnx_explorer.isolation import worker
warnings.filterwarnings("ignore", ".*fork")
folder, parents = scratch.Folder(), worker.call(os.getpid)
worker._lock.acquire()  # as during another thread's call
if not os.fork():
    assert not folder.is_own and scratch.Folder().path.parent != folder.path.parent
    assert worker.call(os.getpid) != parents
    del folder
    sys.exit()
worker._lock.release()
assert os.wait()[1] == 0
print(folder.path.exists(), worker.call(os.getpid) == parents)
"""
    assert python(code, TMPDIR=str(tmp_path)) == "True True\n"
    assert not list(tmp_path.glob("onnx-explorer-*"))


def fill_the_disk(*_arguments, **_options):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("step", ["os.mkdir", "tempfile.TemporaryFile"])
def test_a_full_temporary_folder_is_named(monkeypatch, step):
    isolation.worker.stop()
    with monkeypatch.context() as patch:
        patch.setattr(step, fill_the_disk)
        with pytest.raises(ox.Error, match=r"temporary folder.*No space left.*TMPDIR"):
            ox.run(weighted())
    np.testing.assert_array_equal(ox.run(weighted(), WEIGHT)["y"], 2 * WEIGHT)


def test_a_full_temporary_folder_is_named_from_the_worker():
    with pytest.raises(ox.Error, match=r"temporary folder.*No space left"):
        isolation.worker.call(fill_the_disk)


def test_a_temporary_folder_whose_name_is_not_utf8(monkeypatch, tmp_path):
    monkeypatch.setitem(scratch._roots, os.getpid(), tmp_path / "caf\udce9" / "root")
    with pytest.raises(ox.Error, match="not UTF-8"):
        scratch.Folder()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete a working folder.")
def test_the_worker_starts_in_a_deleted_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, "relative"])
    tmp_path.rmdir()
    isolation.worker.stop()
    np.testing.assert_array_equal(ox.run(weighted(), WEIGHT)["y"], 2 * WEIGHT)


def test_a_crash_on_windows_is_named():
    assert isolation._cause_of_exit(3221225477) == "access violation"


def test_the_workers_standard_input_is_not_the_pipe_that_it_waits_on():
    assert isolation.worker.call(os.read, 0, 1) == b""
