"""Shrink a plane of any size to a picture's worth of numbers without losing its outliers."""

import numpy as np

from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array, as_real
from onnx_explorer.tensors.slicing import Plane
from onnx_explorer.tensors.tensor import Window, blocks


def pooled(plane: Plane, window: Window, most: tuple[int, int]) -> Steps[Array]:
    """At most `most` rows and columns of float64. Each holds the most extreme of the cells that it covers.

    A NaN beats everything, then an infinity, then the value farthest from the typical one.
    """
    counts = len(window[0]), len(window[1])
    plane.check_scannable(counts[0] * counts[1])
    sizes = min(counts[0], most[0]), min(counts[1], most[1])
    lows, highs = np.full(sizes, np.inf), np.full(sizes, -np.inf)
    # Blocks follow the order in which the elements are stored.
    order = slice(None, None, -1 if plane.is_transposed else 1)
    done = 0
    for stored in blocks(window[order]):
        part = stored[order]
        low = high = as_real(plane.read(part))
        done += low.size
        target = []
        for axis in (0, 1):
            first, length = part[axis].start - window[axis].start, len(part[axis])
            pixels = range(
                first * sizes[axis] // counts[axis], (first + length - 1) * sizes[axis] // counts[axis] + 1
            )
            target.append(slice(pixels.start, pixels.stop))
            if len(pixels) < length:
                starts = [max(0, -(-pixel * counts[axis] // sizes[axis]) - first) for pixel in pixels]
                low, high = _reduced(np.minimum, low, starts, axis), _reduced(np.maximum, high, starts, axis)
        np.minimum(lows[*target], low, out=lows[*target])
        np.maximum(highs[*target], high, out=highs[*target])
        yield done / (counts[0] * counts[1])
    finite = np.concatenate([ends[np.isfinite(ends)] for ends in (lows, highs)]) / 2
    typical = np.median(finite) if finite.size else 0
    return np.where(np.abs(lows / 2 - typical) > np.abs(highs / 2 - typical), lows, highs)


def _reduced(pick: np.ufunc, block: Array, starts: list[int], axis: int) -> Array:
    if axis == 0 and block.shape[1] > 64:
        # reduceat goes down one column at a time, which is many times slower.
        return np.stack([pick.reduce(rows) for rows in np.split(block, starts[1:])])
    return pick.reduceat(block, starts, axis)
