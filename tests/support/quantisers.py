"""A small classifier, and what ONNX Runtime's own tools make of it."""

import numpy as np
import onnx
from onnxruntime import quantization

from tests.support import models


def classifier():
    rng = np.random.default_rng(0)
    shapes = {"w1": (4, 3, 3, 3), "b1": (4,), "w2": (4, 4, 1, 1), "w3": (4, 4, 3, 3), "w4": (4, 5)}
    return models.parse(
        """classifier (float[1, 3, 8, 8] x) => (float[1, 5] y) {
            stem = Conv(x, w1, b1)
            left = Conv(stem, w2)
            right = Conv <pads = [1, 1, 1, 1]> (stem, w3)
            both = Add(left, right)
            pooled = GlobalAveragePool(both)
            flat = Flatten(pooled)
            y = MatMul(flat, w4)
        }""",
        weights={name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()},
    )


class _Samples(quantization.CalibrationDataReader):
    def __init__(self):
        pictures = np.random.default_rng(1).normal(size=(2, 1, 3, 8, 8)).astype(np.float32)
        self._feeds = ({"x": each} for each in pictures)

    def get_next(self):
        return next(self._feeds, None)


def quantised_classifier(form, folder):
    """`form` is QDQ, QOperator or dynamic."""
    source, target = folder / "float.onnx", folder / f"{form}.onnx"
    onnx.save(classifier(), source)
    if form == "dynamic":
        quantization.quantize_dynamic(source, target)
    else:
        quantization.quantize_static(source, target, _Samples(), quantization.QuantFormat[form])
    return onnx.load(target)
