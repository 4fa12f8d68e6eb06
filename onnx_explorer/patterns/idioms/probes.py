"""Run a few nodes on made-up numbers, and tell which known function they compute.

Each step is remembered, so the equal blocks of a model share one evaluation.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnx_explorer.tensors.dtypes import Array


@dataclass(frozen=True, eq=False, slots=True)
class Probe:
    """What a value holds when the source holds `SOURCE`. Any reduction runs along the rows."""

    values: Array
    name: str = ""  # of the idiom that gives these values


def _erf(x: Array) -> Array:
    return np.array([math.erf(each) for each in x.flat]).reshape(x.shape)


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _mean(x: Array) -> Array:
    return np.asarray(np.atleast_1d(x).mean(-1, keepdims=True))


def _by_rms(x: Array) -> Array:
    return np.asarray(x / np.sqrt(_mean(x * x)))


# The rows differ in mean and spread, and are wide enough for an epsilon not to show.
_X = np.linspace(-1, 1, 24) ** 3 * [[5], [9], [40]] + np.linspace(-2, 2, 24) + [[0.3], [-1.1], [6]]
SOURCE = Probe(_X)
SCALE = Probe(np.linspace(0.6, 1.7, 24))
BIAS = Probe(np.linspace(0.9, -0.4, 24))

OPERATIONS: dict[str, Callable[..., Array]] = {
    "Add": lambda a, b: a + b,
    "Sum": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": lambda a, b: a / b,
    "Pow": lambda a, b: a**b,
    "Max": lambda a, b: np.maximum(a, b),  # noqa: PLW0108 - A ufunc would write into a third operand.
    "Min": lambda a, b: np.minimum(a, b),  # noqa: PLW0108
    "Neg": lambda x: -x,
    "Sqrt": lambda x: x**0.5,
    "Reciprocal": lambda x: 1 / x,
    "Exp": lambda x: math.e**x,
    "Tanh": lambda x: 2 * _sigmoid(2 * x) - 1,
    "Relu": lambda x: np.maximum(x, 0),
    "Erf": _erf,
    "Sigmoid": _sigmoid,
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "Clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "ReduceMean": _mean,
    "GlobalAveragePool": _mean,
}

_CENTRED = _by_rms(_X - _mean(_X))
_NORMS = [
    ("LayerNorm", _CENTRED),
    ("LayerNorm", _CENTRED * SCALE.values),
    ("LayerNorm", _CENTRED + BIAS.values),
    ("LayerNorm", _CENTRED * SCALE.values + BIAS.values),
    ("RMSNorm", _by_rms(_X)),
    ("RMSNorm", _by_rms(_X) * SCALE.values),
]
_ACTIVATIONS = [
    ("GELU", _X / 2 * (1 + _erf(_X / math.sqrt(2)))),
    ("GELU", _X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (_X + 0.044715 * _X**3)))),
    ("SiLU", _X * _sigmoid(_X)),
    ("HardSwish", _X * np.clip(_X / 6 + 0.5, 0, 1)),
]
_NAMES = [name for name, _ in _NORMS + _ACTIVATIONS]
_EXPECTED = np.array([values for _, values in _NORMS + _ACTIVATIONS])
_ALLOWED = 4e-4 * (1 + np.abs(_EXPECTED))  # Room for constants that were rounded to float16.


@functools.lru_cache(maxsize=256)
def constant(number: float) -> Probe:
    return Probe(np.array(number))


@functools.lru_cache(maxsize=2048)
def applied(operation: str, *arguments: Probe) -> Probe | None:
    """None if the operation does not take that many arguments."""
    with np.errstate(all="ignore"):
        try:
            values = np.asarray(OPERATIONS[operation](*(each.values for each in arguments)))
        except TypeError:
            return None
        if values.shape != _X.shape:
            return Probe(values)
        agrees = (np.abs(values - _EXPECTED) <= _ALLOWED).all(axis=(1, 2))
    return Probe(values, _NAMES[agrees.argmax()] if agrees.any() else "")
