"""Reads an answer as the kind of thing that was asked for, however it was typed."""

import numbers
import re
from collections.abc import Iterator, KeysView, ValuesView

import numpy as np
from onnx import FunctionProto, GraphProto, NodeProto, TensorProto

from onnx_explorer.builder.builder import Builder
from onnx_explorer.builder.var import Var
from onnx_explorer.course.exercise import Wrong
from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.formats.load import load, parse
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.operators.definition import Operator
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.tensors.ort_values import is_ort_value

_COLLECTIONS = (list, tuple, set, frozenset, KeysView, ValuesView, Iterator)
_BETWEEN_NUMBERS = re.compile(r"[\s,()\[\]x×]+")
_BETWEEN_NAMES = re.compile(r"""[\s,()\[\]'"]+""")


def wrong_kind(answer: object, wanted: str) -> Wrong:
    """The refusal of an answer that is not even the right kind of thing."""
    return Wrong(f"This asks for {wanted}, and your answer is of type {type(answer).__name__}.")


def as_array(answer: object, wanted: str = "an array of numbers") -> Array:
    """Numbers of any shape, as float64: a list, an array, a tensor, or text such as "1, 2, 3"."""
    if isinstance(answer, str):
        try:
            return np.array([float(each) for each in _split(answer, _BETWEEN_NUMBERS)])
        except ValueError:
            raise wrong_kind(answer, wanted) from None
    try:
        if isinstance(answer, TensorProto | Value) or is_ort_value(answer):
            array = np.asarray(to_numpy(answer))
        else:
            array = np.asarray(answer)
        if _holds_real_numbers(array):
            return array.astype(np.float64)
    except (Error, OverflowError, TypeError, ValueError):
        pass
    raise wrong_kind(answer, wanted)


def as_number(answer: object) -> float:
    """One number, bare or in an array."""
    if isinstance(answer, bool | np.bool_):
        raise wrong_kind(answer, "a number")
    array = as_array(answer, "a number")
    if array.size != 1:
        raise Wrong(f"This asks for one number, and you gave {array.size}.")
    return float(array.item())


def as_integers(answer: object) -> tuple[int, ...]:
    """A shape, a permutation or a list of tokens."""
    values = as_array(answer, "a list of whole numbers").ravel().tolist()
    for value in values:
        if not value.is_integer():
            raise Wrong(f"This asks for whole numbers, and {value:g} is not one.")
    return tuple(map(int, values))


def as_shape(answer: object) -> tuple[int, ...]:
    """A shape whose sizes are all known."""
    if isinstance(answer, Value) or (isinstance(answer, np.ndarray) and answer.ndim > 1):
        raise Wrong("This asks for a shape, and you gave the thing that has it. Read its .shape.")
    if isinstance(answer, list | tuple):
        for size in answer:
            if size is None or isinstance(size, str):
                raise Wrong(f"This asks for a number for every size, and {size!r} is still open.")
    return as_integers(answer)


def only_item(answer: object) -> object:
    """What a list or array of one thing holds. Any other answer comes back as it is."""
    if isinstance(answer, np.ndarray) and answer.size == 1:
        return answer.item()
    if isinstance(answer, list | tuple | set | frozenset) and len(answer) == 1:
        return next(iter(answer))
    return answer


def as_name(answer: object) -> str:
    """A word or an id. A node, a value or an operator stands for its own."""
    name = only_item(answer)
    if isinstance(name, Node | Value):
        name = name.id
    elif isinstance(name, NodeProto | Operator):
        name = name.name
    if isinstance(name, list | tuple | set | frozenset):
        raise Wrong(f"This asks for one name, and you gave {len(name)}.")
    if not isinstance(name, str):
        raise wrong_kind(answer, "a name in quotes")
    return name.strip().strip("'\"`")


def as_word(answer: object) -> str:
    """A name whose spelling is not the point, in lower case and with only its letters and digits."""
    return re.sub(r"[\W_]", "", as_name(answer).lower())


def as_names(answer: object) -> frozenset[str]:
    """Several names, in any order."""
    if isinstance(answer, np.ndarray):
        answer = answer.tolist()
    if isinstance(answer, str):
        return frozenset(_split(answer, _BETWEEN_NAMES))
    if not isinstance(answer, _COLLECTIONS):
        raise wrong_kind(answer, "a list of names")
    return frozenset(map(as_name, answer))


def as_model(answer: object) -> Model:
    """A model in any form that `ox.load` takes, its text, or the builder that holds it."""
    if isinstance(answer, Builder):
        return answer.build()
    if isinstance(answer, Var):
        raise Wrong("That is a value in a model. Pass it to b.output, and answer with b.build().")
    if isinstance(answer, GraphProto):
        raise Wrong("That is a graph. helper.make_model makes a model of it.")
    if isinstance(answer, str) and "=>" in answer:
        return parse(answer)
    if isinstance(getattr(answer, "model", None), Model):
        raise Wrong(f"That is a result, of type {type(answer).__name__}. The model is its .model.")
    if isinstance(answer, numbers.Number | np.ndarray | NodeProto | FunctionProto | dict | list | tuple):
        raise wrong_kind(answer, "a model")
    model = load(answer)  # type: ignore[arg-type]
    for finding in model.findings:
        if finding.code in ("external-data", "tensor-data"):
            raise Wrong(f"{finding.message} {finding.hint}")
    return model


def _split(words: str, separator: re.Pattern[str]) -> list[str]:
    return [each for each in separator.split(words) if each]


def _holds_real_numbers(array: Array) -> bool:
    if array.dtype == object:  # NumPy would read None as NaN.
        return all(isinstance(each, numbers.Number) for each in array.flat)
    return array.dtype.kind not in "cSU"
