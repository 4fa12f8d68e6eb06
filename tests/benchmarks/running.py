"""Repeated runs and traces, against a session that is kept by hand."""

import statistics
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import psutil

import onnx_explorer as ox
from tests.benchmarks import measure
from tests.support import hub

RESNET = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"


def in_turns(*works, turns=7, calls=10):
    """Each one's median time in a loop. A turn's first call is left out: it shares the cores with the last turn."""
    times = [[] for _ in works]
    for _ in range(turns):
        for work, found in zip(works, times, strict=True):
            work()
            found.extend(measure.seconds(work) for _ in range(calls))
    return map(statistics.median, times)


def repeated(path, feeds, *calls):
    """The time of a kept session's run, then of each call."""
    session, model = onnxruntime.InferenceSession(path), ox.load(path)
    works = (lambda call=call: call(model, feeds) for call in calls)
    return in_turns(lambda: session.run(None, feeds), *works)


def workers_memory():
    """After one model of 100 MB, and after twenty that are all still loaded."""
    models, sizes = [], []
    for number in range(20):
        b = ox.Builder()
        x = b.input("x", "float32", [1, 2500])
        for _ in range(4):
            x = b.op.MatMul(x, np.full((2500, 2500), number, np.float32))
        b.output(x, "y")
        models.append(ox.save(b.build(), measure.scratch(f"hundred_{number}.onnx")))
        ox.run(models[-1])
        sizes.append(sum(child.memory_info().rss for child in psutil.Process().children()))
    return sizes[0], sizes[-1]


def rows():
    onnxruntime.set_default_logger_severity(3)  # It warns of an unused weight in the ResNet.
    kept = "a kept session"
    theirs, run, trace = repeated(measure.real("minilm"), hub.feeds("minilm", 128), ox.run, ox.trace)
    yield measure.within("Run MiniLM again, on 128 tokens", run, kept, theirs, 1.25)
    yield measure.within("Trace it again", trace, f"{kept}'s run", theirs, 3)

    picture = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
    theirs, run = repeated(RESNET, {ox.load(RESNET).inputs[0].name: picture}, ox.run)
    yield measure.within("Run ResNet-50 again", run, kept, theirs, 1.25)

    one, twenty = measure.in_new_process(workers_memory)
    yield measure.Row(
        "The worker's memory after running 20 models of 100 MB",
        f"{twenty / 1e6:.0f} MB",
        f"after one {one / 1e6:.0f} MB",
        f"{twenty / one:.1f}× the memory",
        "≤ 4×",
        twenty <= 4 * one,
    )
