"""One number for how far a sample's outputs are from the reference's. Lower is better."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from onnx_explorer.debug.compare.layouts import tensors_of
from onnx_explorer.debug.data_sets import Sample
from onnx_explorer.errors import Error
from onnx_explorer.tensors.difference import difference
from onnx_explorer.tensors.dtypes import Array, as_real, category
from onnx_explorer.tensors.tensor import Tensor

Metric: TypeAlias = Callable[[Mapping[str, Any], Mapping[str, Any]], Any]


@np.errstate(all="ignore")
def relative_error(reference_outputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> float:
    """‖b − a‖ / ‖a‖ over the float outputs together. With none, the share of the elements that differ.

    It is infinite if an output is missing or has another shape, or if a NaN or infinity is on one side only.
    """
    size = gap = 0.0
    floats = others = changed = 0
    for a, b in _tensor_pairs(reference_outputs, outputs):
        if b is None or a.shape != b.shape:
            return math.inf
        if category(a.dtype) not in ("float", "complex"):
            others += a.size
            changed += difference(a, b).changed
            continue
        floats += a.size
        own_size, own_gap = _norms(a.numpy(), b.numpy())
        size, gap = math.hypot(size, own_size), math.hypot(gap, own_gap)
    if not floats:
        return changed / others if others else 0.0
    if not gap:
        return 0.0
    return gap / size if size else math.inf


def _tensor_pairs(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[tuple[Tensor, Tensor | None]]:
    """By name. Outputs that have other names go by their order."""
    renamed = (value for name, value in b.items() if name not in a)
    for name, value in a.items():
        ours = list(tensors_of(value))
        theirs = list(tensors_of(b[name] if name in b else next(renamed, None)))
        for position, tensor in enumerate(ours):
            yield tensor, theirs[position] if len(theirs) == len(ours) else None


def _norms(left: Array, right: Array) -> tuple[float, float]:
    """Of the reference and of the difference. Equal NaNs and infinities agree, and count in neither."""
    a, b = _wide(left), _wide(right)
    gaps = b - a
    is_finite = np.isfinite(gaps)
    if not is_finite.all():
        if not np.array_equal(a[~is_finite], b[~is_finite], equal_nan=True):
            return 0.0, math.inf
        a, gaps = a[is_finite], gaps[is_finite]
    return _norm(a), _norm(gaps)


def _norm(array: Array) -> float:
    # Not BLAS, whose threads would take the cores from ONNX Runtime's.
    return math.sqrt(np.einsum("i,i", array.conj(), array).real)


def _wide(array: Array) -> Array:
    if category(array.dtype) == "complex":
        return array.astype(np.complex128).reshape(-1)
    return as_real(array).astype(np.float64).reshape(-1)


def checked_metric(metric: Metric | None) -> Metric:
    """What the user passed as `metric`, or the default."""
    if metric is None:
        return relative_error
    if not callable(metric):
        raise Error(f"metric is a function of (reference_outputs, outputs), not {metric!r}.")
    return metric


def score(
    metric: Metric, reference_outputs: Mapping[str, Any], outputs: Mapping[str, Any], sample: Sample
) -> float:
    """The metric of one sample. NaN counts as infinity, so that it never passes for a small error."""
    try:
        given = metric(reference_outputs, outputs)
    except Exception as error:
        raise sample.error(
            f"metric raised {type(error).__name__}: {error}. It is called with the reference's outputs and the "
            f"model's, each a dict of arrays with the keys {list(outputs)[:8]}."
        ) from error
    try:
        number = float(np.asarray(given).item() + 0)
    except (TypeError, ValueError):
        raise sample.error(
            f"metric gave {type(given).__name__}, not one number. Return a float that is lower for better outputs."
        ) from None
    return math.inf if math.isnan(number) else number
