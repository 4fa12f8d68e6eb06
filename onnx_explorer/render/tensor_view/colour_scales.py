"""Numbers as colours, and colours as a PNG."""

import base64
import io
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.exact import EXACT_IN_FLOAT, told_apart
from onnx_explorer.tensors.pooling import from_origin


class _Scale(NamedTuple):
    """The colours of a ramp, and for what is not finite three that the ramp lacks."""

    stops: tuple[str, ...]
    nan: str
    positive_infinity: str
    negative_infinity: str


_DIVERGING = _Scale(
    stops=("#16407e", "#3f7fc4", "#a5c8e6", "#f5f3ef", "#f3b98f", "#d9603b", "#8c1520"),
    nan="#ff00ff",
    positive_infinity="#000000",
    negative_infinity="#00c853",
)
_SEQUENTIAL = _Scale(
    stops=("#1b1a4a", "#2c4f8c", "#238a8d", "#5cc069", "#f4e63d"),
    nan="#ff00ff",
    positive_infinity="#ff2a1a",
    negative_infinity="#ffffff",
)


class Painting(NamedTuple):
    """RGBA pixels, whose colours run evenly through `stops` from `low` to `high`."""

    pixels: Array
    low: float
    high: float
    stops: tuple[str, ...]
    special: list[tuple[str, str]]  # the label and colour of each kind of non-finite value that is present

    def labels(self, count: int = 2) -> list[str]:
        """Of `count` places spread evenly along the ramp."""
        low, high = Fraction(self.low), Fraction(self.high)
        places = [low + (high - low) * step / (count - 1) for step in range(count)]
        if max(-low, high) > EXACT_IN_FLOAT and isinstance(self.low, int):
            return told_apart([round(place) for place in places])
        return told_apart([float(place) for place in places])


def painted(values: Array, gaps: Array | None = None, clip: bool = False) -> Painting:
    """A pixel for each value, and a clear one where `gaps` is True.

    With both signs present, zero is the pale middle. `clip` spends no colours on the outer 1% at each end.
    """
    if gaps is not None:
        values = np.where(gaps, values[~gaps][0], values)  # What is in a gap must not move the origin.
    origin, values = from_origin(values)
    halves = values / 2  # So that float64's whole range does not overflow.
    is_finite = np.isfinite(values)
    is_counted = is_finite if gaps is None else is_finite & ~gaps
    low, high = _range_of(halves[is_counted], clip)
    scale = _SEQUENTIAL
    if low < 0 < high:
        scale = _DIVERGING
        high = max(-low, high)
        low = -high
    if high > low:
        shares = (np.where(is_finite, halves, low).clip(low, high) - low) / (high - low)
    else:
        shares = np.full(values.shape, 0.5)
    pixels = _palette(scale)[np.rint(shares * 255).astype(np.uint8)]
    special = _paint_nonfinite(pixels, values, scale)
    if gaps is not None:
        pixels[gaps] = 0
    low, high = 2 * low, 2 * high
    if origin:
        low, high = origin + round(low), origin + round(high)
    return Painting(pixels, low, high, scale.stops, special)


def _range_of(values: Array, clip: bool) -> tuple[float, float]:
    if not values.size:
        return 0.0, 0.0
    outer_percent = 1 if clip else 0
    low, high = np.percentile(values, (outer_percent, 100 - outer_percent)).tolist()
    if clip and low == high:  # Nearly all are alike, and the few others are all there is to see.
        return _range_of(values, clip=False)
    return low, high


def _palette(scale: _Scale) -> Array:
    """256 opaque colours along the ramp."""
    palette = np.full((256, 4), 255, np.uint8)
    stops = np.array([_rgb(stop) for stop in scale.stops])
    for channel in range(3):
        palette[:, channel] = np.interp(
            np.linspace(0, 1, 256), np.linspace(0, 1, len(stops)), stops[:, channel]
        )
    return palette


def _paint_nonfinite(pixels: Array, values: Array, scale: _Scale) -> list[tuple[str, str]]:
    """Returns the label and colour of each kind that it found."""
    kinds = (
        ("NaN", scale.nan, np.isnan(values)),
        ("+inf", scale.positive_infinity, values == np.inf),
        ("−inf", scale.negative_infinity, values == -np.inf),
    )
    found = []
    for label, colour, mask in kinds:
        if mask.any():
            pixels[mask] = [*_rgb(colour), 255]
            found.append((label, colour))
    return found


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour.removeprefix("#")))


def png_address(pixels: Array) -> str:
    """A `data:` address for an `<img>`."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "png", compress_level=3)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
