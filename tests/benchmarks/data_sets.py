"""Comparing on many samples: the time for each beside plain runs, and memory that must not grow."""

import numpy as np
import onnxruntime
import psutil

import onnx_explorer as ox
from tests.benchmarks import measure
from tests.support import hub

FEW, MANY = 20, 200


def samples(count):
    random, feeds = np.random.default_rng(0), hub.feeds("minilm", 128)
    for _ in range(count):
        yield feeds | {"input_ids": random.integers(1000, 20_000, feeds["input_ids"].shape)}


def time_and_growth(plain, quantised):
    """The seconds that the further samples take, and the memory that they add to this process and its workers."""
    a, b = ox.load(plain), ox.load(quantised)
    ox.compare(a, b, data=samples(FEW))
    workers = psutil.Process().children(recursive=True)
    few, many = (
        measure.time_and_memory(lambda count=count: ox.compare(a, b, data=samples(count)), workers)
        for count in (FEW, MANY)
    )
    return many[0] - few[0], max(0, many[1] - few[1])


def rows():
    paths = measure.real("minilm"), measure.real("minilm_quantised")
    ours, growth = measure.in_new_process(time_and_growth, *paths)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    sessions = [onnxruntime.InferenceSession(path, options) for path in paths]
    plain = measure.seconds(
        lambda: [each.run(None, feeds) for feeds in samples(MANY - FEW) for each in sessions]
    )
    yield measure.within(f"Compare MiniLM on {MANY - FEW} more samples", ours, "two sessions", plain, 1.5)
    yield measure.memory(f"Compare MiniLM on {MANY} samples in place of {FEW}", growth, 50)
