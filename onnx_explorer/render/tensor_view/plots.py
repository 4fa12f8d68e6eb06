"""`ox.plot`: the tensor view's pictures as matplotlib figures."""

from collections.abc import Container
from typing import Literal

from matplotlib import cm, colors, patches, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from onnx_explorer.errors import Error
from onnx_explorer.render.tensor_view.colour_scales import Painting, painted
from onnx_explorer.render.tensor_view.notebook_figure import new_figure
from onnx_explorer.render.tensor_view.statistics_text import caveat, figures
from onnx_explorer.render.tensor_view.tensor_source import Reading, TensorSource
from onnx_explorer.steps import finish
from onnx_explorer.tensors import pictures
from onnx_explorer.tensors.dtypes import category
from onnx_explorer.tensors.exact import told_apart
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane, default_axes, parse_slice, sliced
from onnx_explorer.tensors.statistics import statistics
from onnx_explorer.tensors.tensor import Tensor, Window, whole

_PIXELS = 160, 240
_BAR_COLOUR = "#3b82f6"
_POOLED = "A pixel shows the most extreme of its cells."


def plot(
    tensor: object,
    kind: Literal["heatmap", "histogram", "tiles", "image"] = "heatmap",
    *,
    index: str = "",
    log: bool = False,
    real: bool = False,
) -> Figure:
    """A matplotlib figure of anything that `ox.to_numpy` takes. pyplot is not involved.

    `index` is a NumPy-style slice as text, such as "0, :, 10:20". `log` applies to a histogram's
    counts, and `real` shows a quantised weight through its scale and zero point.
    """
    reading = _reading(tensor, real)
    if not isinstance(index, str):
        raise Error('index is a slice written as text, such as "0, :, 10:20". Put it in quotes.')
    window = parse_slice(index, reading.tensor.shape)
    part = sliced(reading.tensor, window)
    if category(part.dtype) == "string" or not part.size:
        raise Error(f"There are no numbers to plot in {reading.summary}, or in that slice. Use ox.explore.")
    figure = new_figure(6.4, 4.2)
    axes = figure.subplots()
    match kind:
        case "histogram":
            note = _histogram(axes, part, log)
        case "heatmap":
            note = _heatmap(axes, part, window)
        case "tiles":
            note = _tiles(axes, part)
        case "image":
            note = _image(axes, part, window)
        case _:
            raise Error(f'There is no plot {kind!r}. Use "heatmap", "histogram", "tiles" or "image".')
    title = f"{part.name[:60]} {reading.type_text}"
    if index:
        title += f" at [{index}]"
    figure.suptitle(title.strip(), fontsize=11, parse_math=False)
    axes.set_title(note.strip(), fontsize=8, color="0.35")
    return figure


def _reading(tensor: object, real: bool) -> Reading:
    stored, *others = TensorSource.of_data(tensor).readings
    if not real:
        return stored
    if not others:
        raise Error(f"real=True needs a quantised weight of a model. {stored.note or 'Leave it out.'}")
    return others[0]


# Each kind of plot draws on `axes`, and returns the note that goes above it.


def _histogram(axes: Axes, tensor: Tensor, log: bool) -> str:
    found = finish(statistics(tensor))
    if found.histogram:
        edges = [float(edge) for edge in found.edges]
        if _can_be_placed(edges):
            axes.stairs(found.histogram, edges, fill=True, color=_BAR_COLOUR)
        else:
            axes.stairs(found.histogram, fill=True, color=_BAR_COLOUR)
            axes.set_xticks([0, len(found.histogram)], told_apart([found.edges[0], found.edges[-1]]))
        axes.set(yscale="log" if log else "linear", xlabel="value", ylabel="elements")
    numbers = "   ".join(f"{label} {words}" for label, words in figures(found, tensor))
    return f"{numbers}\n{caveat(found, tensor)}"


