"""The numbers behind tiles and images."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane
from onnx_explorer.tensors.tensor import Tensor, whole

_MOST_TILES = 256
_LARGEST_TILE = 64
_LARGEST_IMAGE = 512
_SMALLEST_IMAGE = 4


class Tiles(NamedTuple):
    """One page of planes, side by side. `gaps` is True between them."""

    mosaic: Array
    gaps: Array
    positions: list[list[int]]
    across: int
    total: int
    per_page: int
    is_pooled: bool


def has_tiles(shape: tuple[int, ...]) -> bool:
    return sum(size > 1 for size in shape) >= 3 and all(shape)


def tiles(tensor: Tensor, rows: int, columns: int, first: int) -> Steps[Tiles]:
    """Each position on the other axes is one tile, in row-major order, starting at tile `first`."""
    others = [1 if axis in (rows, columns) else size for axis, size in enumerate(tensor.shape)]
    shrinking = max(1, max(tensor.shape[rows], tensor.shape[columns]) / _LARGEST_TILE)
    height, width = (math.ceil(tensor.shape[axis] / shrinking) for axis in (rows, columns))
    total, per_page = math.prod(others), _MOST_TILES if max(height, width) <= 16 else _MOST_TILES // 4
    numbers = range(total)[first : first + per_page]
    across = max(
        1, min(len(numbers), 2 ** round(math.log2(1.5 * len(numbers) * (height + 1) / (width + 1)) / 2))
    )
    across = len(numbers) if len(numbers) <= 3 else across
    mosaic = np.zeros((-(-len(numbers) // across) * (height + 1) - 1, across * (width + 1) - 1))
    gaps, positions = np.ones(mosaic.shape, bool), []
    for place, number in enumerate(numbers):
        positions.append([int(index) for index in np.unravel_index(number, others)])
        plane = Plane(tensor, rows, columns, positions[-1])
        top, left = place // across * (height + 1), place % across * (width + 1)
        area = slice(top, top + height), slice(left, left + width)
        mosaic[area] = yield from pooled(plane, whole(plane.shape), (height, width))
        gaps[area] = False
    is_pooled = (height, width) != (tensor.shape[rows], tensor.shape[columns])
    return Tiles(mosaic, gaps, positions, across, total, per_page, is_pooled)


class ImageAxes(NamedTuple):
    rows: int
    columns: int
    channels: int | None


def image_axes(shape: tuple[int, ...]) -> ImageAxes | None:
    """Height, width and channels, if the last axes look like CHW, HWC or one grey plane."""
    last = len(shape) - 1
    options = [ImageAxes(last - 1, last, last - 2), ImageAxes(last - 2, last - 1, last)] if last >= 2 else []
    for axes in sorted(options, key=lambda each: shape[each.channels or 0] == 4):
        if (
            shape[axes.channels or 0] in (1, 3, 4)
            and min(shape[axes.rows], shape[axes.columns]) >= _SMALLEST_IMAGE
        ):
            return axes if all(shape) else None
    return ImageAxes(0, 1, None) if last == 1 and min(shape) >= _SMALLEST_IMAGE else None


class Image(NamedTuple):
    """`pixels` is RGBA. `note` says how values became brightness, and what was left out."""

    pixels: Array
    note: str


@np.errstate(all="ignore")
def image(tensor: Tensor, axes: ImageAxes, position: Sequence[int]) -> Image:
    step = -(-max(tensor.shape[axes.rows], tensor.shape[axes.columns]) // _LARGEST_IMAGE)
    window = range(0, tensor.shape[axes.rows], step), range(0, tensor.shape[axes.columns], step)
    planes = []
    for channel in range(1 if axes.channels is None else tensor.shape[axes.channels]):
        at = [channel if axis == axes.channels else index for axis, index in enumerate(position)]
        planes.append(as_real(Plane(tensor, axes.rows, axes.columns, at).read(window)).astype(np.float64))
    values = np.stack(planes, axis=-1)
    finite = np.isfinite(values)
    low, high = (float(pick(values[finite])) if finite.any() else 0.0 for pick in (np.min, np.max))
    if tensor.dtype == np.uint8:
        low, high = 0, 255
    elif low >= 0 and 0.5 < high <= 1:
        low, high = 0, 1
    pixels = np.full((*values.shape[:2], 4), 255, np.uint8)
    shades = np.rint((np.where(finite, values, low) / 2 - low / 2) / ((high / 2 - low / 2) or 1) * 255)
    pixels[..., : max(3, len(planes))] = shades
    pixels[~finite.all(axis=-1)] = 255, 0, 255, 255
    notes = [f"{('Grey', '', 'RGB', 'RGBA')[len(planes) - 1]}, from {low:.4g} (dark) to {high:.4g} (bright)."]
    notes += ["Magnitudes."] * (category(tensor.dtype) == "complex")
    notes += [f"Sampled: one pixel in {step} each way."] * (step > 1)
    notes += ["NaN and infinity are magenta."] * (not finite.all())
    return Image(pixels, " ".join(notes))
