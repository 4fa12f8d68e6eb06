"""Error against size, for every model that `ox.mend` ran."""

import math
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from onnx_explorer.mending.mended import Mended, Point
from onnx_explorer.render.picture.static_picture import themed_image
from onnx_explorer.scene.overlay import AMBER, BLUE, GREEN, GREY, RED
from onnx_explorer.wording import byte_size, plural

_WIDTH, _HEIGHT = 400, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 384, 26, 190
_MARGIN = 0.04  # of an axis's span, so that no point sits on its end

_PAGE = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}"><style>'
    "svg{{--ink:#1c2128;--faint:#59636e;--grid:#e3e6ea;--paper:#fff}}"
    "@media (prefers-color-scheme:dark){{svg{{--ink:#eceff3;--faint:#a4adb8;--grid:#30353c;--paper:#111}}}}"
    "text{{font:12px Helvetica,Arial,sans-serif;fill:var(--faint)}}"
    ".name{{fill:var(--ink);font-weight:600;stroke:var(--paper);stroke-width:3;paint-order:stroke}}"
    "</style>{2}</svg>"
)
_TEXT = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}" class="{}">{}</text>')
_GRID = Markup('<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" style="stroke:var(--grid)"/>')
_TARGET = Markup('<path d="M{} {:.1f}H{}" stroke="{}" stroke-dasharray="5 4" stroke-width="1.3"/>')
_LINE = Markup('<polyline points="{}" fill="none" stroke="{}" stroke-width="1.6"/>')
_DOT = Markup('<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}"/>')


class _Axis:
    """From numbers to pixels. Infinity goes to the far end."""

    def __init__(self, numbers: Sequence[float], start: float, end: float) -> None:
        finite = [each for each in numbers if math.isfinite(each)]
        self._low, self._high = min(finite), max(finite)
        if self._low == self._high:
            self._high += abs(self._high) or 1
        self._start, self._end = start, end
        self._headroom = _MARGIN if len(finite) == len(numbers) else 5 * _MARGIN

    def place(self, number: float) -> float:
        if math.isinf(number):
            return self._end if number > 0 else self._start
        share = (number - self._low) / (self._high - self._low)
        return self._start + (self._end - self._start) * (_MARGIN + share * (1 - _MARGIN - self._headroom))

    def ticks(self) -> list[float]:
        """Two to five round numbers."""
        rough = (self._high - self._low) / 4
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        return [step * at for at in range(math.ceil(self._low / step), math.floor(self._high / step) + 1)]


def error_size_plot(mended: Mended) -> Markup:
    points = mended.tried
    across = _Axis([mended.reference_size, *(point.size for point in points)], _LEFT, _RIGHT)
    up = _Axis([0, mended.target, *(point.error for point in points)], _BOTTOM, _TOP)
    drawing = Markup().join([*_frame(mended, across, up), *_points(mended, across, up)])
    words = f"Error against size, for the {plural(len(points), 'model')} that were run"
    return themed_image(str(_PAGE.format(_WIDTH, _HEIGHT, drawing)), words, _WIDTH)


def _frame(mended: Mended, across: _Axis, up: _Axis) -> Iterator[Markup]:
    for error in up.ticks():
        y = up.place(error)
        yield _GRID.format(_LEFT, y, _RIGHT, y)
        yield _TEXT.format(_LEFT - 6, y + 4, "end", "", mended.figure(error))
    if any(point.error == math.inf for point in mended.tried):
        yield _TEXT.format(_LEFT - 6, _TOP + 4, "end", "", "infinity")
    for size in across.ticks():
        x = across.place(size)
        yield _GRID.format(x, _TOP, x, _BOTTOM)
        yield _TEXT.format(x, _BOTTOM + 15, "middle", "", byte_size(size))
    yield _TEXT.format(2, 12, "start", "", mended.metric_name or "Error")
    caption = "Size of the weights. Each dot is a model that was run."
    yield _TEXT.format((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "middle", "", caption)
    y = up.place(mended.target)
    yield _TARGET.format(_LEFT, y, _RIGHT, AMBER)
    # It goes at the end that the chosen model's name leaves free.
    if _is_on_left(across.place(mended.chosen.size)):
        yield _TEXT.format(_RIGHT - 14, y - 5, "end", "", f"target {mended.figure(mended.target)}")
    else:
        yield _TEXT.format(_LEFT + 4, y - 5, "start", "", f"target {mended.figure(mended.target)}")


def _points(mended: Mended, across: _Axis, up: _Axis) -> Iterator[Markup]:
    def place(point: Point) -> tuple[float, float]:
        return across.place(point.size), up.place(point.error)

    best = _frontier(mended.tried)
    yield _LINE.format(" ".join("{:.1f},{:.1f}".format(*place(point)) for point in best), BLUE)
    for point in mended.tried:
        yield _DOT.format(*place(point), 2.5, BLUE if point in best else GREY)
    named = [(mended.tried[0], "before", GREY)]
    if mended.restored:
        named.append((mended.chosen, "after", GREEN if mended.met else RED))
    last_y = -math.inf
    for point, name, colour in named:
        x, y = place(point)
        yield _DOT.format(x, y, 5, colour)
        last_y = max(y - 6, last_y + 14)
        words = f"{name} {mended.figure(point.error)}"
        if _is_on_left(x):
            yield _TEXT.format(x + 8, last_y, "start", "name", words)
        else:
            yield _TEXT.format(x - 8, last_y, "end", "name", words)


def _is_on_left(x: float) -> bool:
    return x < (_LEFT + _RIGHT) / 2


def _frontier(points: Sequence[Point]) -> list[Point]:
    """Those that have less error than every smaller model."""
    best: list[Point] = []
    for point in sorted(points, key=lambda point: (point.size, -point.error)):
        if not best or point.error < best[-1].error:
            best.append(point)
    return best
