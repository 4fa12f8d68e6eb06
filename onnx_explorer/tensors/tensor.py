"""Tensors of which any part can be read without the rest."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.tensors import decode
from onnx_explorer.tensors.decode import Payload
from onnx_explorer.tensors.dtypes import Array, DType, bit_width, category, packed_size
from onnx_explorer.tensors.storage import Reader, Span
from onnx_explorer.wording import byte_size, text

# The indices taken along each axis. Every axis is kept, so a window has its tensor's rank.
Window: TypeAlias = tuple[range, ...]

MOST_DENSE_BYTES = 4 << 30
BLOCK_ELEMENTS = 1 << 18  # small enough to stay in the processor's cache
_MOST_READ = 1 << 21  # elements in one read from a file
_CHEAP_READ = 1 << 14  # a read this short costs no more than the call


def whole(shape: tuple[int, ...]) -> Window:
    return tuple(range(size) for size in shape)


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(map(len, window))


def divide_up(dividend: int, divisor: int) -> int:
    """The quotient, rounded up. Unlike `math.ceil`, it is exact at any size."""
    return -(-dividend // divisor)


def _strides(shape: tuple[int, ...]) -> list[int]:
    """How many elements apart the neighbours on each axis are, in row-major order."""
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def blocks(window: Window, most: int = BLOCK_ELEMENTS) -> Iterator[Window]:
    """Cut a window into parts of at most `most` elements, in row-major order."""
    if not all(window):
        return
    # The last axes go into each part whole, as many of them as fit. The one before them is cut.
    axis = len(window) - 1
    inner_elements = 1
    while axis >= 0 and inner_elements * len(window[axis]) <= most:
        inner_elements *= len(window[axis])
        axis -= 1
    if axis < 0:
        yield window
        return
    step = most // inner_elements
    for position in itertools.product(*window[:axis]):
        outer = [range(index, index + 1) for index in position]
        for start in range(0, len(window[axis]), step):
            yield (*outer, window[axis][start : start + step], *window[axis + 1 :])


def as_slice(indices: range) -> slice:
    if not indices:
        return slice(0, 0)
    if indices.stop < 0:  # It runs down to index 0, and a slice would count this stop from the end.
        return slice(indices.start, None, indices.step)
    return slice(indices.start, indices.stop, indices.step)


class Tensor(ABC):
    """A name, a type and a shape, with values that are fetched on demand."""

    def __init__(self, name: str, dtype: DType, shape: tuple[int, ...]) -> None:
        self.name = name
        self.dtype = dtype
        self.shape = shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @abstractmethod
    def read(self, window: Window) -> Array:
        """The window's values. The result may be a read-only view."""

    def check_scannable(self, count: int) -> None:  # noqa: B027
        """Raise if going through `count` elements would be out of all proportion to what is stored."""

    def numpy(self) -> Array:
        """All values, in an array that the caller may change."""
        array = self.read(whole(self.shape))
        if array.flags.writeable and array.flags.owndata:
            return array
        return array.copy()


class ArrayTensor(Tensor):
    """A tensor in memory."""

    def __init__(self, array: Array, name: str = "") -> None:
        super().__init__(name, array.dtype, array.shape)
        self._array = array

    def read(self, window: Window) -> Array:
        if not window:
            return self._array  # Indexing would make a scalar of it.
        return self._array[tuple(map(as_slice, window))]


class _Stretch(NamedTuple):
    """The run of a tensor's elements from the first that a window takes to the last."""

    start: int
    length: int
    counts: tuple[int, ...]  # the window's shape
    steps: list[int]  # in elements, between the window's neighbours on each axis

    @classmethod
    def of(cls, window: Window, shape: tuple[int, ...]) -> "_Stretch":
        start = 0
        length = 1
        steps = []
        for stride, indices in zip(_strides(shape), window, strict=True):
            step = stride * indices.step if len(indices) > 1 else 0
            start += stride * indices[0]
            length += step * (len(indices) - 1)
            steps.append(step)
        return cls(start, length, shape_of(window), steps)

    @property
    def is_dense(self) -> bool:
        """Whether the window takes every element of it."""
        return self.length == math.prod(self.counts)

    @property
    def is_worth_reading(self) -> bool:
        """Whether one read can take it, without too much that the window does not want."""
        return self.length <= min(_MOST_READ, max(_CHEAP_READ, 8 * math.prod(self.counts)))


