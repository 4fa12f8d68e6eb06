"""Editing: many replacements in one call, and the memory that edits of a large model take."""

import numpy as np
import psutil

import onnx_explorer as ox
from tests.benchmarks import measure


def layer_norm(b, x):
    """Kokoro's spelt-out norms have no scale, and run along time."""
    if len(b.match.nodes) == 1:
        return None
    settings = b.settings
    ones = b.op.Expand(np.float32([1]), b.op.Shape(x, start=settings["axis"]))
    return b.op.LayerNormalization(x, ones, epsilon=settings["epsilon"], axis=settings["axis"])


def edit_and_save(path):
    ox.edit.replace(ox.sample("digits"), "Relu", lambda b, x: abs(x))  # so that the worker has started

    def work():
        model = ox.edit.replace(path, "Tanh", lambda b, x: b.op.Gelu(x))
        model = ox.edit.replace(model, "MatMul", lambda b, x, w: b.op.Gemm(x, w))
        model = ox.edit.insert(model, "x0", lambda b, x: b.op.Clip(x, -1, 1))
        return ox.save(model, measure.scratch("edited.onnx"))

    return measure.time_and_memory(work, psutil.Process().children(recursive=True))[1]


def rows():
    kokoro = ox.load(measure.real("kokoro"))
    replaced = ox.edit.replace(kokoro, "LayerNorm", layer_norm)
    count = len(replaced.find("LayerNormalization")) - len(kokoro.find("LayerNormalization"))
    # A twin has worked nothing out yet.
    ours, theirs = measure.medians(
        lambda: ox.edit.replace(kokoro.twin(), "LayerNorm", layer_norm),
        lambda: ox.infer_shapes(kokoro.twin()),
    )
    yield measure.within(
        f"Replace Kokoro's {count} spelt-out LayerNorms", ours, "`ox.infer_shapes`", theirs, 3
    )

    added = measure.in_new_process(edit_and_save, measure.large_model(45, 4096, external=True))
    yield measure.memory("Edit a 3 GB model three times, and save it", added, 200)
