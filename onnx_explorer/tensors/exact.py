"""Elements as text that loses nothing."""

import numpy as np

from onnx_explorer.tensors.dtypes import Array, category

EXACT_IN_FLOAT = 2**50  # Up to here, float64 holds integers and their quarters.
_MOST_DIGITS = 5  # that a 16-bit float needs


def exact(element: object) -> str:
    """The shortest digits that identify a float of 16 bits or more, and every digit of anything narrower."""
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
    if kind == "float" and element.itemsize == 2:
        digits = _shortest(element)
    elif kind == "float" and element.itemsize == 1:
        digits = repr(float(element))  # These are so far apart that fewer digits would mislead.
    return "NaN" if digits == "nan" else digits


@np.errstate(over="ignore")
def _shortest(element: np.generic) -> str:
    """NumPy would print float16's 65504 as 6.55e+04, and ml_dtypes rounds to six digits."""
    number = float(element)
    for count in range(1, _MOST_DIGITS + 1):
        near = float(f"{number:.{count}g}")
        if np.array(near).astype(element.dtype) == element:
            return min(repr(number), repr(near), key=len)
    return repr(number)


def exact_list(array: Array) -> list[str]:
    return [exact(element) for element in array.reshape(-1)]


def told_apart(numbers: list[float]) -> list[str]:
    """Each to four digits, or to as many more as it takes for different numbers to read differently."""
    for count in range(4, 16):
        words = [f"{number:.{count}g}" for number in numbers]
        if len(set(words)) == len(set(numbers)):
            return words
    return [str(number) for number in numbers]


def quoted(string: str | bytes) -> str:
    """In quotes, with bytes that are not text and characters that cannot be seen as escapes."""
    if isinstance(string, bytes):
        return repr(bytes(string))
    if string.isprintable() and "\\" not in string:
        return f"'{string}'"
    return repr(str(string))
