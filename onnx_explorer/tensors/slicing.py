"""NumPy-style slices of a tensor, parsed from text, and two-dimensional cuts through one."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.tensor import Tensor, Window, as_slice, whole
from onnx_explorer.wording import plural, shorten

_NUMBER = re.compile(r"[-+]?\d{1,19}")
_EXAMPLE = "Write it as in NumPy, for example 0, :, 10:20 or ..., ::2."


def parse_slice(typed: str, shape: tuple[int, ...]) -> Window:
    """Unlike in NumPy, an axis indexed by one number is kept, with length 1."""
    # Pasted text brings typographic minus signs, ellipses and full-width punctuation.
    plain = unicodedata.normalize("NFKC", typed).replace("−", "-").replace("–", "-").strip()
    if bracketed := re.fullmatch(r"[\w.]*\[(.*)\]", plain, re.DOTALL):
        plain = bracketed[1].strip()
    terms = [term.strip() for term in plain.removesuffix(",").split(",")] if plain else []
    if terms.count("...") > 1:
        raise Error(f"A slice can have only one '...'. {_EXAMPLE}")
    given = len(terms) - terms.count("...")
    if given > len(shape):
        raise Error(f"The slice has {plural(given, 'term')}, but the shape is {list(shape)}. Remove some.")
    at = terms.index("...") if "..." in terms else len(terms)
    terms[at : at + 1] = [":"] * (len(shape) - given)
    return tuple(_indices(term, axis, shape[axis]) for axis, term in enumerate(terms))


def _indices(term: str, axis: int, size: int) -> range:
    parts = [part.strip() for part in term.split(":")]
    if not term or len(parts) > 3 or not all(_NUMBER.fullmatch(part) for part in parts if part):
        raise Error(f"{shorten(term, 40)!r} is not an index or a range. {_EXAMPLE}")
    numbers = [int(part) if part else None for part in parts]
    if len(numbers) == 1:
        if not -size <= int(term) < size:
            raise Error(f"Index {term} is outside axis {axis}, which has size {size:,}. Use a smaller one.")
        return range(int(term) % size, int(term) % size + 1)
    if numbers[2:] == [0]:
        raise Error(f"The step on axis {axis} is zero. Use another step, or leave it out.")
    return range(size)[slice(*numbers)]


class Sliced(Tensor):
    """A window of another tensor."""

    def __init__(self, base: Tensor, window: Window) -> None:
        self.name, self.dtype, self.shape = base.name, base.dtype, tuple(map(len, window))
        self._base, self._window = base, window

    def read(self, window: Window) -> Array:
        pairs = zip(self._window, window, strict=True)
        return self._base.read(tuple(outer[as_slice(inner)] for outer, inner in pairs))

    def check_scannable(self, count: int) -> None:
        self._base.check_scannable(count)


def sliced(tensor: Tensor, window: Window) -> Tensor:
    return tensor if window == whole(tensor.shape) else Sliced(tensor, window)


def default_axes(shape: tuple[int, ...]) -> tuple[int | None, int | None]:
    """The axes to show as rows and columns: the last two that are longer than 1."""
    by_merit = sorted(range(len(shape)), key=lambda axis: (shape[axis] > 1, axis))[-2:]
    if len(by_merit) < 2:
        return (0 if shape else None), None
    rows, columns = sorted(by_merit)
    return (columns, rows) if shape[rows] == 1 and shape[columns] > 16 else (rows, columns)


class Plane(Tensor):
    """Two axes of a tensor as rows and columns, at one position on the others. A missing axis has length 1."""

    def __init__(self, base: Tensor, rows: int | None, columns: int | None, position: Sequence[int]) -> None:
        self.name, self.dtype = base.name, base.dtype
        self.shape = tuple(1 if axis is None else base.shape[axis] for axis in (rows, columns))
        self.is_transposed = rows is not None and columns is not None and rows > columns
        self._base, self._axes, self._position = base, (rows, columns), position

    def read(self, window: Window) -> Array:
        chosen = dict(zip(self._axes, window, strict=True))
        array = self._base.read(
            tuple(chosen.get(a, range(at, at + 1)) for a, at in enumerate(self._position))
        )
        height, width = map(len, window)
        if not (height and width):
            return np.empty((height, width), self.dtype)
        return array.reshape(width, height).T if self.is_transposed else array.reshape(height, width)

    def check_scannable(self, count: int) -> None:
        self._base.check_scannable(count)
