"""`ox.plot`: the tensor view's pictures as matplotlib figures."""

from typing import Any, Literal

import numpy as np
from matplotlib import cm, colors, patches
from matplotlib.figure import Figure

from onnx_explorer.errors import Error
from onnx_explorer.render.panel.data_panel import source_of
from onnx_explorer.render.tensor_view.colour_scales import painted
from onnx_explorer.render.tensor_view.notebook_figure import new_figure
from onnx_explorer.render.tensor_view.tensor_data import caveat, figures
from onnx_explorer.steps import finish
from onnx_explorer.tensors import pictures
from onnx_explorer.tensors.dtypes import Array, category
from onnx_explorer.tensors.pooling import pooled
from onnx_explorer.tensors.slicing import Plane, default_axes, parse_slice, sliced
from onnx_explorer.tensors.statistics import statistics
from onnx_explorer.tensors.tensor import Tensor, Window, whole

_PIXELS = 160, 240
_POOLED = "A pixel shows the most extreme of its cells."


def plot(
    tensor: Any,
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
    readings = source_of(tensor).readings
    if real and len(readings) < 2:
        raise Error(f"real=True needs a quantised weight of a model. {readings[0].note or 'Leave it out.'}")
    if not isinstance(index, str):
        raise Error('index is a slice written as text, such as "0, :, 10:20". Put it in quotes.')
    reading = readings[real]
    window = parse_slice(index, reading.tensor.shape)
    part = sliced(reading.tensor, window)
    if category(part.dtype) == "string" or not part.size:
        raise Error(f"There are no numbers to plot in {reading.summary}, or in that slice. Use ox.explore.")
    figure = new_figure(6.4, 4.2)
    axes = figure.subplots()
    if kind == "histogram":
        note = _histogram(axes, part, log)
    elif kind in _PICTURES:
        note = _PICTURES[kind](axes, part, window)
    else:
        raise Error(f'There is no plot {kind!r}. Use "heatmap", "histogram", "tiles" or "image".')
    title = " ".join(
        filter(None, (part.name[:60], reading.summary.partition(" ·")[0], index and f"at [{index}]"))
    )
    figure.suptitle(title, fontsize=11, parse_math=False)
    axes.set_title(note.strip(), fontsize=8, color="0.35")
    return figure


def _histogram(axes: Any, tensor: Tensor, log: bool) -> str:
    found = finish(statistics(tensor))
    if found.histogram:
        # matplotlib cannot place bins that are too close for float64, or near its limits.
        first, last = found.edges[0], found.edges[-1]
        is_plain = first < last and max(-first, last) < 1e300 and len(set(found.edges)) == len(found.edges)
        axes.stairs(found.histogram, found.edges if is_plain else None, fill=True, color="#3b82f6")
        if not is_plain:
            axes.set_xticks([0, len(found.histogram)], [f"{first:.17g}", f"{last:.17g}"])
        axes.set(yscale="log" if log else "linear", xlabel="value", ylabel="elements")
    return (
        "   ".join(f"{label} {words}" for label, words in figures(found, tensor))
        + f"\n{caveat(found, tensor)}"
    )


def _colours(axes: Any, values: Array, gaps: Array | None = None, **placing: Any) -> None:
    scale = painted(values, gaps)
    axes.imshow(scale.pixels, interpolation="nearest", **placing)
    ramp = colors.LinearSegmentedColormap.from_list("values", scale.stops)
    bar = axes.figure.colorbar(cm.ScalarMappable(cmap=ramp), ax=axes)
    shares = np.linspace(0, 1, 5) if scale.low < scale.high else [0.5]
    bar.set_ticks(shares, labels=[f"{scale.low * (1 - share) + scale.high * share:.4g}" for share in shares])
    if keys := [
        patches.Patch(facecolor=colour, edgecolor="0.4", label=label) for label, colour in scale.special
    ]:
        axes.figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)


def _heatmap(axes: Any, tensor: Tensor, window: Window) -> str:
    shown = default_axes(tensor.shape)
    plane = Plane(tensor, *shown, [0] * len(window))
    values = finish(pooled(plane, whole(plane.shape), _PIXELS))
    rows, columns = (range(1) if axis is None else window[axis] for axis in shown)
    extent = [
        end + side * along.step / 2
        for along in (columns, rows)
        for end, side in ((along[0], -1), (along[-1], 1))
    ]
    _colours(axes, values, aspect="auto", extent=(*extent[:2], extent[3], extent[2]))
    for ruler, axis in zip((axes.yaxis, axes.xaxis), shown, strict=True):
        ruler.set_label_text("" if axis is None else f"axis {axis}")
        ruler.get_major_locator().set_params(integer=True, min_n_ticks=1)
    where = ", ".join(":" if axis in shown else str(along[0]) for axis, along in enumerate(window))
    return f"Plane [{where}]. " * (len(window) > 2) + _POOLED * (values.shape != plane.shape)


def _tiles(axes: Any, tensor: Tensor, _: Window) -> str:
    rows, columns = default_axes(tensor.shape)
    if rows is None or columns is None or not pictures.has_tiles(tensor.shape):
        raise Error(
            f"Tiles need three axes longer than 1, and the shape is {list(tensor.shape)}. Use a heatmap."
        )
    page = finish(pictures.tiles(tensor, rows, columns, 0))
    _colours(axes, page.mosaic, page.gaps)
    axes.set_axis_off()
    return (
        f"Tiles 1–{len(page.positions):,} of {page.total:,}, over axes {rows} and {columns}. "
        + _POOLED * page.is_pooled
    )


def _image(axes: Any, tensor: Tensor, window: Window) -> str:
    found = pictures.image_axes(tensor.shape)
    if found is None:
        raise Error(
            f"Shape {list(tensor.shape)} does not end in CHW or HWC with 1, 3 or 4 channels. Use a heatmap."
        )
    drawn = pictures.image(tensor, found, [0] * len(window))
    axes.imshow(drawn.pixels, interpolation="nearest")
    axes.set_axis_off()
    where = ", ".join(":" if axis in found else str(along[0]) for axis, along in enumerate(window))
    return f"[{where}]. {drawn.note}"


_PICTURES = {"heatmap": _heatmap, "tiles": _tiles, "image": _image}
