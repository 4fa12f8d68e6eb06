"""NumPy-style slices of a tensor, parsed from text, and two-dimensional cuts through one."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.tensor import Tensor, Window, as_slice, shape_of, whole
from onnx_explorer.wording import plural, shorten

_NUMBER = re.compile(r"[-+]?\d{1,19}")
_EXAMPLE = "Write it as in NumPy, for example 0, :, 10:20 or ..., ::2."
_LONGEST_SINGLE_ROW = 16  # A longer one is shown as a column.


def parse_slice(typed: str, shape: tuple[int, ...]) -> Window:
    """The window that a slice names. Unlike in NumPy, an axis indexed by one number is kept, with length 1."""
    terms = _terms(typed)
    if terms.count("...") > 1:
        raise Error(f"A slice can have only one '...'. {_EXAMPLE}")
    if "..." not in terms:
        terms.append("...")
    given = len(terms) - 1
    if given > len(shape):
        raise Error(f"The slice has {plural(given, 'term')}, but the shape is {list(shape)}. Remove some.")
    at = terms.index("...")
    terms[at : at + 1] = [":"] * (len(shape) - given)
    return tuple(_indices(term, axis, shape[axis]) for axis, term in enumerate(terms))


def _terms(typed: str) -> list[str]:
    """What stands between the commas, in text such as `0, :` or `weight[0, :]`."""
    # Pasted text brings typographic minus signs, ellipses and full-width punctuation.
    plain = unicodedata.normalize("NFKC", typed).replace("−", "-").replace("–", "-").strip()
    bracketed = re.fullmatch(r"[\w.]*\[(.*)\]", plain, re.DOTALL)
    if bracketed:
        plain = bracketed[1].strip()
    if not plain:
        return []
    return [term.strip() for term in plain.removesuffix(",").split(",")]


def _indices(term: str, axis: int, size: int) -> range:
    parts = [part.strip() for part in term.split(":")]
    if not term or len(parts) > 3 or not all(_NUMBER.fullmatch(part) for part in parts if part):
        raise Error(f"{shorten(term, 40)!r} is not an index or a range. {_EXAMPLE}")
    if len(parts) == 1:
        if not -size <= int(term) < size:
            raise Error(f"Index {term} is outside axis {axis}, which has size {size:,}. Use a smaller one.")
        index = int(term) % size
        return range(index, index + 1)
    bounds = slice(*(int(part) if part else None for part in parts))
    if bounds.step == 0:
        raise Error(f"The step on axis {axis} is zero. Use another step, or leave it out.")
    return range(size)[bounds]


class Sliced(Tensor):
    """A window of another tensor."""

    def __init__(self, base: Tensor, window: Window) -> None:
        super().__init__(base.name, base.dtype, shape_of(window))
        self._base = base
        self._window = window

    def read(self, window: Window) -> Array:
        pairs = zip(self._window, window, strict=True)
        return self._base.read(tuple(outer[as_slice(inner)] for outer, inner in pairs))

    def check_scannable(self, count: int) -> None:
        self._base.check_scannable(count)


def sliced(tensor: Tensor, window: Window) -> Tensor:
    if window == whole(tensor.shape):
        return tensor
    return Sliced(tensor, window)


def default_axes(shape: tuple[int, ...]) -> tuple[int | None, int | None]:
    """The axes to show as rows and columns: the last two that are longer than 1."""
    if not shape:
        return None, None
    if len(shape) == 1:
        return 0, None
    by_merit = sorted(range(len(shape)), key=lambda axis: (shape[axis] > 1, axis))
    rows, columns = sorted(by_merit[-2:])
    if shape[rows] == 1 and shape[columns] > _LONGEST_SINGLE_ROW:
        return columns, rows
    return rows, columns


class Plane(Tensor):
    """Two axes of a tensor as rows and columns, at one position on the others. A missing axis has length 1."""

    def __init__(self, base: Tensor, rows: int | None, columns: int | None, position: Sequence[int]) -> None:
        shape = tuple(1 if axis is None else base.shape[axis] for axis in (rows, columns))
        super().__init__(base.name, base.dtype, shape)
        self.is_transposed = rows is not None and columns is not None and rows > columns
        self._base = base
        self._axes = rows, columns
        self._position = position

    def read(self, window: Window) -> Array:
        in_base = [range(index, index + 1) for index in self._position]
        for axis, indices in zip(self._axes, window, strict=True):
            if axis is not None:
                in_base[axis] = indices
        array = self._base.read(tuple(in_base))
        height, width = shape_of(window)
        if not (height and width):
            return np.empty((height, width), self.dtype)
        if self.is_transposed:
            return array.reshape(width, height).T
        return array.reshape(height, width)

    def check_scannable(self, count: int) -> None:
        self._base.check_scannable(count)
