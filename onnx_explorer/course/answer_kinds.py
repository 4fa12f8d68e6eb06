"""Reads an answer as the kind of thing that was asked for, however it was typed."""

import numpy as np

from onnx_explorer.course.exercise import Wrong
from onnx_explorer.formats.load import load
from onnx_explorer.model.model import Model
from onnx_explorer.tensors.dtypes import Array


def wrong_kind(answer: object, wanted: str) -> Wrong:
    """The refusal of an answer that is not even the right kind of thing."""
    return Wrong(f"This asks for {wanted}, and your answer is of type {type(answer).__name__}.")


def as_array(answer: object, wanted: str = "an array of numbers") -> Array:
    """Numbers of any shape, as float64."""
    try:
        return np.asarray(answer, np.float64)
    except (TypeError, ValueError):
        raise wrong_kind(answer, wanted) from None


def as_number(answer: object) -> float:
    """One number, bare or in an array."""
    array = as_array(answer, "a number")
    if array.size != 1:
        raise Wrong(f"This asks for one number, and you gave {array.size}.")
    return float(array.item())


def as_integers(answer: object) -> tuple[int, ...]:
    """A shape, a permutation or a list of tokens."""
    return tuple(int(each) for each in as_array(answer, "a list of whole numbers").ravel())


def as_name(answer: object) -> str:
    """A word or an id. A node or a value stands for its id."""
    name = getattr(answer, "id", answer)
    if not isinstance(name, str):
        raise wrong_kind(answer, "a name in quotes")
    return name.strip()


def as_names(answer: object) -> frozenset[str]:
    """Several names, in any order."""
    if not isinstance(answer, list | tuple | set | frozenset):
        raise wrong_kind(answer, "a list of names")
    return frozenset(map(as_name, answer))


def as_model(answer: object) -> Model:
    """A model in any form that `ox.load` takes."""
    return load(answer)  # type: ignore[arg-type]
