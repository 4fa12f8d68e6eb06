"""A tensor as static HTML: statistics, a histogram, a heatmap and its first values."""

import numpy as np
from markupsafe import Markup

from onnx_explorer.render.markup import facts, join, table, tag
from onnx_explorer.render.tensor_view.colour_scales import painted, png_address
from onnx_explorer.render.tensor_view.tensor_data import caveat, figures, rounded
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.steps import finish
from onnx_explorer.tensors.dtypes import Array, category
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane, default_axes
from onnx_explorer.tensors.statistics import Statistics, statistics
from onnx_explorer.tensors.tensor import Tensor, whole
from onnx_explorer.wording import shorten

_ROWS, _COLUMNS = 8, 6
_WORTH_SUMMARISING = 17
_CHART_HEIGHT, _CHART_WIDTH = 96, 192


def tensor_card(source: TensorSource, most: int) -> Markup:
    """With more than `most` elements it has no statistics, which would keep its cell waiting."""
    reading = source.readings[0]
    tensor = reading.tensor
    parts = [tag("div", reading.summary), tag("div.muted", reading.note) if reading.note else None]
    if tensor.size > most:
        parts.append(tag("div.muted", "Too large for statistics on a card. Open it with ox.explore."))
    elif tensor.size >= _WORTH_SUMMARISING and category(tensor.dtype) != "string":
        found = finish(statistics(tensor))
        parts.append(tag("div.columns", facts(figures(found, tensor)), _histogram(found), _heatmap(tensor)))
        parts.append(tag("div.muted", caveat(found, tensor)))
    return join([*parts, _first_values(tensor) if tensor.size else None])


def _first_plane(tensor: Tensor) -> tuple[Plane, str]:
    shown = default_axes(tensor.shape)
    terms = [":" if axis in shown else "0" for axis in range(len(tensor.shape))]
    return Plane(tensor, *shown, [0] * len(terms)), f"[{', '.join(terms)}]" if "0" in terms else ""


def _figure(pixels: Array, width: int, caption: str) -> Markup:
    image = tag(
        "img.pixels", src=png_address(pixels), style=f"width:{width}px;height:{_CHART_HEIGHT}px", alt=caption
    )
    return tag("div.figure", image, tag("div.muted", caption))


def _histogram(found: Statistics) -> Markup | None:
    if len(found.histogram) < 2:
        return None
    heights = np.ceil(np.array(found.histogram) / max(found.histogram) * _CHART_HEIGHT)
    filled = np.arange(_CHART_HEIGHT, 0, -1)[:, None] <= heights
    pixels = (filled[..., None] * np.array([0x3B, 0x82, 0xF6, 255])).astype(np.uint8)
    return _figure(
        pixels, _CHART_WIDTH, f"Histogram, {rounded(found.edges[0])} to {rounded(found.edges[-1])}"
    )


def _heatmap(tensor: Tensor) -> Markup | None:
    plane, where = _first_plane(tensor)
    if min(plane.shape) < 2:
        return None
    values = finish(pooled(plane, whole(plane.shape), (_CHART_HEIGHT // 2, _CHART_WIDTH // 2)))
    scale = painted(values)
    width = round(min(_CHART_WIDTH, max(32, _CHART_HEIGHT * plane.shape[1] / plane.shape[0])))
    what = "Extremes" if values.shape != plane.shape else "Heatmap"
    caption = f"{what}{where and ' of '}{where}, {rounded(scale.low)} to {rounded(scale.high)}"
    return _figure(scale.pixels, width, caption)


def _first_values(tensor: Tensor) -> Markup:
    if len(tensor.shape) < 2:
        most = _ROWS * 2
        words = [
            shorten(each, 200)
            for each in exact_list(tensor.read(tuple(a[:most] for a in whole(tensor.shape))))
        ]
        listed = ", ".join(words + ["…"] * (tensor.size > most))
        return tag("div.values", f"[{listed}]" if tensor.shape else listed)
    plane, where = _first_plane(tensor)
    block = plane.read((range(plane.shape[0])[:_ROWS], range(plane.shape[1])[:_COLUMNS]))
    more = ["…"] * (plane.shape[1] > _COLUMNS)
    rows = [[str(i), *(shorten(each, 40) for each in exact_list(row)), *more] for i, row in enumerate(block)]
    rows += [["…"]] * (plane.shape[0] > _ROWS)
    return tag("div.values", table([where, *map(str, range(block.shape[1])), *more], rows, numbers_from=0))
