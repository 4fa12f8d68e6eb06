"""`Recipe`: an example that is written once for all versions of an operator, and small arrays to write one with."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from onnx_explorer.tensors.dtypes import Array


class Recipe(NamedTuple):
    title: str  # what it shows, in the 21 characters that the menu has room for
    inputs: Sequence[object]  # the first ones
    named: Mapping[str, object]  # Each is an input or an attribute, whichever the version has.
    outputs: int


# By operator, the best first. Where several have one title, a version gets the first that fits it.
Recipes: TypeAlias = dict[str, list[Recipe]]


def recipe(title: str, /, *inputs: object, outputs: int = 1, **named: object) -> Recipe:
    return Recipe(title, inputs, named, outputs)


def counting(*shape: int) -> Array:
    """1, 2, 3 and so on, in this shape."""
    return np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape)


def ones(*shape: int) -> Array:
    return np.ones(shape, np.float32)


def zeros(*shape: int) -> Array:
    return np.zeros(shape, np.float32)


def eye(size: int) -> Array:
    return np.eye(size, dtype=np.float32)


def floats(values: object) -> Array:
    return np.array(values, np.float32)


def int64(values: ArrayLike) -> Array:
    return np.array(values, np.int64)


def int32(values: ArrayLike) -> Array:
    return np.array(values, np.int32)


def int8(values: ArrayLike) -> Array:
    return np.array(values, np.int8)


def uint8(values: ArrayLike) -> Array:
    return np.array(values, np.uint8)


def bools(values: ArrayLike) -> Array:
    return np.array(values, np.bool_)


def strings(values: ArrayLike) -> Array:
    return np.array(values, object)


AROUND_ZERO = floats([-3, -1, -0.5, 0, 0.5, 1, 3])
# A normalisation takes these rows to the same one.
LIKE_ROWS = floats([[1, 1, 3, 3], [100, 100, 300, 300]])
# Three tokens. Each query is like one key alone, and so fetches that key's value.
QUERIES = floats([[[0, 0, 9], [9, 0, 0], [0, 9, 0]]])
KEYS = eye(3)[None] * 9
VALUES = counting(1, 3, 3)
# One vector at four positions, and the tables that turn it by a right angle at each.
ARROWS = floats([[[1, 0]] * 4])
COSINES = floats([[1], [0], [-1], [0]])
SINES = floats([[0], [1], [0], [-1]])
# Four steps of one number. With one hidden unit, each gate has one weight.
PULSE = floats([0, 1, 0, 0]).reshape(4, 1, 1)
