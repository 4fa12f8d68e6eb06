"""Elements as text that loses nothing."""

from typing import Any

import numpy as np

from onnx_explorer.tensors.dtypes import Array, category


def exact(element: Any) -> str:
    """The shortest digits that identify a float32 or float64, and every digit of anything narrower."""
    if isinstance(element, str | bytes):
        return quoted(element)
    if not isinstance(element, np.generic):
        return str(element)
    kind = category(element.dtype)
    if kind == "complex":
        parts = np.asarray(element)
        imaginary = exact(parts.imag[()])
        return f"{exact(parts.real[()])}{'' if imaginary.startswith('-') else '+'}{imaginary}j"
    if kind == "float":
        # NumPy would print float16's 65504 as 6.55e+04, and ml_dtypes rounds to six digits.
        digits = str(element) if element.itemsize >= 4 else repr(float(element))
        return "NaN" if digits == "nan" else digits
    return str(element)


def exact_list(array: Array) -> list[str]:
    return [exact(element) for element in array.reshape(-1)]


def quoted(string: str | bytes) -> str:
    """In quotes, with bytes that are not text and characters that cannot be seen as escapes."""
    if isinstance(string, bytes):
        return repr(bytes(string))
    return f"'{string}'" if string.isprintable() and "\\" not in string else repr(str(string))
