"""Attributes, element types and opsets, from the plain Python that users give for them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from onnx import AttributeProto, TensorProto, defs, helper

from onnx_explorer.arguments import checked_text, is_whole_number
from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_tensor_proto
from onnx_explorer.model.attributes import AttributeReference
from onnx_explorer.model.schemas import Schema, kind_wanted, signature
from onnx_explorer.model.usage import unknown_attribute
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.wording import shorten

# A NumPy type or its name, or a `TensorProto.DataType` or its name.
ElementType: TypeAlias = DTypeLike | int

_ELEMENT_ATTRIBUTES = ("to", "dtype", "output_dtype", "stash_type")


def checked_opset(version: object) -> int:
    newest = defs.onnx_opset_version()
    message = f"The installed onnx has opsets 1 to {newest}, and no {version!r}."
    if not is_whole_number(version) or version < 1:
        raise Error(message)
    if version > newest:
        raise Error(f"{message} Upgrade onnx, or use one of those.")
    return int(version)


def element_code(given: ElementType) -> int:
    """The `TensorProto.DataType`."""
    code = _find_element_code(given)
    if code not in helper.get_all_tensor_dtypes():
        raise Error(
            f'{given!r} is not an element type. Use one such as "float32", np.int64 or onnx.TensorProto.BOOL.'
        )
    return code


def _find_element_code(given: ElementType | None) -> int:
    if isinstance(given, int | np.integer):
        return int(given) if is_whole_number(given) else TensorProto.UNDEFINED
    if isinstance(given, str) and given.isascii() and given.upper() in TensorProto.DataType.keys():  # noqa: SIM118  It is no dict.
        return TensorProto.DataType.Value(given.upper())
    if given is None:  # NumPy would take it for float64.
        return TensorProto.UNDEFINED
    try:
        return code_of(np.dtype(given)) or TensorProto.UNDEFINED
    except (TypeError, ValueError, SyntaxError):  # NumPy parses text such as "i4,(" as Python.
        return TensorProto.UNDEFINED


def make_attribute(name: str, value: object, schema: Schema | None) -> AttributeProto:
    """An attribute of the kind that the schema asks for, so that 1 can be a FLOAT and [] has a kind."""
    checked_text(name, "An attribute's name")
    kind = _kind_of_attribute(name, schema) if schema else None
    if isinstance(value, AttributeReference):
        return AttributeProto(name=name, ref_attr_name=value.name, type=kind)
    try:
        value = _as_onnx_takes_it(name, value, kind)
        return _attribute(name, value, kind)
    except (TypeError, ValueError, OverflowError, AssertionError):  # onnx asserts that a list's kind fits.
        wanted = kind or "a number, string, array or graph, or a list of one of them"
        message = f"Attribute {name!r} must be {wanted}, which {shorten(repr(value), 60)} is not."
        if schema:
            message += f" The signature is {signature(schema)}."
        raise Error(message) from None


def _kind_of_attribute(name: str, schema: Schema) -> str:
    declared = schema.attributes.get(name)
    if declared is None:
        fault = unknown_attribute(name, schema)
        raise Error(f"{fault.message} {fault.hint}")
    return kind_wanted(declared)


def _as_onnx_takes_it(name: str, value: Any, kind: str | None) -> object:
    if kind == "INT" and name in _ELEMENT_ATTRIBUTES and not isinstance(value, int | np.integer):
        return element_code(value)
    if kind == "TENSOR" or (kind is None and isinstance(value, np.ndarray)):
        return to_tensor_proto(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def _attribute(name: str, value: Any, kind: str | None) -> AttributeProto:
    if not isinstance(value, str):  # Python would read a number from it.
        if kind == "FLOAT":
            value = float(value)
        elif kind == "FLOATS":
            value = [float(each) for each in value]
    made = helper.make_attribute(name, value, attr_type=getattr(AttributeProto, kind) if kind else None)
    if made.type == AttributeProto.FLOAT and np.isinf(made.f) and np.isfinite(value):
        raise OverflowError  # of float32
    return made
