"""Which output of a model is a choice of class, and whether two models choose alike."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.debug.blame import REQUANTISING
from onnx_explorer.model.graph import Value
from onnx_explorer.tensors.dtypes import Array, as_real, category

_LABELS = re.compile("label|class|pred", re.IGNORECASE)
_SCORES = re.compile("logit|prob|softmax", re.IGNORECASE)
_NOT_SCORES = re.compile("hidden|embed|feat|pool|state|present|box|latent|attention", re.IGNORECASE)
_PASSING_ON = (*REQUANTISING, "Cast", "Identity", "Reshape", "Flatten", "Squeeze")
_HEADS = ("Gemm", "MatMul", "Add", "Conv", "GlobalAveragePool", "QGemm", "QLinearMatMul", "QLinearAdd")
_LONGEST_WAY_BACK = 8


class Choice(NamedTuple):
    """An output of the reference, and the axis of its classes. With no axis, it holds the labels themselves."""

    output: str
    axis: int | None

    def agreeing(self, a: Any, b: Any) -> Array:
        """A flag for each choice in one sample. Scores with a NaN choose nothing."""
        left, right = np.asarray(a), np.asarray(b)
        if self.axis is None:
            return np.asarray(left == right) if left.shape == right.shape else np.zeros(left.shape, bool)
        if not left.size or left.ndim <= max(self.axis, 0):
            return np.zeros(0, bool)
        left = as_real(left)
        chosen = left.argmax(self.axis)
        if left.shape != right.shape or category(right.dtype) not in ("float", "int"):
            return np.zeros(chosen.shape, bool)
        right = as_real(right)
        has_nan = np.isnan(left).any(self.axis) | np.isnan(right).any(self.axis)
        return np.asarray((chosen == right.argmax(self.axis)) & ~has_nan)


def choice_among(outputs: list[Value], found: Mapping[str, Any]) -> Choice | None:
    """The first output that holds labels or the scores of classes, judged by its name, shape and last node."""
    for value in outputs:
        array = found[value.name]
        if not isinstance(array, np.ndarray):
            continue
        operator = _last_operator(value)
        if category(array.dtype) in ("int", "string"):
            if _LABELS.search(value.name) or operator == "ArgMax" or operator.endswith("Classifier"):
                return Choice(value.name, None)
        elif category(array.dtype) == "float" and array.ndim:
            axis = 1 if array.ndim > 3 else -1  # Pictures have their classes before their pixels.
            if array.shape[axis] > 1 and _holds_scores(value.name, operator, array.shape):
                return Choice(value.name, axis)
    return None


def _holds_scores(name: str, operator: str, shape: tuple[int, ...]) -> bool:
    if _SCORES.search(name):
        return True
    if _NOT_SCORES.search(name):
        return False
    is_one_row_each = len(shape) >= 2 and all(size == 1 for size in shape[2:])
    return operator.endswith(("Softmax", "Classifier")) or (is_one_row_each and operator in _HEADS)


def _last_operator(value: Value) -> str:
    node = value.producer
    for _ in range(_LONGEST_WAY_BACK):
        source = node.input_at(0) if node and node.op_type in _PASSING_ON else None
        if source is None:
            break
        node = source.producer
    return node.op_type if node else ""
