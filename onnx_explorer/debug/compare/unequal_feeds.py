"""Notice where two sides of a comparison were fed different values."""

from collections.abc import Iterator, Mapping
from typing import Any

from onnx_explorer.debug.compare.measuring import Counterpart
from onnx_explorer.findings import Finding
from onnx_explorer.tensors.difference import difference
from onnx_explorer.wording import listing


def different_feeds(own: Mapping[str, Any], shared: Mapping[str, Any]) -> Iterator[Finding]:
    unequal = [repr(name) for name in {**own, **shared} if differ(own.get(name), shared.get(name))]
    if unequal:
        message = f"The two traces were fed different values for {listing(unequal)}."
        hint = "That counts in the error so far, and not in what a node adds."
        yield Finding("warning", "different-feeds", message, hint)


def differ(a: object, b: object) -> bool:
    """Whether two stored values differ at all."""
    if a is b:
        return False
    left, right = Counterpart.as_stored("", a), Counterpart.as_stored("", b)
    if left.layout != right.layout or len(left.tensors) != len(right.tensors):
        return True
    pairs = zip(left.tensors, right.tensors, strict=True)
    return any(x.shape != y.shape or difference(x, y).changed for x, y in pairs)
