"""Damaged files end in a model or an `ox.Error`. They are read in a child process with capped memory and time."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "kind", ["onnx", "ort", "pb", "npy", "npz", "onnxtxt", "textproto", "json", "declared", "nested"]
)
@pytest.mark.slow
def test_a_damaged_file_gives_a_model_or_an_error(kind, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.mutate", kind, tmp_path],
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    opened, refused = map(int, done.stdout.split())
    assert opened > 0
    assert refused > 0
