"""The tensor view on a 1 GB weight, and the OrtValue bridge."""

import time

import numpy as np

import onnx_explorer as ox
from onnx_explorer.steps import finish
from onnx_explorer.tensors.statistics import statistics
from tests.benchmarks import measure
from tests.benchmarks.measure import Row, duration
from tests.support import chromium
from tests.support.harness import Harness


def our_statistics(path):
    tensor = ox.load(path).value("w0").tensor()
    return measure.time_and_memory(lambda: finish(statistics(tensor)))


def numpy_statistics(array):
    counts = np.isnan(array).sum(), np.isinf(array).sum(), np.count_nonzero(array == 0)
    return counts, array.argmin(), array.argmax(), array.mean(), array.std(), np.histogram(array, 64)


def in_the_browser(weight):
    with chromium.launch() as browser, chromium.watched_page(browser) as page:
        start = time.perf_counter()
        view = Harness(page, ox.explore(weight), settle=False)
        view.root.locator("td").first.wait_for()
        first = time.perf_counter() - start
        view.root.locator(".histogram").wait_for(timeout=120_000)
        done = time.perf_counter() - start
        view.press("Heatmap").press("Image")
        return first, done, max(view.sent)


def rows():
    path = measure.large_model(1, 16_384, external=False)
    weight = ox.load(path).value("w0")
    first, done, largest = in_the_browser(weight)
    yield Row(
        "1 GB weight: first values on screen",
        duration(first),
        f"its statistics {duration(done)}",
        "",
        "sooner",
        first < done / 2,
    )
    yield Row("1 GB weight: largest message", f"{largest / 1e6:.2f} MB", "", "", "≤ 2 MB", largest <= 2e6)

    array = weight.numpy()
    ours, added = measure.in_new_process(our_statistics, path)
    yield measure.within(
        "1 GB weight: statistics",
        ours,
        "NumPy on the loaded array",
        measure.seconds(lambda: numpy_statistics(array)),
        1.5,
    )
    yield measure.memory("1 GB weight: statistics, memory", added, 200)

    trips = [lambda each=each: ox.to_numpy(ox.to_ort_value(each)) for each in (array, array[0, :256])]
    large, small = measure.medians(*trips, repeats=501)
    yield measure.within("1 GB to `OrtValue` and back", large, "1 kB", small, 1.2)
