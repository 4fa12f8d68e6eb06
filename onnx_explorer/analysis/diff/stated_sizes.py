"""Whether two stored types of an inner value disagree, or one only says more than the other."""

import re

from onnx_explorer.model.value_types import Dim, ValueType


def disagree(a: ValueType | None, b: ValueType | None) -> bool:
    if a is None or b is None:
        return False
    if a.container or b.container:
        return str(a) != str(b)
    if (a.element, a.sparse) != (b.element, b.sparse):
        return True
    if a.shape is None or b.shape is None:
        return False
    if len(a.shape) != len(b.shape):
        return True
    pairs = zip(a.shape, b.shape, strict=True)
    return any(None not in (one, other) and _terms(one) != _terms(other) for one, other in pairs)


def _terms(size: Dim) -> list[str]:
    """`12*batch` and `batch * 12` have the same."""
    terms = re.findall(r"\w+|\S", str(size))
    commutes = {term for term in terms if not re.match(r"\w", term)} in ({"+"}, {"*"})
    return sorted(terms) if commutes else terms
