"""The real values that a quantised tensor stands for."""

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import Array, DType, as_real
from onnx_explorer.tensors.exact import exact
from onnx_explorer.tensors.tensor import Tensor, Window, divide_up

_HALF_TYPES = ("float16", "bfloat16")


class Dequantised(Tensor):
    """(stored − zero point) × scale, with one scale for the tensor, for each index on `axis`, or per block.

    A stack of matrices may have its own scales for each matrix. The result has the scale's type, or `dtype`.
    """

    def __init__(
        self,
        stored: Tensor,
        scale: Tensor,
        zero: Tensor | None,
        axis: int,
        block: int = 0,
        dtype: DType | None = None,
    ) -> None:
        if dtype is None:
            dtype = scale.dtype if scale.dtype.name in _HALF_TYPES else np.dtype(np.float32)
        super().__init__(stored.name, dtype, stored.shape)
        self.stored = stored
        self.scale = scale
        self.zero = zero
        self._block = block
        self._axis = axis + len(self.shape) if axis < 0 else axis
        for part, what in ((scale, "scale"), (zero, "zero point")):
            if part and part.size != 1 and not self._fits(part.shape):
                raise Error(
                    f"The {what} of {self.name!r} has shape {list(part.shape)}, which does not fit axis {axis} "
                    f"of {list(self.shape)}, so its real values are unknown. Quantise the model again."
                )

    def _fits(self, shape: tuple[int, ...]) -> bool:
        if not 0 <= self._axis < len(self.shape):
            return False
        if self._block <= 0:
            return shape == (self.shape[self._axis],) or self._is_per_matrix(shape)
        expected = list(self.shape)
        expected[self._axis] = divide_up(self.shape[self._axis], self._block)
        return list(shape) == expected

    def _is_per_matrix(self, shape: tuple[int, ...]) -> bool:
        """Such as [D, 1, N] for the columns of [D, K, N], which QLinearMatMul takes."""
        if len(shape) != len(self.shape) or len(shape) < 2 or self._axis < len(shape) - 2:
            return False
        expected = [*self.shape[:-2], 1, 1]
        expected[self._axis] = self.shape[self._axis]
        return list(shape) == expected

    @property
    def is_in_blocks(self) -> bool:
        return self._block > 0

    @property
    def rule(self) -> str:
        """The formula, in words."""
        if self.scale.size == 1 and (self.zero is None or self.zero.size == 1):
            zero = exact(self.zero.numpy().flat[0]) if self.zero else "0"
            return f"real = (stored − {zero}) × {exact(self.scale.numpy().flat[0])}"
        each = "index"
        if self._block > 0:
            each = f"block of {self._block}"
        zero = "zero point" if self.zero else "0"
        if self.zero and self.zero.size == 1:
            zero = exact(self.zero.numpy().flat[0])
        rule = f"real = (stored − {zero}) × scale, with a scale for each {each} on axis {self._axis}"
        if self._block <= 0 and len(self.scale.shape) > 2:
            return f"{rule} of each matrix"
        return rule

    def _spread(self, part: Tensor, window: Window) -> Array:
        """The values of the scale or zero point, ready to broadcast over the window."""
        if part.size == 1:
            return as_real(part.numpy()).reshape(())
        if self._block <= 0 and len(part.shape) > 1:
            own = [range(1) if size == 1 else span for size, span in zip(part.shape, window, strict=True)]
            return as_real(part.read(tuple(own)))
        along = window[self._axis]
        if self._block <= 0:
            later_axes = [1] * (len(window) - self._axis - 1)
            return as_real(part.read((along,))).reshape(-1, *later_axes)
        block_numbers = np.arange(along.start, along.stop, along.step) // self._block
        needed = range(int(block_numbers.min()), int(block_numbers.max()) + 1)
        values = part.read((*window[: self._axis], needed, *window[self._axis + 1 :]))
        return as_real(values).take(block_numbers - needed.start, self._axis)

    def read(self, window: Window) -> Array:
        stored = as_real(self.stored.read(window))
        if not stored.size:
            return stored.astype(self.dtype)
        zero = self._spread(self.zero, window) if self.zero else 0
        steps = np.subtract(stored, zero, dtype=np.float64).astype(np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(steps * self._spread(self.scale, window)).astype(self.dtype)

    def check_scannable(self, count: int) -> None:
        self.stored.check_scannable(count)
