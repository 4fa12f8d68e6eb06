"""What the browser's tensor view asks for, as JSON. Every number that it shows is sent as text."""

import math
from typing import Any, TypeAlias

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.render.tensor_view.colour_scales import painted, png_address
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.steps import Steps
from onnx_explorer.tensors import pictures
from onnx_explorer.tensors.dtypes import Array, category
from onnx_explorer.tensors.exact import exact, exact_list
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane, default_axes, parse_slice, sliced
from onnx_explorer.tensors.statistics import Statistics, statistics
from onnx_explorer.tensors.tensor import Tensor, Window
from onnx_explorer.wording import shorten

Json: TypeAlias = dict[str, Any]

# With these, no message is over 2 MB.
_MOST_CELLS = 100, 40
_MOST_PIXELS = 512
_LONGEST_CELL = 60
_LONGEST_ELEMENT = 50_000
_MOST_INDEX = 2**53  # JavaScript counts no higher


def rounded(number: float) -> str:
    return f"{number:.4g}"


def figures(found: Statistics, tensor: Tensor) -> list[tuple[str, str]]:
    """Labelled statistics. The range is exact; the mean and deviation have six digits."""
    kind = category(tensor.dtype)
    if kind == "string" or not found.count:
        return []
    rows = []
    if found.mean is not None:
        for label, place in (("min", "minimum"), ("max", "maximum")):
            index = np.unravel_index(found.places[place], tensor.shape)
            element = tensor.read(tuple(range(i, i + 1) for i in index)).flat[0]
            rows.append((label, exact(abs(element) if kind == "complex" else element)))
        rows += [("mean", f"{found.mean:.6g}"), ("std", f"{found.deviation:.6g}")]
    rows.append(("zeros", f"{found.zeros:,}"))
    if kind in ("float", "complex"):
        signs = (("+inf", found.positive_infinities), ("−inf", found.negative_infinities))
        rows.append(("NaN", f"{found.nans:,}"))
        rows += [(label, f"{count:,}") for label, count in signs if count] or [("inf", "0")]
    return rows


def caveat(found: Statistics, tensor: Tensor) -> str:
    words = ["Of magnitudes."] * (category(tensor.dtype) == "complex")
    words += ["NaN and infinity are left out of the range, mean and histogram."] * (
        found.finite < found.count
    )
    return " ".join(words)


def _picture(values: Array, gaps: Array | None = None, clip: bool = False) -> Json:
    scale = painted(values, gaps, clip)
    return {
        "image": png_address(scale.pixels),
        "stops": scale.stops,
        "low": "≤ " * clip + rounded(scale.low),
        "high": "≥ " * clip + rounded(scale.high),
        "special": scale.special,
    }


class TensorData:
    """One reading of a tensor, through a slice. Positions are counted within the slice."""

    def __init__(self, source: TensorSource, reading: int = 0, typed_slice: str = "") -> None:
        self._source, self._reading = source, source.readings[reading]
        self._window = parse_slice(typed_slice, self._reading.tensor.shape)
        self._tensor = sliced(self._reading.tensor, self._window)
        if max(self._reading.tensor.shape, default=0) > _MOST_INDEX:
            raise Error(f"An axis of {self._tensor.name!r} is longer than 2^53, which cannot be shown.")

    def describe(self) -> Json:
        tensor, numeric = self._tensor, category(self._tensor.dtype) != "string"
        image = pictures.image_axes(tensor.shape) if numeric else None
        modes = {
            "Values": tensor.size > 0,
            "Heatmap": numeric and tensor.size > 1,
            "Tiles": numeric and pictures.has_tiles(tensor.shape),
            "Image": image is not None,
        }
        return {
            "summary": self._reading.summary,
            "note": self._reading.note,
            "readings": [each.label for each in self._source.readings],
            "axes": [{"start": axis.start, "step": axis.step, "length": len(axis)} for axis in self._window],
            "shown": default_axes(tensor.shape),
            "imageAxes": image,
            "modes": [mode for mode, fits in modes.items() if fits],
            "isSliced": tensor is not self._reading.tensor,
            "hasStatistics": numeric and tensor.size > 1,
        }

    def statistics(self) -> Steps[Json]:
        tensor = self._tensor
        found = yield from statistics(tensor)
        # Enough digits to tell neighbouring edges apart.
        edges = found.edges or [0.0, 0.0]
        step, size = edges[1] - edges[0], max(abs(edges[0]), abs(edges[-1]))
        digits = min(17, max(4, 2 + math.ceil(math.log10(size / step)))) if 0 < step < math.inf else 6
        return {
            "figures": figures(found, tensor),
            "caveat": caveat(found, tensor),
            "histogram": found.histogram,
            "edges": [f"{edge:.{digits}g}" for edge in found.edges],
            "places": {
                name: list(map(int, np.unravel_index(at, tensor.shape))) for name, at in found.places.items()
            },
        }

    def _cut(self, shown: list[int | None], position: list[int], area: list[int]) -> tuple[Plane, Window]:
        plane = Plane(self._tensor, shown[0], shown[1], position)
        top, left, height, width = area
        return plane, (range(plane.shape[0])[top : top + height], range(plane.shape[1])[left : left + width])

    def cells(self, shown: list[int | None], position: list[int], area: list[int]) -> list[list[str]]:
        """`area` is top, left, height and width. A long string is whole only when asked for alone."""
        plane, (rows, columns) = self._cut(shown, position, area)
        block = plane.read((rows[: _MOST_CELLS[0]], columns[: _MOST_CELLS[1]]))
        longest = _LONGEST_ELEMENT if block.size == 1 else _LONGEST_CELL
        return [[shorten(words, longest) for words in exact_list(row)] for row in block]

    def heatmap(
        self,
        shown: list[int | None],
        position: list[int],
        area: list[int],
        pixels: list[int],
        clip: bool = False,
    ) -> Steps[Json]:
        plane, window = self._cut(shown, position, area)
        values = yield from pooled(
            plane, window, (min(pixels[0], _MOST_PIXELS), min(pixels[1], _MOST_PIXELS))
        )
        return _picture(values, clip=clip) | {"isPooled": values.shape != tuple(map(len, window))}

    def tiles(self, shown: list[int], first: int) -> Steps[Json]:
        page = yield from pictures.tiles(self._tensor, shown[0], shown[1], first)
        layout = {"across": page.across, "total": page.total, "perPage": page.per_page}
        return (
            _picture(page.mosaic, page.gaps)
            | layout
            | {"positions": page.positions, "isPooled": page.is_pooled}
        )

    def image(self, position: list[int]) -> Json:
        axes = pictures.image_axes(self._tensor.shape)
        assert axes
        drawn = pictures.image(self._tensor, axes, position)
        return {"image": png_address(drawn.pixels), "note": drawn.note}
