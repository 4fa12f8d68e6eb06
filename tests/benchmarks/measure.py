"""What the benchmarks share: timing, fresh processes, large inputs, and a row of the table."""

import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import psutil
from onnx import TensorProto, helper

from onnx_explorer.wording import duration
from tests.support import hub, models


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    result: str
    target: str
    is_met: bool


def faster(work, ours, peer, theirs, times):
    against = f"{peer} {duration(theirs)}"
    return Row(
        work, duration(ours), against, f"{theirs / ours:.1f}× as fast", f"≥ {times}×", theirs / ours >= times
    )


def within(work, ours, peer, theirs, times):
    against = f"{peer} {duration(theirs)}"
    return Row(
        work, duration(ours), against, f"{ours / theirs:.2f}× the time", f"≤ {times}×", ours / theirs <= times
    )


def memory(work, added, most_megabytes):
    return Row(work, f"+{added / 1e6:.0f} MB", "", "", f"< {most_megabytes} MB", added < most_megabytes * 1e6)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works, repeats=5):
    """Each one's median time. They take turns, so that a change in the machine's load hits all alike."""
    return [
        statistics.median(times)
        for times in zip(*([seconds(w) for w in works] for _ in range(repeats)), strict=True)
    ]


def time_and_memory(work, others=()):
    """Seconds, and the most that the resident memory of this process and the `others` grew, sampled every 5 ms."""
    processes, done = [psutil.Process(), *others], threading.Event()

    def size():
        return sum(process.memory_info().rss for process in processes)

    sizes = [size()]

    def sample():
        while not done.wait(0.005):
            sizes.append(size())

    (sampler := threading.Thread(target=sample)).start()
    start = time.perf_counter()
    try:
        kept = work()
        elapsed = time.perf_counter() - start
        sizes.append(size())
    finally:
        done.set()
        sampler.join()
    del kept
    return elapsed, max(sizes) - sizes[0]


def in_new_process(function, *arguments):
    """Memory that an earlier benchmark freed would hide what this one needs."""
    code = f"import json, sys, {function.__module__} as m; print(json.dumps(m.{function.__name__}(*sys.argv[1:])))"
    printed = subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True)
    return json.loads(printed.splitlines()[-1])


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="onnx-explorer-benchmarks-")


def scratch(name):
    return Path(_scratch().name, name)


@functools.cache
def real(name):
    """A plain copy, since Netron and onnx refuse the hub cache's links."""
    return Path(shutil.copy(hub.download(name), scratch(f"{name}.onnx")))


@functools.cache
def large_model(layers, side, external):
    """A chain of MatMul and Tanh with float32 weights of side × side."""
    path, random = scratch(f"large_{layers}_{side}_{external}.onnx"), np.random.default_rng(0)
    nodes, weights = [], []
    with path.with_suffix(".bin").open("wb") as data:
        for i in range(layers):
            raw = (random.standard_normal((side, side), np.float32) / np.float32(side**0.5)).tobytes()
            weights.append(TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[side, side]))
            if external:
                weights[-1].data_location = TensorProto.EXTERNAL
                for key, value in {
                    "location": Path(data.name).name,
                    "offset": data.tell(),
                    "length": len(raw),
                }.items():
                    weights[-1].external_data.add(key=key, value=str(value))
                data.write(raw)
            else:
                weights[-1].raw_data = raw
            nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"t{i}"], f"matmul{i}"))
            nodes.append(helper.make_node("Tanh", [f"t{i}"], [f"x{i + 1}"], f"tanh{i}"))
    ends = [models.value("x0", ["n", side])], [models.value(f"x{layers}", ["n", side])]
    onnx.save(models.assemble(nodes, *ends, weights), path)
    return path


def zoo():
    """The models that `zoo.py` has exported into the folder `ONNX_EXPLORER_ZOO`, by name."""
    if "ONNX_EXPLORER_ZOO" not in os.environ:
        print("ONNX_EXPLORER_ZOO is not set, so the zoo's models are left out.", file=sys.stderr)
        return {}
    folder = Path(os.environ["ONNX_EXPLORER_ZOO"])
    found = {path.stem: path for path in folder.glob("*.onnx")}
    found |= {path.parent.name: path for path in folder.glob("*/model.onnx")}
    if not found:
        sys.exit(f"There is no model in {folder}. Export them with tests/benchmarks/zoo.py.")
    return dict(sorted(found.items()))
