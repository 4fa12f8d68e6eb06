"""Operators that onnx's evaluator lacks or gets wrong. It finds each by its class's name. This runs in the worker."""

import itertools
import math
from typing import Any

import numpy as np
from onnx.reference.op_run import OpRun
from onnx.reference.ops import load_op, op_max_pool

_RANDOM = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_SEED_STEP = 2_654_435_761  # Large, so that the later draws of one node are not the first of another.


def mended_operators(opset: int) -> list[type[OpRun]]:
    mended: list[type[OpRun]] = [ZipMap, MaxPool]
    mended += [_variant(name, _DrawingAnew, opset) for name in _RANDOM]
    if opset >= 12:
        mended.append(_variant("Dropout", _DrawingAnew, opset))
    if opset >= 15:
        mended.append(_variant("Bernoulli", _DrawingAnew, opset))
    if opset < 13:
        mended += [_variant(name, _OnFlattened, 13) for name in ("Softmax", "LogSoftmax", "Hardmax")]
    if 7 <= opset < 14:
        mended.append(BatchNormalization)
    if opset < 19:
        mended.append(DequantizeLinear)
    return mended


def _variant(name: str, change: type, opset: int) -> type[OpRun]:
    return type(name, (change, load_op("", name, opset)), {"op_domain": ""})


class _DrawingAnew(OpRun):
    """The evaluator starts again from the seed in each pass of a loop."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._draws = itertools.count()

    def _run(self, *inputs: Any, seed: float | None = None, **settings: Any) -> Any:
        if seed is not None:
            seed = (int(seed) + _SEED_STEP * next(self._draws)) % 2**32
        return super()._run(*inputs, seed=seed, **settings)  # type: ignore[safe-super, no-untyped-call]


class _OnFlattened(OpRun):
    """Before opset 13 a softmax works on all axes from `axis` on, and the evaluator applies the newer rule."""

    def _run(self, x: Any, **_: Any) -> Any:
        axis = next((each.i for each in self.onnx_node.attribute if each.name == "axis"), 1)
        rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
        self.axis = 1
        (result,) = super()._run(rows)  # type: ignore[safe-super, no-untyped-call]
        return (result.reshape(x.shape),)


class ZipMap(OpRun):
    op_domain = "ai.onnx.ml"

    def _run(self, x: Any, classlabels_int64s: Any = None, classlabels_strings: Any = None) -> Any:
        labels = list(classlabels_strings or classlabels_int64s)
        return ([dict(zip(labels, row.tolist(), strict=True)) for row in np.atleast_2d(x)],)

    def _check_and_fix_outputs(self, res: Any) -> Any:
        return res  # It would refuse a list of dicts.


class MaxPool(op_max_pool.MaxPool):
    """The evaluator's short cut for strides of 1 misplaces the padding and the indices."""

    def _run(self, x: Any, **settings: Any) -> Any:  # type: ignore[override]
        return self._max_pool(x, **settings)  # type: ignore[no-untyped-call]


class BatchNormalization(OpRun):
    """Before opset 14 the evaluator mixes the batch's own statistics in, as in training."""

    def _run(self, x: Any, *parameters: Any, epsilon: float, **_: Any) -> Any:
        if any(self.onnx_node.output[1:]):
            raise NotImplementedError("It has no training outputs for BatchNormalization before opset 14.")
        scale, bias, mean, variance = (each.reshape(-1, *[1] * (x.ndim - 2)) for each in parameters)
        return ((scale * (x - mean) / np.sqrt(variance + epsilon) + bias).astype(x.dtype),)


class DequantizeLinear(OpRun):
    """The evaluator has none before opset 19."""

    def _run(self, x: Any, scale: Any, zero: Any = 0, axis: int = 1, **_: Any) -> Any:
        along = []
        if scale.size > 1:
            along = [1] * x.ndim
            along[axis] = -1
        offset = np.reshape(zero, along if np.size(zero) > 1 else [])
        return (np.asarray((x.astype(np.int64) - offset).astype(np.float32) * scale.reshape(along)),)
