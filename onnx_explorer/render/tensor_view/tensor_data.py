"""What the browser's tensor view asks for, as JSON. Every number that it shows is sent as text."""

import math

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.render.json_data import JsonObject
from onnx_explorer.render.tensor_view.axis_labels import AxisNames, guess_note
from onnx_explorer.render.tensor_view.colour_scales import painted, png_address
from onnx_explorer.render.tensor_view.statistics_text import caveat, figures
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.steps import Steps
from onnx_explorer.tensors import pictures
from onnx_explorer.tensors.dtypes import Array, category
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane, default_axes, parse_slice, sliced
from onnx_explorer.tensors.statistics import statistics
from onnx_explorer.tensors.tensor import Window
from onnx_explorer.wording import shorten

# With these, no message is over 2 MB, unless the user's labels are.
_MOST_ROWS, _MOST_COLUMNS = 100, 40
_MOST_PIXELS = 512
_LONGEST_CELL = 60
_LONGEST_ELEMENT = 50_000
_MOST_INDEX = 2**53  # JavaScript counts no higher


class TensorData:
    """One reading of a tensor, through a slice. Positions are counted within the slice.

    `shown` is the axes of the rows and of the columns, and `position` says where on the others to look.
    An `area` of that plane is its top, left, height and width.
    """

    def __init__(self, source: TensorSource, reading: int = 0, typed_slice: str = "") -> None:
        self._source = source
        self._reading = source.readings[reading]
        self._window = parse_slice(typed_slice, self._reading.tensor.shape)
        self._tensor = sliced(self._reading.tensor, self._window)
        if max(self._reading.tensor.shape, default=0) > _MOST_INDEX:
            raise Error(f"An axis of {self._tensor.name!r} is longer than 2^53, which cannot be shown.")

    def describe(self) -> JsonObject:
        """`TensorFacts` in frontend/types.js."""
        tensor = self._tensor
        is_numeric = category(tensor.dtype) != "string"
        image_axes = pictures.image_axes(tensor.shape) if is_numeric else None
        modes = {
            "Values": tensor.size > 0,
            "Heatmap": is_numeric and tensor.size > 1,
            "Tiles": is_numeric and pictures.has_tiles(tensor.shape),
            "Image": image_axes is not None,
        }
        labels = self._source.labels_of(self._reading)
        return {
            "summary": self._reading.summary,
            "note": f"{self._reading.note} {guess_note(labels)}".strip(),
            "readings": [each.label for each in self._source.readings],
            "axes": [_axis(indices, labels.get(axis)) for axis, indices in enumerate(self._window)],
            "shown": default_axes(tensor.shape),
            "imageAxes": image_axes,
            "modes": [mode for mode, fits in modes.items() if fits],
            "isSliced": tensor is not self._reading.tensor,
            "hasStatistics": is_numeric and tensor.size > 1,
        }

    def statistics(self) -> Steps[JsonObject]:
        tensor = self._tensor
        found = yield from statistics(tensor)
        places = {name: np.unravel_index(at, tensor.shape) for name, at in found.places.items()}
        return {
            "figures": figures(found, tensor),
            "caveat": caveat(found, tensor),
            "histogram": found.histogram,
            "edges": _edge_labels(found.edges),
            "places": {name: list(map(int, index)) for name, index in places.items()},
        }

    def cells(self, shown: list[int | None], position: list[int], area: list[int]) -> list[list[str]]:
        """Exact values. A long string is whole only when it is asked for alone."""
        plane, (rows, columns) = self._cut(shown, position, area)
        block = plane.read((rows[:_MOST_ROWS], columns[:_MOST_COLUMNS]))
        longest = _LONGEST_ELEMENT if block.size == 1 else _LONGEST_CELL
        return [[shorten(words, longest) for words in exact_list(row)] for row in block]

    def heatmap(
        self,
        shown: list[int | None],
        position: list[int],
        area: list[int],
        pixels: list[int],
        clip: bool = False,
    ) -> Steps[JsonObject]:
        plane, window = self._cut(shown, position, area)
        height, width = (min(count, _MOST_PIXELS) for count in pixels)
        values = yield from pooled(plane, window, (height, width))
        return {**_picture(values, clip=clip), "isPooled": values.shape != tuple(map(len, window))}

    def tiles(self, shown: list[int], first: int, one_scale: bool = False) -> Steps[JsonObject]:
        rows, columns = shown
        tiles = yield from pictures.tiles(self._tensor, rows, columns, first)
        if one_scale:
            picture = _picture(tiles.mosaic, tiles.gaps)
        else:
            picture = _picture_of_own_scales(tiles)
        return {
            **picture,
            "across": tiles.across,
            "total": tiles.total,
            "perPage": tiles.per_page,
            "positions": tiles.positions,
            "isPooled": tiles.is_pooled,
        }

    def image(self, position: list[int]) -> JsonObject:
        axes = pictures.image_axes(self._tensor.shape)
        assert axes, "The view offers an image only where `describe` found its axes."
        drawn = pictures.image(self._tensor, axes, position)
        return {"image": png_address(drawn.pixels), "note": drawn.note}

    def _cut(self, shown: list[int | None], position: list[int], area: list[int]) -> tuple[Plane, Window]:
        plane = Plane(self._tensor, shown[0], shown[1], position)
        top, left, height, width = area
        rows = range(plane.shape[0])[top : top + height]
        columns = range(plane.shape[1])[left : left + width]
        return plane, (rows, columns)


def _axis(indices: range, labels: AxisNames | None) -> JsonObject:
    """`Axis` in frontend/types.js."""
    axis: JsonObject = {"start": indices.start, "step": indices.step, "length": len(indices)}
    if labels is None:
        return axis
    return {**axis, "title": labels.key, "names": [labels.names[index] for index in indices]}


def _edge_labels(edges: list[float]) -> list[str]:
    digits = _digits_to_tell_apart(edges)
    return [str(edge) if isinstance(edge, int) else f"{edge:.{digits}g}" for edge in edges]


def _digits_to_tell_apart(edges: list[float]) -> int:
    """The significant digits with which neighbouring edges of a histogram read differently."""
    if not edges or not 0 < edges[1] - edges[0] < math.inf:
        return 6
    step = edges[1] - edges[0]
    largest = max(abs(edges[0]), abs(edges[-1]))
    return min(17, max(4, 2 + math.ceil(math.log10(largest / step))))


def _picture(values: Array, gaps: Array | None = None, clip: bool = False) -> JsonObject:
    """An image, and the `Legend` of frontend/types.js."""
    painting = painted(values, gaps, clip)
    low, high = painting.labels()
    if clip:
        low, high = f"≤ {low}", f"≥ {high}"
    return {
        "image": png_address(painting.pixels),
        "stops": painting.stops,
        "low": low,
        "high": high,
        "special": painting.special,
    }


def _picture_of_own_scales(tiles: pictures.Tiles) -> JsonObject:
    """On one scale, a few strong kernels would leave all the others pale."""
    stretched = tiles.each_to_its_own_scale()
    finite = stretched[np.isfinite(stretched)]
    if not finite.any():  # Every tile is flat, so only one scale can tell them apart.
        return _picture(tiles.mosaic, tiles.gaps)
    low, high = ("−largest", "+largest") if finite.min() < 0 else ("lowest", "highest")
    return {**_picture(stretched, tiles.gaps), "low": low, "high": f"{high} of each tile"}