def _can_be_placed(edges: list[float]) -> bool:
    """matplotlib cannot place bins that are too close for float64, or near its limits."""
    first, last = edges[0], edges[-1]
    return first < last and max(-first, last) < 1e300 and len(set(edges)) == len(edges)


def _heatmap(axes: Axes, tensor: Tensor, window: Window) -> str:
    rows, columns = default_axes(tensor.shape)
    plane = Plane(tensor, rows, columns, [0] * len(window))
    values = finish(pooled(plane, whole(plane.shape), _PIXELS))
    top, bottom = _outer_edges(window, rows)
    left, right = _outer_edges(window, columns)
    painting = painted(values)
    axes.imshow(painting.pixels, interpolation="nearest", aspect="auto", extent=(left, right, bottom, top))
    _add_colour_bar(axes, painting)
    for ruler, axis in ((axes.yaxis, rows), (axes.xaxis, columns)):
        ruler.set_major_locator(_whole_number_ticks())
        if axis is not None:
            ruler.set_label_text(f"axis {axis}")
    sentences = []
    if len(window) > 2:
        sentences.append(f"Plane {_index_text(window, (rows, columns))}.")
    if values.shape != plane.shape:
        sentences.append(_POOLED)
    return " ".join(sentences)


def _whole_number_ticks() -> ticker.Locator:
    locator = ticker.AutoLocator()
    locator.set_params(integer=True, min_n_ticks=1)
    return locator


def _outer_edges(window: Window, axis: int | None) -> tuple[float, float]:
    """Where the first cell along an axis starts and the last ends, in the whole tensor's indices."""
    indices = range(1) if axis is None else window[axis]
    return indices[0] - indices.step / 2, indices[-1] + indices.step / 2


def _tiles(axes: Axes, tensor: Tensor) -> str:
    rows, columns = default_axes(tensor.shape)
    if rows is None or columns is None or not pictures.has_tiles(tensor.shape):
        raise Error(
            f"Tiles need three axes longer than 1, and the shape is {list(tensor.shape)}. Use a heatmap."
        )
    tiles = finish(pictures.tiles(tensor, rows, columns, 0))
    painting = painted(tiles.mosaic, tiles.gaps, clip=True)
    axes.imshow(painting.pixels, interpolation="nearest")
    _add_colour_bar(axes, painting)
    axes.set_axis_off()
    note = f"Tiles 1–{len(tiles.positions):,} of {tiles.total:,}, over axes {rows} and {columns}."
    note += " Colours stop at the outer 1%."
    if tiles.is_pooled:
        note += f" {_POOLED}"
    return note


def _image(axes: Axes, tensor: Tensor, window: Window) -> str:
    image_axes = pictures.image_axes(tensor.shape)
    if image_axes is None:
        raise Error(
            f"Shape {list(tensor.shape)} does not end in CHW or HWC with 1, 3 or 4 channels. Use a heatmap."
        )
    drawn = pictures.image(tensor, image_axes, [0] * len(window))
    axes.imshow(drawn.pixels, interpolation="nearest")
    axes.set_axis_off()
    return f"{_index_text(window, image_axes)}. {drawn.note}"


def _index_text(window: Window, shown: Container[int | None]) -> str:
    """Such as `[3, :, :]`: the first position on each axis that is not shown."""
    terms = [":" if axis in shown else str(indices[0]) for axis, indices in enumerate(window)]
    return f"[{', '.join(terms)}]"


def _add_colour_bar(axes: Axes, painting: Painting) -> None:
    ramp = colors.LinearSegmentedColormap.from_list("values", painting.stops)
    bar = axes.figure.colorbar(cm.ScalarMappable(cmap=ramp), ax=axes)
    if painting.low < painting.high:
        bar.set_ticks([0, 0.25, 0.5, 0.75, 1], labels=painting.labels(5))
    else:
        bar.set_ticks([0.5], labels=painting.labels()[:1])
    keys = [
        patches.Patch(facecolor=colour, edgecolor="0.4", label=label) for label, colour in painting.special
    ]
    if keys:
        axes.figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)
