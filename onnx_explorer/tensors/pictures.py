"""The numbers behind tiles and images."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onnx_explorer.steps import Steps
from onnx_explorer.tensors.dtypes import Array, DType, as_real, category
from onnx_explorer.tensors.exact import told_apart
from onnx_explorer.tensors.pooling import drawn_type, from_origin, pooled
from onnx_explorer.tensors.slicing import Plane
from onnx_explorer.tensors.tensor import Tensor, divide_up, whole

_MOST_TILES = 256
_LARGEST_TILE = 64
_SMALL_TILE = 16  # A page of larger ones holds a quarter as many.
_LARGEST_IMAGE = 512
_SMALLEST_IMAGE = 4
_COLOUR_NAMES = {1: "Grey", 3: "RGB", 4: "RGBA"}  # by the number of channels
_MAGENTA = (255, 0, 255, 255)


class Tiles(NamedTuple):
    """One page of planes, side by side. `gaps` is True between them."""

    mosaic: Array
    gaps: Array
    positions: list[list[int]]
    across: int
    total: int
    per_page: int
    is_pooled: bool
    areas: list[tuple[slice, slice]]  # of each tile in the mosaic

    def each_to_its_own_scale(self) -> Array:
        """The mosaic with each tile stretched: to 0…1, or if the page has both signs to −1…1 around zero."""
        finite = self.mosaic[np.isfinite(self.mosaic) & ~self.gaps]
        is_signed = bool(finite.size and finite.min() < 0 < finite.max())
        stretched = np.zeros(self.mosaic.shape)
        for area in self.areas:
            stretched[area] = _stretched(self.mosaic[area], is_signed)
        return stretched


def _stretched(tile: Array, around_zero: bool) -> Array:
    halves = (tile if around_zero else from_origin(tile)[1]) / 2  # So that no difference overflows.
    finite = halves[np.isfinite(halves)]
    if not finite.size:
        return halves
    start = 0 if around_zero else finite.min()
    return np.asarray((halves - start) / (np.abs(finite - start).max() or 1))


def has_tiles(shape: tuple[int, ...]) -> bool:
    return sum(size > 1 for size in shape) >= 3 and all(shape)


def tiles(tensor: Tensor, rows: int, columns: int, first: int) -> Steps[Tiles]:
    """Each position on the other axes is one tile, in row-major order, starting at tile `first`."""
    others = list(tensor.shape)
    others[rows] = others[columns] = 1
    total = math.prod(others)
    full_size = tensor.shape[rows], tensor.shape[columns]
    shrinking = max(1, max(full_size) / _LARGEST_TILE)
    height, width = (math.ceil(size / shrinking) for size in full_size)
    per_page = _MOST_TILES
    if max(height, width) > _SMALL_TILE:
        per_page //= 4
    numbers = range(total)[first : first + per_page]
    positions = [list(map(int, np.unravel_index(number, others))) for number in numbers]

    # A gap of one cell follows each tile but the last.
    across = _tiles_across(len(positions), height + 1, width + 1)
    down = divide_up(len(positions), across)
    mosaic = np.zeros((down * (height + 1) - 1, across * (width + 1) - 1), drawn_type(tensor.dtype))
    gaps = np.ones(mosaic.shape, bool)
    areas = []
    for place, position in enumerate(positions):
        plane = Plane(tensor, rows, columns, position)
        top = place // across * (height + 1)
        left = place % across * (width + 1)
        area = slice(top, top + height), slice(left, left + width)
        mosaic[area] = yield from pooled(plane, whole(plane.shape), (height, width))
        gaps[area] = False
        areas.append(area)
    is_pooled = (height, width) != full_size
    return Tiles(mosaic, gaps, positions, across, total, per_page, is_pooled, areas)


def _tiles_across(count: int, height: int, width: int) -> int:
    """The power of two that makes the page about half as wide again as it is high. A few tiles share one row."""
    if count <= 3:
        return count
    exponent = round(math.log2(1.5 * count * height / width) / 2)
    return min(count, 1 << max(0, exponent))


class ImageAxes(NamedTuple):
    rows: int
    columns: int
    channels: int | None

    def channel_count(self, shape: tuple[int, ...]) -> int:
        return 1 if self.channels is None else shape[self.channels]


def image_axes(shape: tuple[int, ...]) -> ImageAxes | None:
    """Height, width and channels, if the last axes look like CHW, HWC or one grey plane."""
    if len(shape) < 2 or 0 in shape:
        return None
    last = len(shape) - 1
    if len(shape) == 2:
        options = [ImageAxes(0, 1, None)]
    else:
        options = [ImageAxes(last - 1, last, last - 2), ImageAxes(last - 2, last - 1, last)]
    # An axis of 4 is the least likely to be the channels, so it is tried last.
    for axes in sorted(options, key=lambda each: each.channel_count(shape) == 4):
        is_large_enough = min(shape[axes.rows], shape[axes.columns]) >= _SMALLEST_IMAGE
        if is_large_enough and axes.channel_count(shape) in _COLOUR_NAMES:
            return axes
    return None


class Image(NamedTuple):
    """`pixels` is RGBA. `note` says how values became brightness, and what was left out."""

    pixels: Array
    note: str


@np.errstate(all="ignore")
def image(tensor: Tensor, axes: ImageAxes, position: Sequence[int]) -> Image:
    """The picture at one position on the other axes."""
    step = divide_up(max(tensor.shape[axes.rows], tensor.shape[axes.columns]), _LARGEST_IMAGE)
    origin, values = from_origin(_sampled(tensor, axes, position, step))
    height, width, channels = values.shape
    is_finite = np.isfinite(values)
    dark, bright = _brightness_range(values[is_finite], tensor.dtype)

    # Everything is halved, so that no difference overflows.
    above_dark = np.where(is_finite, values, dark) / 2 - dark / 2
    span = (bright / 2 - dark / 2) or 1
    pixels = np.full((height, width, 4), 255, np.uint8)
    pixels[..., : max(3, channels)] = np.rint(above_dark / span * 255)
    pixels[~is_finite.all(axis=-1)] = _MAGENTA

    if origin:
        dark, bright = origin + round(dark), origin + round(bright)
    darkest, brightest = told_apart([dark, bright])
    notes = [f"{_COLOUR_NAMES[channels]}, from {darkest} (dark) to {brightest} (bright)."]
    if category(tensor.dtype) == "complex":
        notes.append("Magnitudes.")
    if step > 1:
        notes.append(f"Sampled: one pixel in {step} each way.")
    if not is_finite.all():
        notes.append("NaN and infinity are magenta.")
    return Image(pixels, " ".join(notes))


def _sampled(tensor: Tensor, axes: ImageAxes, position: Sequence[int], step: int) -> Array:
    """Every `step`th row and column, as `drawn_type` with the channels last."""
    window = range(0, tensor.shape[axes.rows], step), range(0, tensor.shape[axes.columns], step)
    planes = []
    for channel in range(axes.channel_count(tensor.shape)):
        at = list(position)
        if axes.channels is not None:
            at[axes.channels] = channel
        plane = Plane(tensor, axes.rows, axes.columns, at)
        planes.append(as_real(plane.read(window)).astype(drawn_type(tensor.dtype)))
    return np.stack(planes, axis=-1)


def _brightness_range(finite: Array, dtype: DType) -> tuple[float, float]:
    """The values to show as black and as white: a usual range of images if it fits, else their own."""
    if dtype == np.uint8:
        return 0, 255
    if not finite.size:
        return 0, 0
    low, high = float(finite.min()), float(finite.max())
    if low >= 0 and 0.5 < high <= 1:
        return 0, 1
    return low, high
