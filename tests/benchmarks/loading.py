"""Importing and loading."""

import subprocess
import sys

import onnx

import onnx_explorer as ox
from tests.benchmarks import measure


def open_in_explorer(path):
    explore = ox.explore
    return measure.time_and_memory(lambda: explore(path))[1]


def rows():
    imports = [
        lambda name=name: subprocess.check_call([sys.executable, "-c", f"import {name}"])
        for name in ("onnx_explorer", "onnx")
    ]
    ours, theirs = measure.medians(*imports, repeats=9)
    yield measure.within("`import onnx_explorer`, whole process", ours, "`import onnx`", theirs, 1.5)

    kokoro = measure.real("kokoro")
    ours, theirs = measure.medians(lambda: ox.load(kokoro), lambda: onnx.load(kokoro))
    yield measure.faster("Load Kokoro (326 MB)", ours, "`onnx.load`", theirs, 10)

    added = measure.in_new_process(open_in_explorer, measure.large_model(23, 4096, external=False))
    yield measure.memory("Open a 1.5 GB file with embedded weights", added, 100)
