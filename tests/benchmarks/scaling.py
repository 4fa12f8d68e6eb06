"""How time and memory grow from 10,000 to 100,000 nodes. Each figure is from a process of its own."""

import numpy as np
import psutil

import onnx_explorer as ox
from onnx_explorer.wording import duration
from tests.benchmarks import measure
from tests.benchmarks.drawing import stack_file

_REPEATS = 5
WORK = {
    "load": lambda path: (model := ox.load(path), model.nodes),
    "picture": ox.explore,
    "check": ox.check,
    "diff": ox.diff,
}


def one(name, *paths):
    """With the worker's memory too, after a small model has warmed both processes."""
    WORK[name](*[ox.sample("transformer")] * len(paths))
    return measure.time_and_memory(lambda: WORK[name](*paths), psutil.Process().children())


def rows():
    for name in WORK:
        files = [
            [stack_file(nodes, flat) for flat in (True, False)[: 1 + (name == "diff")]]
            for nodes in (10_000, 100_000)
        ]
        # The sizes take turns, so that a change in the machine's load hits both alike.
        runs = [[measure.in_new_process(one, name, *paths) for paths in files] for _ in range(_REPEATS)]
        (small_time, small_memory), (time, memory) = np.median(runs, axis=0)
        ratios = time / small_time, memory / small_memory
        ours, before = (
            f"{duration(t)}, +{m / 1e6:.0f} MB" for t, m in ((time, memory), (small_time, small_memory))
        )
        yield measure.Row(
            f"100,000 nodes: {name}",
            ours,
            f"10,000: {before}",
            "{:.1f}× the time, {:.1f}× the memory".format(*ratios),
            "≤ 13×",
            max(ratios) <= 13,
        )
