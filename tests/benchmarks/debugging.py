"""Tracing against a capture by hand, and comparing against Polygraphy."""

import _thread
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

import onnx_explorer as ox
from onnx_explorer.wording import duration
from tests.benchmarks import library, measure
from tests.support import hub, models, oracles


def trace_large(path):
    trace, feeds = ox.trace, np.ones((1024, 4096), np.float32)

    def work():
        found = trace(path, feeds)
        assert len(found) == 91
        return found["x45"]

    return measure.time_and_memory(work)


def interrupt_delay():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    threading.Timer(1, _thread.interrupt_main).start()
    start = time.perf_counter()
    try:
        ox.run(models.endless_loop(), 1.0)
    except KeyboardInterrupt:
        return time.perf_counter() - start - 1


def compare_with_polygraphy(plain, quantised):
    """Both compare every value that the two models share, on inputs of 1 × 128 tokens."""
    polygraphy = shutil.which("polygraphy", path=Path(sys.executable).parent)
    shapes = [
        "--input-shapes",
        *(f"{name}:[1,128]" for name in ("input_ids", "attention_mask", "token_type_ids")),
    ]
    common = ["--onnxrt", "--onnx-outputs", "mark", "all", *shapes]
    inputs, outputs = measure.scratch("inputs.json"), measure.scratch("outputs.json")

    def theirs():
        subprocess.run(
            [polygraphy, "run", plain, *common, "--save-inputs", inputs, "--save-outputs", outputs],
            check=True,
            capture_output=True,
        )
        done = subprocess.run(
            [polygraphy, "run", quantised, *common, "--load-inputs", inputs, "--load-outputs", outputs],
            check=False,
            capture_output=True,
        )
        assert b"Accuracy Summary" in done.stdout, done.stdout[-2000:]

    code = (
        "import sys, onnx_explorer as ox; print(ox.compare(*sys.argv[1:], shapes={'sequence_length': 128}))"
    )
    return measure.medians(
        lambda: subprocess.run(
            [sys.executable, "-c", code, plain, quantised], check=True, capture_output=True
        ),
        theirs,
        repeats=3,
    )


def rows():
    plain, feeds = measure.real("minilm"), hub.feeds("minilm", 128)
    ox.trace(plain, feeds)
    ours, theirs = measure.medians(lambda: ox.trace(plain, feeds), lambda: oracles.capture(plain, feeds))
    yield measure.within("Trace MiniLM on 128 tokens, warm worker", ours, "capture by hand", theirs, 1)

    ours, theirs = compare_with_polygraphy(plain, measure.real("minilm_quantised"))
    yield measure.faster(
        "Compare MiniLM with its quantised form, whole process", ours, "Polygraphy", theirs, 5
    )

    delay = interrupt_delay()
    yield measure.Row("Ctrl-C in an endless Loop", duration(delay), "", "", "< 1 s", delay < 1)

    elapsed, added = measure.in_new_process(trace_large, library.large_model())
    yield measure.memory("Trace a 3 GB model, with 1.5 GB of values", added, 500)._replace(
        result=f"in {duration(elapsed)}"
    )
