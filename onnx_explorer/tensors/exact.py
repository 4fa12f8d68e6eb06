"""Elements as text that loses nothing."""

import numpy as np

from onnx_explorer.tensors.dtypes import Array, category


def exact(element: object) -> str:
    """The shortest digits that identify a float32 or float64, and every digit of anything narrower."""
    if isinstance(element, str | bytes):
        return quoted(element)
    if not isinstance(element, np.generic):
        return str(element)
    kind = category(element.dtype)
    if kind == "complex":
        parts = np.asarray(element)
        imaginary = exact(parts.imag[()])
        if not imaginary.startswith("-"):
            imaginary = f"+{imaginary}"
        return f"{exact(parts.real[()])}{imaginary}j"
    digits = str(element)
    if kind == "float" and element.itemsize < 4:
        # NumPy would print float16's 65504 as 6.55e+04, and ml_dtypes rounds to six digits.
        digits = repr(float(element))
    return "NaN" if digits == "nan" else digits


def exact_list(array: Array) -> list[str]:
    return [exact(element) for element in array.reshape(-1)]


def quoted(string: str | bytes) -> str:
    """In quotes, with bytes that are not text and characters that cannot be seen as escapes."""
    if isinstance(string, bytes):
        return repr(bytes(string))
    if string.isprintable() and "\\" not in string:
        return f"'{string}'"
    return repr(str(string))
