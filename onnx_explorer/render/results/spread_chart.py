"""How a comparison's error is spread over its samples."""

import math

import numpy as np
from markupsafe import Markup

from onnx_explorer.debug.compare.spread import Spread
from onnx_explorer.render.markup import facts, join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import Bar, bar_table
from onnx_explorer.scene.overlay import BLUE, HEAT
from onnx_explorer.wording import percent, plural

_BINS = 24
_HEIGHT = 48
_LEAST_CHARTED = 5  # Fewer samples fit in the table.
_WIDEST_EVEN_RANGE = 100  # Errors that are further apart than this factor get a log scale.


def describe_spread(spread: Spread, page: Page) -> Markup:
    figures = spread.figures
    rows: list[tuple[str, str]] = [
        ("Output error", f"{percent(figures['mean'])} on average"),
        ("Spread", f"median {percent(figures['median'])}, 95% within {percent(figures['95th percentile'])}"),
    ]
    if spread.agreement:
        rows.append(
            ("Same top class", join([str(spread.agreement), muted(f" in {spread.agreement.output}")]))
        )
    return join([facts(rows), _histogram(spread.errors), _worst_samples(spread, page)])


def _histogram(errors: tuple[float, ...]) -> Markup:
    """Of plain boxes, which an untrusted notebook keeps."""
    finite = np.array([error for error in errors if error < math.inf])
    if len(finite) < _LEAST_CHARTED or finite.min() == finite.max():
        return Markup()
    low, high = float(finite.min()), float(finite.max())
    is_log = low > 0 and high / low > _WIDEST_EVEN_RANGE
    edges = (np.geomspace if is_log else np.linspace)(low, high, min(_BINS, len(finite)) + 1)
    counts, _ = np.histogram(finite, np.sort(edges))
    columns = [
        tag(
            "div",
            style=f"flex:1 1 0;margin-right:1px;height:{math.ceil(count / counts.max() * _HEIGHT)}px;background:{BLUE}",
            title=f"{plural(count, 'sample')} from {percent(start)} to {percent(end)}",
        )
        for count, start, end in zip(counts.tolist(), edges, edges[1:], strict=False)
    ]
    caption = "samples by error, log scale" if is_log else "samples by error"
    if len(finite) < len(errors):
        caption += f", without {len(errors) - len(finite):,} at inf"
    ends = muted(percent(low)), muted(caption), muted(percent(high))
    return tag(
        "div",
        tag("div", *columns, style="display:flex;align-items:flex-end;border-bottom:1px solid #8888"),
        tag("div", *ends, style="display:flex;justify-content:space-between;font-size:11px"),
        style="margin:8px 0",
    )


def _worst_samples(spread: Spread, page: Page) -> Markup:
    most = max((error for error in spread.errors if error < math.inf), default=0) or 1

    def bar(position: int) -> Bar:
        error = spread.errors[position]
        cells = [percent(error)]
        if spread.agreement:
            cells.append("same" if spread.is_same_class[position] else "differs")
        return Bar(spread.name(position), min(1, error / most), cells)

    head = ["Worst samples", "Error", "Class"] if spread.agreement else ["Worst samples", "Error"]
    return bar_table(head, list(map(bar, spread.worst_first)), page, size=4, colour=HEAT[3])
