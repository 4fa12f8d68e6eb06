import errno
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer import isolation
from onnx_explorer.formats import save
from tests.support import hub, models, oracles
from tests.support.random_graphs import random_model


def scaled(number):
    """Its graph and its data each say which model it is."""
    proto = models.parse(
        "g (float[999] x) => (float[999] y) { y = Mul(x, w) }", weights={"w": np.full(999, number, "f")}
    )
    proto.doc_string = str(number)
    return proto


def number_in(path):
    proto = onnx.load(path)
    assert set(onnx.numpy_helper.to_array(proto.graph.initializer[0])) == {int(proto.doc_string)}
    return int(proto.doc_string)


def names_in(folder):
    return sorted(each.name for each in folder.iterdir())


@pytest.mark.parametrize("name", hub.MODELS)
def test_real_models_come_back_byte_for_byte(real_model, name, tmp_path):
    ox.save(real_model(name), tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == onnx.load(real_model(name)).SerializeToString()
    (tmp_path / "m.onnx").unlink()


def test_node_tests_come_back_equal(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr("onnx_explorer.tensors.storage._CLOCK_TICK", 0)
    for case in oracles.node_cases():
        ox.save(case.model, tmp_path / "m.onnx")
        assert (tmp_path / "m.onnx").read_bytes() == case.model.SerializeToString(), case.name


def test_unknown_fields_sparse_weights_and_bytes_are_kept(tmp_path):
    for proto in (scaled(1), models.sparse_weight(), models.every_attribute_kind()):
        for part in (proto, proto.graph, proto.graph.node[0], *proto.graph.initializer):
            part.MergeFromString(b"\xba\x3e\x03new")
        ox.save(proto, tmp_path / "m.onnx")
        assert (tmp_path / "m.onnx").read_bytes() == proto.SerializeToString()


@pytest.mark.parametrize("seed", range(8))
def test_external_data_reads_the_same_in_onnx(seed, tmp_path):
    original = ox.load(random_model(seed))
    saved = ox.save(original, tmp_path / "m.onnx", external_data=True)
    assert ox.diff(original, onnx.load(tmp_path / "m.onnx")).same
    assert ox.diff(original, ox.save(saved, tmp_path / "other" / "whole.onnx")).same
    assert names_in(tmp_path / "other") == ["whole.onnx"]


def test_external_data_is_automatic_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(save, "MOST_BYTES", 3000)
    ox.save(scaled(1), tmp_path / "m.onnx")
    assert names_in(tmp_path) == ["m.onnx", "m.onnx.data"]
    with pytest.raises(ox.Error, match="one file can hold"):
        ox.save(scaled(1), tmp_path / "m.onnx", external_data=False)


def test_saving_over_its_own_files(tmp_path):
    path = tmp_path / "m.onnx"
    old = ox.save(scaled(1), path, external_data=True)
    new = ox.save(old, path, external_data=True)
    assert (names_in(tmp_path), (tmp_path / "m.onnx.data").stat().st_size, number_in(path)) == (
        ["m.onnx", "m.onnx.data"],
        3996,
        1,
    )
    with pytest.raises(ox.Error, match="replaced"):
        old.value("w").numpy()
    assert ox.save(new, path).value("w").numpy()[0] == 1
    assert names_in(tmp_path) == ["m.onnx", "m.onnx.data"]


def test_a_backup_keeps_its_data_file(tmp_path):
    ox.save(scaled(1), tmp_path / "m.onnx", external_data=True)
    shutil.copy(tmp_path / "m.onnx", tmp_path / "backup.onnx")
    for number in (2, 3):
        ox.save(scaled(number), tmp_path / "m.onnx", external_data=True)
    assert (number_in(tmp_path / "backup.onnx"), number_in(tmp_path / "m.onnx"), len(names_in(tmp_path))) == (
        1,
        3,
        4,
    )


STEPS = ("fsync", "replace", "unlink")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(("before", "after"), [(True, True), (True, False), (False, True), (False, False)])
def test_an_interruption_at_each_step_leaves_one_whole_model(tmp_path, monkeypatch, fault, before, after):
    path, found = tmp_path / "m.onnx", set()
    for stop in range(18):
        ox.save(scaled(1), path, before)
        if before:
            assert len(names_in(tmp_path)) == 2
        assert not list(tmp_path.glob("*.partial"))
        calls = iter(range(99))

        def failing(real, stop=stop, calls=calls):
            def call(*arguments, **options):
                if next(calls) == stop:
                    raise fault
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in STEPS:
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                ox.save(scaled(2), path, after)
                assert number_in(path) == 2
            except (ox.Error, KeyboardInterrupt):
                pass
        found.add(number_in(path))
    assert found == {1, 2}
    assert next(calls) < stop, "the save has steps that were not interrupted"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It kills forked copies of one process.")
def test_a_kill_at_each_step_leaves_one_whole_model(tmp_path):
    code = f"""
import os, sys, pathlib, onnx_explorer as ox
from tests.formats.test_save import names_in, number_in, scaled
path = pathlib.Path(sys.argv[1])
for stop in range(16):
    ox.save(scaled(1), path, True)
    assert names_in(path.parent) == ["m.onnx", "m.onnx.data"]
    if not os.fork():
        calls = iter(range(99))
        for name in {STEPS}:
            setattr(os, name, lambda *a, real=getattr(os, name): os._exit(0) if next(calls) == stop else real(*a))
        ox.save(scaled(2), path, True)
        os._exit(0)
    os.wait()
    print(number_in(path), end="", flush=True)
"""
    printed = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", code, tmp_path / "m.onnx"], text=True
    )
    assert printed == "".join(sorted(printed))
    assert set(printed) == {"1", "2"}


def test_a_model_without_its_data_is_not_saved(tmp_path):
    (tmp_path / "a.onnx").write_bytes(models.with_external_weight()[0])
    with pytest.raises(ox.Error, match=r"model\.onnx_data"):
        ox.save(tmp_path / "a.onnx", tmp_path / "b.onnx")
    assert names_in(tmp_path) == ["a.onnx"]


def mode_of(path):
    return path.stat().st_mode & 0o777


needs_modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has only a read-only flag.")


@pytest.mark.parametrize("tiny", [False, True])
def test_a_save_that_writes_no_data_file_removes_none(tmp_path, tiny):
    ox.save(scaled(1), tmp_path / "m.onnx", external_data=True)
    shutil.copy(tmp_path / "m.onnx", tmp_path / "m.onnx.bak")
    if tiny:
        ox.save(models.parse("g (float x) => (float y) { y = Neg(x) }"), tmp_path / "m.onnx", True)
    else:
        ox.save(scaled(2), tmp_path / "m.onnx")
    assert number_in(tmp_path / "m.onnx.bak") == 1


@needs_modes
def test_permissions_are_kept_from_the_first_byte(tmp_path, monkeypatch):
    path, data = tmp_path / "m.onnx", tmp_path / "m.onnx.data"
    ox.save(scaled(1), path)
    path.chmod(0o640)
    ox.save(scaled(1), path, external_data=True)
    assert (mode_of(path), mode_of(data)) == (0o640, 0o640)
    data.chmod(0o600)
    while_open = set()
    monkeypatch.setattr(os, "fsync", lambda file: while_open.add(os.fstat(file).st_mode & 0o777))
    ox.save(scaled(2), path, external_data=True)
    assert (mode_of(path), mode_of(data), while_open) == (0o640, 0o600, {0o640, 0o600})


@pytest.mark.parametrize("name", ["m.onnx", "m.onnx.data"])
def test_a_read_only_file_is_refused(tmp_path, name):
    ox.save(scaled(1), tmp_path / "m.onnx", external_data=True)
    (tmp_path / name).chmod(0o444)
    with pytest.raises(ox.Error, match=f"{name} is read-only"):
        ox.save(scaled(2), tmp_path / "m.onnx", external_data=True)
    assert (number_in(tmp_path / "m.onnx"), names_in(tmp_path)) == (1, ["m.onnx", "m.onnx.data"])


@needs_modes
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "m.onnx")
    with pytest.raises(ox.Error, match="not a regular file"):
        ox.save(scaled(1), tmp_path / "m.onnx")


def test_the_worker_lets_go_of_a_file_that_windows_would_not_replace(tmp_path, monkeypatch):
    holders, replace = {"the worker"}, os.replace

    def replace_unless_held(*paths):
        if holders:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_unless_held)
    monkeypatch.setattr(isolation.worker, "stop", lambda: holders.discard("the worker"))
    ox.save(scaled(1), tmp_path / "m.onnx")
    holders.add("another program")
    with pytest.raises(ox.Error, match="other program has the file open"):
        ox.save(scaled(2), tmp_path / "m.onnx")
    assert (number_in(tmp_path / "m.onnx"), names_in(tmp_path)) == (1, ["m.onnx"])
