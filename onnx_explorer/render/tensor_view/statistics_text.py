"""A tensor's statistics in words, the same on a card, in the browser and on a plot."""

import numpy as np

from onnx_explorer.tensors.dtypes import category
from onnx_explorer.tensors.exact import exact
from onnx_explorer.tensors.statistics import Statistics
from onnx_explorer.tensors.tensor import Tensor


def figures(found: Statistics, tensor: Tensor) -> list[tuple[str, str]]:
    """Labelled statistics. The range is exact; the mean and deviation have six digits."""
    kind = category(tensor.dtype)
    if kind == "string" or not found.count:
        return []
    rows = []
    if found.mean is not None:
        rows += [
            ("min", _element_text(tensor, found.places["minimum"])),
            ("max", _element_text(tensor, found.places["maximum"])),
            ("mean", f"{found.mean:.6g}"),
            ("std", f"{found.deviation:.6g}"),
        ]
    rows.append(("zeros", f"{found.zeros:,}"))
    if kind in ("float", "complex"):
        rows.append(("NaN", f"{found.nans:,}"))
        rows += _infinities(found)
    return rows


def _element_text(tensor: Tensor, flat_index: int) -> str:
    """The element is read again, since the statistics hold only a float64 of it."""
    index = np.unravel_index(flat_index, tensor.shape)
    element = tensor.read(tuple(range(at, at + 1) for at in index)).flat[0]
    if category(tensor.dtype) == "complex":
        return exact(abs(element))
    return exact(element)


def _infinities(found: Statistics) -> list[tuple[str, str]]:
    counts = {"+inf": found.positive_infinities, "−inf": found.negative_infinities}
    return [(label, f"{count:,}") for label, count in counts.items() if count] or [("inf", "0")]


def caveat(found: Statistics, tensor: Tensor) -> str:
    """What a reader must know so as not to misread the figures."""
    sentences = []
    if category(tensor.dtype) == "complex":
        sentences.append("Of magnitudes.")
    if found.finite < found.count:
        sentences.append("NaN and infinity are left out of the range, mean and histogram.")
    return " ".join(sentences)
