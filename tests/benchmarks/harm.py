"""Harm, in runs of the float model over the same samples."""

import numpy as np

import onnx_explorer as ox
from tests.benchmarks import measure
from tests.support import hub


def against_float_runs(name, reference, model, data):
    reference = ox.load(reference)
    comparison = ox.compare(reference, model, data=data)
    ox.run(reference, data[0])
    (once,) = measure.medians(lambda: [ox.run(reference, each) for each in data])
    found = []
    elapsed = measure.seconds(lambda: found.extend(comparison.harm()))
    # Trying each part in a whole run of its own would take one run for each, and a new session.
    return measure.within(f"Harm of {len(found)} parts of {name}", elapsed, "one float run", once, len(found))


def rows():
    data = [hub.feeds("minilm", 64 + 2 * number) for number in range(16)]
    yield against_float_runs("MiniLM", measure.real("minilm"), measure.real("minilm_quantised"), data)
    zoo = measure.zoo()
    if "resnet50_qdq" in zoo:
        photos = np.load(zoo["resnet50"].with_name("photos.npy"))[:8]
        data = [{"pixel_values": each[None]} for each in photos]
        yield against_float_runs("ResNet-50", zoo["resnet50"], zoo["resnet50_qdq"], data)
