"""Numbers as colours, and colours as a PNG."""

import base64
import io
from typing import NamedTuple

import numpy as np

from onnx_explorer.tensors.dtypes import Array

_DIVERGING = ("#16407e", "#3f7fc4", "#a5c8e6", "#f5f3ef", "#f3b98f", "#d9603b", "#8c1520")
_SEQUENTIAL = ("#1b1a4a", "#2c4f8c", "#238a8d", "#5cc069", "#f4e63d")
# NaN, +inf and -inf, in colours that the ramp lacks.
_SPECIAL: dict[tuple[str, ...], tuple[str, ...]] = {
    _DIVERGING: ("#ff00ff", "#000000", "#00c853"),
    _SEQUENTIAL: ("#ff00ff", "#ff2a1a", "#ffffff"),
}


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


class Painting(NamedTuple):
    """RGBA pixels, whose colours run evenly through `stops` from `low` to `high`."""

    pixels: Array
    low: float
    high: float
    stops: tuple[str, ...]
    special: list[tuple[str, str]]  # the label and colour of each kind of non-finite value that is present


def painted(values: Array, gaps: Array | None = None, clip: bool = False) -> Painting:
    """With both signs present, zero is the pale middle. `clip` spends no colours on the outer 1% at each end."""
    is_finite = np.isfinite(values)
    # Halved, so that float64's whole range does not overflow.
    halves = values[is_finite if gaps is None else is_finite & ~gaps] / 2
    low, high = np.percentile(halves, (1, 99) if clip else (0, 100)).tolist() if halves.size else (0.0, 0.0)
    stops: tuple[str, ...] = _SEQUENTIAL
    if low < 0 < high:
        low, high, stops = -max(-low, high), max(-low, high), _DIVERGING
    inside = np.where(is_finite, values / 2, low).clip(low, high)
    shares = (inside - low) / (high - low) if high > low else np.full(values.shape, 0.5)
    palette = np.full((256, 4), 255, np.uint8)
    for channel, levels in enumerate(zip(*map(_rgb, stops), strict=True)):
        palette[:, channel] = np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(stops)), levels)
    pixels, special = palette[np.rint(shares * 255).astype(np.uint8)], []
    masks = {"NaN": np.isnan(values), "+inf": values == np.inf, "−inf": values == -np.inf}
    for (label, mask), colour in zip(masks.items(), _SPECIAL[stops], strict=True):
        if mask.any():
            pixels[mask] = [*_rgb(colour), 255]
            special.append((label, colour))
    if gaps is not None:
        pixels[gaps] = 0
    return Painting(pixels, 2 * low, 2 * high, stops, special)


def png_address(pixels: Array) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "png", compress_level=3)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