class StoredTensor(Tensor):
    """A `TensorProto`, whose data is either inside it or a payload elsewhere."""

    def __init__(self, proto: TensorProto, payload: Payload | None = None, name: str = "") -> None:
        name = name or text(proto.name)
        dtype = decode.checked_dtype(name, proto.data_type)
        super().__init__(name, dtype, decode.checked_shape(name, tuple(proto.dims)))
        self._proto = proto
        self._payload = payload
        self._raw: Span | None = None  # the data, if any part of it can be read alone
        if payload and payload.is_raw_for(proto.data_type):
            needed = packed_size(dtype, self.size)
            decode.check_length(name, dtype, self.shape, payload.span.length, needed, "byte")
            self._raw = payload.span

    @cached_property
    def _decoded(self) -> ArrayTensor:
        proto = self._proto
        if self._payload:
            proto = TensorProto(data_type=proto.data_type, dims=proto.dims)
            self._payload.fill(proto)
        return ArrayTensor(decode.decode(proto, self.name))

    def read(self, window: Window) -> Array:
        if self._raw is None:
            return self._decoded.read(window)
        if not all(window):
            return np.empty(shape_of(window), self.dtype)
        falling_axes = tuple(axis for axis, indices in enumerate(window) if indices.step < 0)
        rising = list(window)
        for axis in falling_axes:
            rising[axis] = window[axis][::-1]
        with self._raw.store.open() as read:
            array = self._gather(read, tuple(rising))
        return np.flip(array, falling_axes) if falling_axes else array

    def _gather(self, read: Reader, window: Window) -> Array:
        """The values of a window whose indices rise."""
        stretch = _Stretch.of(window, self.shape)
        if stretch.is_dense and stretch.is_worth_reading:
            return self._view(read, stretch)
        out = np.empty(stretch.counts, self.dtype)
        self._fill(out, read, window)
        return out

    def _fill(self, out: Array, read: Reader, window: Window) -> None:
        """Read the stretch of file that the window touches, halving the window while that is wasteful."""
        stretch = _Stretch.of(window, self.shape)
        if stretch.is_worth_reading:
            out[...] = self._view(read, stretch)
            return
        axis = next(axis for axis, count in enumerate(stretch.counts) if count > 1)
        middle = stretch.counts[axis] // 2
        for half in (slice(middle), slice(middle, None)):
            part = (*window[:axis], window[axis][half], *window[axis + 1 :])
            self._fill(out[(slice(None),) * axis + (half,)], read, part)

    def _view(self, read: Reader, stretch: _Stretch) -> Array:
        """Read a whole stretch, and give the window's elements in it."""
        flat = self._read_run(read, stretch.start, stretch.length)
        byte_steps = [step * flat.itemsize for step in stretch.steps]
        return np.ndarray(stretch.counts, self.dtype, flat.view(np.uint8), strides=byte_steps)

    def _read_run(self, read: Reader, start: int, count: int) -> Array:
        """`count` neighbouring elements."""
        assert self._raw
        # Four elements of any packed type fill whole bytes.
        lead = start % 4 if bit_width(self.dtype) < 8 else 0
        offset = self._raw.offset + packed_size(self.dtype, start - lead)
        data = read(offset, packed_size(self.dtype, lead + count))
        return decode.decode_raw(data, self._proto.data_type, lead + count)[lead:]


class UnpackedTensor(StoredTensor):
    """An array in a file as NumPy holds it in memory, with narrow types one to a byte."""

    def __init__(self, span: Span, code: int, shape: tuple[int, ...], name: str = "") -> None:
        Tensor.__init__(self, name, decode.checked_dtype(name, code), shape)  # It has no proto to check.
        self._raw = span

    def _read_run(self, read: Reader, start: int, count: int) -> Array:
        assert self._raw
        size = self.dtype.itemsize
        return np.frombuffer(read(self._raw.offset + start * size, count * size), self.dtype)


class SparseTensor(Tensor):
    """Values at listed positions, and zero elsewhere. Only the window asked for is made dense."""

    def __init__(self, values: Tensor, indices: Tensor, dims: tuple[int, ...], name: str = "") -> None:
        name = name or values.name
        super().__init__(name, values.dtype, decode.checked_shape(name, dims))
        self.stored_count = values.size
        self._values = values
        self._indices = indices
        fitting = ((values.size,), (values.size, len(dims)))  # flat positions, or an index for each axis
        if len(values.shape) != 1 or indices.shape not in fitting or category(indices.dtype) != "int":
            found = f"values of shape {list(values.shape)} and {indices.dtype} indices {list(indices.shape)}"
            raise decode.damaged(self.name, f"is sparse with {found}, which do not fit together")

    @cached_property
    def entries(self) -> tuple[Array, Array]:
        """Flat positions in rising order, and their values."""
        indices = self._indices.numpy().astype(np.int64)
        is_by_axis = indices.ndim == 2
        bounds = np.array(self.shape if is_by_axis else self.size, np.int64)
        if ((indices < 0) | (indices >= bounds)).any():
            raise decode.damaged(self.name, f"has a sparse index outside its shape {list(self.shape)}")
        if is_by_axis:
            indices = indices @ np.array(_strides(self.shape), np.int64)
        positions, order = np.unique(indices, return_index=True)
        if len(positions) < len(indices):
            raise decode.damaged(self.name, "lists one sparse index twice")
        return positions, self._values.numpy()[order]

    def check_scannable(self, count: int) -> None:
        needed = count * self.dtype.itemsize
        if needed > MOST_DENSE_BYTES:
            raise Error(
                f"Sparse tensor {self.name!r} would take {byte_size(needed)} when dense, and the limit is "
                f"{byte_size(MOST_DENSE_BYTES)}. Look at a slice of it with ox.explore."
            )

    def read(self, window: Window) -> Array:
        counts = shape_of(window)
        self.check_scannable(math.prod(counts))
        positions, values = self.entries
        if not window and len(values):
            return values.reshape(()).copy()
        dense = np.full(counts, "", object) if self.dtype == object else np.zeros(counts, self.dtype)
        if not window or not dense.size:
            return dense
        near = self._entries_near(window)
        is_inside = np.ones(near.stop - near.start, bool)
        places = []  # of those entries in the window, for each axis
        for index, indices in zip(np.unravel_index(positions[near], self.shape), window, strict=True):
            place, remainder = np.divmod(index - indices.start, indices.step)
            is_inside &= (remainder == 0) & (place >= 0) & (place < len(indices))
            places.append(place)
        dense[tuple(place[is_inside] for place in places)] = values[near][is_inside]
        return dense

    def _entries_near(self, window: Window) -> slice:
        """The entries from the window's first element to its last."""
        first = np.ravel_multi_index([min(indices[0], indices[-1]) for indices in window], self.shape)
        last = np.ravel_multi_index([max(indices[0], indices[-1]) for indices in window], self.shape)
        positions, _ = self.entries
        return slice(*np.searchsorted(positions, [first, last + 1]))
