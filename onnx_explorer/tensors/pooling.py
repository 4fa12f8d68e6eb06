"""Shrink a plane of any size to a picture's worth of numbers without losing its outliers."""

from collections.abc import Iterator

import numpy as np

from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array, DType, as_real
from onnx_explorer.tensors.slicing import Plane
from onnx_explorer.tensors.tensor import Window, blocks, divide_up, shape_of


def drawn_type(dtype: DType) -> DType:
    """float64, but for the integers that it cannot tell apart."""
    if dtype.kind in "iu" and dtype.itemsize == 8:
        return dtype
    return np.dtype(np.float64)


def from_origin(values: Array) -> tuple[int, Array]:
    """An origin, and how far above it each value is as float64. It is 0 unless they are integers of one sign."""
    if values.dtype.kind == "f" or not values.size or values.min() < 0 < values.max():
        return 0, values.astype(np.float64, copy=False)
    lowest = values.min()
    return int(lowest), (values.astype(np.uint64) - lowest.astype(np.uint64)).astype(np.float64)


def pooled(plane: Plane, window: Window, most: tuple[int, int]) -> Steps[Array]:
    """At most `most` rows and columns of `drawn_type`. Each holds the most extreme of the cells that it covers.

    A NaN beats everything, then an infinity, then the value farthest from the typical one.
    """
    height, width = shape_of(window)
    plane.check_scannable(height * width)
    pixel_counts = min(height, most[0]), min(width, most[1])
    lows, highs = _unfilled(pixel_counts, drawn_type(plane.dtype))
    done = 0
    for part in _blocks_in_stored_order(plane, window):
        low = high = as_real(plane.read(part))
        done += low.size
        area = []
        for axis in (0, 1):
            pixels, starts = _pixels_over(part[axis], window[axis], pixel_counts[axis])
            area.append(pixels)
            if starts:
                low = _reduced(np.minimum, low, starts, axis)
                high = _reduced(np.maximum, high, starts, axis)
        np.minimum(lows[*area], low, out=lows[*area])
        np.maximum(highs[*area], high, out=highs[*area])
        yield done / (height * width)
    return _farther_from_typical(lows, highs)


def _unfilled(shape: tuple[int, int], dtype: DType) -> tuple[Array, Array]:
    """Lows and highs that any value replaces."""
    if dtype.kind == "f":
        return np.full(shape, np.inf), np.full(shape, -np.inf)
    limits = np.iinfo(dtype)
    return np.full(shape, limits.max, dtype), np.full(shape, limits.min, dtype)


def _blocks_in_stored_order(plane: Plane, window: Window) -> Iterator[Window]:
    if plane.is_transposed:
        return (block[::-1] for block in blocks(window[::-1]))
    return blocks(window)


def _pixels_over(part: range, cells: range, pixel_count: int) -> tuple[slice, list[int] | None]:
    """The pixels that cover a part of an axis, and where in the part each starts; None if each has one cell."""
    first = part.start - cells.start
    last = first + len(part) - 1
    pixels = range(first * pixel_count // len(cells), last * pixel_count // len(cells) + 1)
    starts = None
    if len(pixels) < len(part):
        starts = [max(0, divide_up(pixel * len(cells), pixel_count) - first) for pixel in pixels]
    return slice(pixels.start, pixels.stop), starts


def _farther_from_typical(lows: Array, highs: Array) -> Array:
    # Everything is halved, so that no difference overflows.
    halves = from_origin(np.stack([lows, highs]))[1] / 2
    finite = halves[np.isfinite(halves)]
    below, above = np.abs(halves - (np.median(finite) if finite.size else 0))
    return np.where(below > above, lows, highs)


def _reduced(pick: np.ufunc, block: Array, starts: list[int], axis: int) -> Array:
    if axis == 0 and block.shape[1] > 64:
        # reduceat goes down one column at a time, which is many times slower.
        return np.stack([pick.reduce(rows) for rows in np.split(block, starts[1:])])
    return pick.reduceat(block, starts, axis)
