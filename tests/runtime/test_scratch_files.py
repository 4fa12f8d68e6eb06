"""Packages and traced values, when the temporary folder is full, cleared or a parent's."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import onnx_explorer as ox
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.runner import leased_package
from onnx_explorer.runtime.stepping.records import Keeper
from tests.support import models

X = np.arange(65536, dtype="f")


def doubling():
    return ox.load(models.parse("g (float[65536] x) => (float[65536] y) { y = Add(x, w) }", weights={"w": X}))


@pytest.mark.parametrize("name", ["weights", "model"])
def test_a_full_folder_is_an_error_and_the_next_run_works(name, monkeypatch):
    model, real_open = doubling(), Path.open

    def full(path, mode="r", *arguments, **options):
        if "w" in mode and path.name.startswith(name):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        with pytest.raises(ox.Error, match=r"No space left.*TMPDIR"):
            ox.run(model, X)
    assert_array_equal(ox.run(model, X)["y"], 2 * X)


def test_values_that_cannot_be_written_stay_in_memory_while_there_is_room(tmp_path):
    large = np.zeros(1_000_000, "f")
    keeper = Keeper(tmp_path / "gone" / "values", memory=large.nbytes)
    assert keeper.keep(large) is large
    with pytest.raises(ox.Error, match="values="):
        keeper.keep(large)


def test_a_package_is_made_again_if_one_of_its_files_was_cleared_away():
    model = doubling()
    for path in leased_package(model, Options()).folder.path.glob("weights*"):
        path.unlink()
    assert_array_equal(ox.run(model, X)["y"], 2 * X)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 8)])
def test_lost_values_are_an_error(damage):
    trace = ox.trace(doubling(), X, memory=0)
    damage(trace.recorded.at(trace.model.value("y"), ()).path)
    with pytest.raises(ox.Error, match="Trace again"):
        trace["y"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows does not fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_files_alone():
    model = doubling()
    held = ox.trace(model, X, memory=0)
    ox.trace(model, np.zeros_like(X), memory=2 * X.nbytes)
    folder = leased_package(model, Options()).folder.path
    files = set(folder.parent.rglob("*"))
    child = os.fork()
    if not child:
        is_right = False
        try:
            del held
            is_right = np.array_equal(ox.trace(model, -X, memory=0)["y"], 0 * X)
            is_right &= leased_package(model, Options()).folder.path.parent != folder.parent
        finally:
            os._exit(not is_right)
    assert os.waitpid(child, 0)[1] == 0
    assert set(folder.parent.rglob("*")) == files
    assert_array_equal(held["y"], 2 * X)
