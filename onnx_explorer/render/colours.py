"""Numbers as colours, and colours as a PNG."""

import base64
import io
from typing import NamedTuple

import numpy as np

from onnx_explorer.tensors.dtypes import Array

_DIVERGING = ("#16407e", "#3f7fc4", "#a5c8e6", "#f5f3ef", "#f3b98f", "#d9603b", "#8c1520")
_SEQUENTIAL = ("#1b1a4a", "#2c4f8c", "#238a8d", "#5cc069", "#f4e63d")
NAN, POSITIVE_INFINITY, NEGATIVE_INFINITY = "#ff00ff", "#000000", "#00e5ff"


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


class Scale(NamedTuple):
    """Evenly spaced colours from `low` to `high`. With both signs present, zero is the pale middle."""

    low: float
    high: float
    stops: tuple[str, ...]

    @classmethod
    def of(cls, values: Array) -> "Scale":
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        if low < 0 < high:
            return cls(-max(-low, high), max(-low, high), _DIVERGING)
        return cls(low, high, _SEQUENTIAL)

    def paint(self, values: Array) -> Array:
        """RGBA."""
        span = self.high / 2 - self.low / 2  # Halved, so that float64's whole range does not overflow.
        finite = np.where(np.isfinite(values), values, self.low)
        shares = (finite / 2 - self.low / 2) / span if span else np.full(values.shape, 0.5)
        stops, places = np.array([_rgb(stop) for stop in self.stops]), np.linspace(0, 1, len(self.stops))
        palette = np.full((256, 4), 255, np.uint8)
        for channel in range(3):
            palette[:, channel] = np.interp(np.linspace(0, 1, 256), places, stops[:, channel])
        pixels: Array = palette[np.rint(shares * 255).astype(np.uint8)]
        for _, colour, mask in special_values(values):
            pixels[mask] = [*_rgb(colour), 255]
        return pixels


def special_values(values: Array) -> list[tuple[str, str, Array]]:
    """The label, colour and places of each kind of non-finite value that is present."""
    kinds = [
        ("NaN", NAN, np.isnan(values)),
        ("+inf", POSITIVE_INFINITY, values == np.inf),
        ("−inf", NEGATIVE_INFINITY, values == -np.inf),
    ]
    return [kind for kind in kinds if kind[2].any()]


def png_address(pixels: Array) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "png", compress_level=3)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
