"""A tensor as static HTML: statistics, a histogram, a heatmap and its first values."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from onnx_explorer.render.markup import facts, join, table, tag
from onnx_explorer.render.tensor_view.axis_labels import AxisNames, Names, guess_note
from onnx_explorer.render.tensor_view.colour_scales import painted, png_address
from onnx_explorer.render.tensor_view.statistics_text import caveat, figures
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.steps import finish
from onnx_explorer.tensors.dtypes import Array, category
from onnx_explorer.tensors.exact import exact_list, told_apart
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane, default_axes
from onnx_explorer.tensors.statistics import Statistics, statistics
from onnx_explorer.tensors.tensor import Tensor, whole
from onnx_explorer.wording import shorten

_ROWS, _COLUMNS = 8, 6
_MOST_LISTED = 16  # Up to this many values can be read at a glance, and need no statistics.
_CHART_HEIGHT, _CHART_WIDTH = 96, 192
_MOST_RULED, _LINE = 20, 12  # labels along a heatmap, and the pixels of each, as in card.css
_BAR_COLOUR = (0x3B, 0x82, 0xF6, 255)


def tensor_card(source: TensorSource, most_summarised: int) -> Markup:
    """A tensor with more elements than `most_summarised` gets no statistics, which would keep its cell waiting."""
    reading = source.readings[0]
    tensor = reading.tensor
    parts = [tag("div", reading.summary)]
    labels = source.labels_of(reading)
    parts += [tag("div.muted", note) for note in (reading.note, guess_note(labels)) if note]
    if tensor.size > most_summarised:
        parts.append(tag("div.muted", "Too large for statistics on a card. Open it with ox.explore."))
    elif tensor.size > _MOST_LISTED and category(tensor.dtype) != "string":
        found = finish(statistics(tensor))
        parts.append(
            tag("div.columns", facts(figures(found, tensor)), _histogram(found), _heatmap(tensor, labels))
        )
        parts.append(tag("div.muted", caveat(found, tensor)))
    if tensor.size:
        parts.append(tag("div.values", _first_values(tensor, labels)))
    return join(parts)


def _first_plane(tensor: Tensor) -> tuple[Plane, str]:
    """Also its index as text, which is empty if the plane is the whole tensor."""
    rank, shown = len(tensor.shape), default_axes(tensor.shape)
    plane = Plane(tensor, *shown, [0] * rank)
    if rank <= 2:
        return plane, ""
    terms = [":" if axis in shown else "0" for axis in range(rank)]
    return plane, f"[{', '.join(terms)}]"


def _figure(pixels: Array, width: int, caption: str) -> Markup:
    size = f"width:{width}px;height:{_CHART_HEIGHT}px"
    image = tag("img.pixels", src=png_address(pixels), style=size, alt=caption)
    return tag("div.figure", image, tag("div.muted", caption))


def _histogram(found: Statistics) -> Markup:
    if len(found.histogram) < 2:
        return Markup()
    heights = np.ceil(np.array(found.histogram) / max(found.histogram) * _CHART_HEIGHT)
    is_filled = np.arange(_CHART_HEIGHT, 0, -1)[:, None] <= heights
    pixels = np.zeros((*is_filled.shape, 4), np.uint8)
    pixels[is_filled] = _BAR_COLOUR
    caption = f"Histogram, {' to '.join(told_apart([found.edges[0], found.edges[-1]]))}"
    return _figure(pixels, _CHART_WIDTH, caption)


def _heatmap(tensor: Tensor, labels: Mapping[int, AxisNames]) -> Markup:
    plane, index = _first_plane(tensor)
    rows, columns = plane.shape
    if min(rows, columns) < 2:
        return Markup()
    values = finish(pooled(plane, whole(plane.shape), (_CHART_HEIGHT // 2, _CHART_WIDTH // 2)))
    painting = painted(values)
    width = round(min(_CHART_WIDTH, max(32, _CHART_HEIGHT * columns / rows)))
    caption = "Heatmap" if values.shape == plane.shape else "Extremes"
    if index:
        caption += f" of {index}"
    caption += f", {' to '.join(painting.labels())}"
    names = _names_of_plane(tensor, labels)
    if any(names):
        return _labelled_figure(painting.pixels, *names, caption)
    return _figure(painting.pixels, width, caption)


def _names_of_plane(tensor: Tensor, labels: Mapping[int, AxisNames]) -> tuple[Names, Names]:
    """The labels of the first plane's rows and of its columns, or none."""
    names: dict[int | None, Names] = {axis: each.names for axis, each in labels.items()}
    rows, columns = default_axes(tensor.shape)
    return names.get(rows, ()), names.get(columns, ())


def _labelled_figure(pixels: Array, rows: Names, columns: Names, caption: str) -> Markup:
    height, width = (min(len(names), _MOST_RULED) * _LINE or _CHART_HEIGHT for names in (rows, columns))
    image = tag(
        "img.pixels", src=png_address(pixels), style=f"width:{width}px;height:{height}px", alt=caption
    )
    ruled = tag("div.ruled", tag("div"), _ruler("div.across", columns), _ruler("div.down", rows), image)
    return tag("div.figure", ruled, tag("div.muted", caption))


def _ruler(element: str, names: Names) -> Markup:
    """Of many labels, those at even distances: each is that of the cell beside its middle."""
    count = min(len(names), _MOST_RULED)
    shown = (names[(2 * line + 1) * len(names) // (2 * count)] for line in range(count))
    return tag(element, *(tag("div", name) for name in shown))


def _first_values(tensor: Tensor, labels: Mapping[int, AxisNames]) -> str:
    if len(tensor.shape) >= 2 or labels:
        return _top_left_corner(tensor, labels)
    start = tensor.read(tuple(axis[:_MOST_LISTED] for axis in whole(tensor.shape)))
    words = [shorten(each, 200) for each in exact_list(start)]
    if not tensor.shape:
        return words[0]
    if tensor.size > _MOST_LISTED:
        words.append("…")
    return f"[{', '.join(words)}]"


def _top_left_corner(tensor: Tensor, labels: Mapping[int, AxisNames]) -> Markup:
    plane, index = _first_plane(tensor)
    height, width = plane.shape
    block = plane.read((range(height)[:_ROWS], range(width)[:_COLUMNS]))
    row_names, column_names = _names_of_plane(tensor, labels)
    head = [index, *(column_names[:_COLUMNS] or map(str, range(block.shape[1])))]
    rows = []
    for number, row in enumerate(block):
        name = row_names[number] if row_names else str(number)
        rows.append([name, *(shorten(each, 40) for each in exact_list(row))])
    if width > _COLUMNS:
        for line in (head, *rows):
            line.append("…")
    if height > _ROWS:
        rows.append(["…"])
    return table(head, rows, numbers_from=0)
