"""Tensors of which any part can be read without the rest."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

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


def blocks(window: Window, most: int = BLOCK_ELEMENTS) -> Iterator[Window]:
    """Cut a window into parts of at most `most` elements, in row-major order."""
    inner, axis = 1, len(window)
    while axis and inner * len(window[axis - 1]) <= most:
        axis -= 1
        inner *= len(window[axis])
    if not all(window):
        return
    if axis == 0:
        yield window
        return
    step, cut = most // inner, window[axis - 1]
    for outer in itertools.product(*window[: axis - 1]):
        for start in range(0, len(cut), step):
            yield (*(range(i, i + 1) for i in outer), cut[start : start + step], *window[axis:])


def as_slice(indices: range) -> slice:
    if not indices:
        return slice(0, 0)
    return slice(indices.start, indices.stop if indices.stop >= 0 else None, indices.step)


class Tensor(ABC):
    """A name, a type and a shape, with values that are fetched on demand."""

    name: str
    dtype: DType
    shape: tuple[int, ...]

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
        return array if array.flags.writeable and array.flags.owndata else array.copy()


class ArrayTensor(Tensor):
    """A tensor in memory."""

    def __init__(self, array: Array, name: str = "") -> None:
        self.name, self.dtype, self.shape = name, array.dtype, array.shape
        self._array = array

    def read(self, window: Window) -> Array:
        return self._array[tuple(map(as_slice, window))] if window else self._array


class StoredTensor(Tensor):
    """A `TensorProto`, whose data is either inside it or a payload elsewhere."""

    def __init__(self, proto: TensorProto, payload: Payload | None = None, name: str = "") -> None:
        self.name = name or text(proto.name)
        self.dtype = decode.checked_dtype(self.name, proto.data_type)
        self.shape = decode.checked_shape(self.name, tuple(proto.dims))
        self._proto = proto
        self._payload = payload
        self._seekable = payload is not None and payload.is_raw_for(proto.data_type)
        if payload and self._seekable:
            needed = packed_size(self.dtype, self.size)
            decode.check_length(self.name, self.dtype, self.shape, payload.span.length, needed, "byte")

    @cached_property
    def _decoded(self) -> ArrayTensor:
        proto = self._proto
        if self._payload:
            proto = TensorProto(data_type=proto.data_type, dims=proto.dims)
            self._payload.fill(proto)
        return ArrayTensor(decode.decode(proto, self.name))

    def read(self, window: Window) -> Array:
        if not (self._payload and self._seekable):
            return self._decoded.read(window)
        if not all(window):
            return np.empty([len(axis) for axis in window], self.dtype)
        rising = tuple(axis if axis.step > 0 else axis[::-1] for axis in window)
        with self._payload.span.store.open() as read:
            array = self._gather(lambda start, count: self._run(read, start, count), rising)
        falling = tuple(i for i, axis in enumerate(window) if axis.step < 0)
        return np.flip(array, falling) if falling else array

    def _run(self, read: Reader, start: int, count: int) -> Array:
        """`count` neighbouring elements."""
        assert self._payload
        # Four elements of any packed type fill whole bytes.
        lead = start % 4 if bit_width(self.dtype) < 8 else 0
        offset = self._payload.span.offset + packed_size(self.dtype, start - lead)
        data = read(offset, packed_size(self.dtype, lead + count))
        return decode.decode_raw(data, self._proto.data_type, lead + count)[lead:]

    def _gather(self, run: Callable[[int, int], Array], window: Window, out: Array | None = None) -> Array:
        """Read the stretch of file that the window touches, halving the window while that is wasteful."""
        strides = [math.prod(self.shape[i + 1 :]) for i in range(len(window))]
        counts = [len(axis) for axis in window]
        steps = [
            stride * axis.step if len(axis) > 1 else 0 for stride, axis in zip(strides, window, strict=True)
        ]
        extent = 1 + sum(step * (count - 1) for step, count in zip(steps, counts, strict=True))
        if extent <= min(_MOST_READ, max(_CHEAP_READ, 8 * math.prod(counts))):
            flat = run(sum(stride * axis[0] for stride, axis in zip(strides, window, strict=True)), extent)
            view = np.ndarray(counts, self.dtype, flat.view(np.uint8), 0, [s * flat.itemsize for s in steps])
            if out is None:
                return view if extent == view.size else view.copy()
            out[...] = view
            return out
        out = np.empty(counts, self.dtype) if out is None else out
        cut = next(i for i, count in enumerate(counts) if count > 1)
        for half in (slice(counts[cut] // 2), slice(counts[cut] // 2, None)):
            part = (*window[:cut], window[cut][half], *window[cut + 1 :])
            self._gather(run, part, out[(*[slice(None)] * cut, half)])
        return out


class UnpackedTensor(StoredTensor):
    """An array in a file as NumPy holds it in memory, with narrow types one to a byte."""

    def __init__(self, span: Span, code: int, shape: tuple[int, ...], name: str = "") -> None:
        self.name, self.dtype, self.shape = name, decode.checked_dtype(name, code), shape
        self._payload, self._seekable = Payload(span), True
        self._offset = span.offset

    def _run(self, read: Reader, start: int, count: int) -> Array:
        size = self.dtype.itemsize
        return np.frombuffer(read(self._offset + start * size, count * size), self.dtype)


class SparseTensor(Tensor):
    """Values at listed positions, and zero elsewhere. Only the window asked for is made dense."""

    def __init__(self, values: Tensor, indices: Tensor, dims: tuple[int, ...], name: str = "") -> None:
        self.name, self.dtype = name or values.name, values.dtype
        self.shape = decode.checked_shape(self.name, dims)
        self.stored_count = values.size
        self._values, self._indices = values, indices
        fitting = ((values.size,), (values.size, len(dims)))
        if len(values.shape) != 1 or indices.shape not in fitting or category(indices.dtype) != "int":
            found = f"values of shape {list(values.shape)} and {indices.dtype} indices {list(indices.shape)}"
            raise decode.damaged(self.name, f"is sparse with {found}, which do not fit together")

    @cached_property
    def entries(self) -> tuple[Array, Array]:
        """Flat positions in rising order, and their values."""
        indices = self._indices.numpy().astype(np.int64)
        bounds = np.array(self.shape if indices.ndim == 2 else self.size, np.int64)
        if ((indices < 0) | (indices >= bounds)).any():
            raise decode.damaged(self.name, f"has a sparse index outside its shape {list(self.shape)}")
        if indices.ndim == 2:
            strides = [math.prod(self.shape[i + 1 :]) for i in range(len(self.shape))]
            indices = indices @ np.array(strides, np.int64)
        positions, order = np.unique(indices, return_index=True)
        if len(positions) < len(indices):
            raise decode.damaged(self.name, "lists one sparse index twice")
        return positions, self._values.numpy()[order]

    def check_scannable(self, count: int) -> None:
        if (needed := count * self.dtype.itemsize) > MOST_DENSE_BYTES:
            raise Error(
                f"Sparse tensor {self.name!r} would take {byte_size(needed)} when dense, and the limit is "
                f"{byte_size(MOST_DENSE_BYTES)}. Look at a slice of it with ox.explore."
            )

    def read(self, window: Window) -> Array:
        counts = [len(axis) for axis in window]
        self.check_scannable(math.prod(counts))
        positions, values = self.entries
        dense = np.full(counts, "", object) if self.dtype == object else np.zeros(counts, self.dtype)
        if not window:
            return values.reshape(()).copy() if len(values) else dense
        if not dense.size:
            return dense
        corners = [[pick(axis[0], axis[-1]) for axis in window] for pick in (min, max)]
        first, last = (np.ravel_multi_index(corner, self.shape) for corner in corners)
        near = slice(*np.searchsorted(positions, [first, last + 1]))
        inside, places = np.ones(near.stop - near.start, bool), []
        for index, axis in zip(np.unravel_index(positions[near], self.shape), window, strict=True):
            place, between = np.divmod(index - axis.start, axis.step)
            inside &= (between == 0) & (place >= 0) & (place < len(axis))
            places.append(place)
        dense[tuple(place[inside] for place in places)] = values[near][inside]
        return dense
