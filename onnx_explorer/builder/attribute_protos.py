"""Attributes and element types, from the plain Python that users give for them."""

from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, helper

from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_tensor_proto
from onnx_explorer.model.attributes import AttributeReference
from onnx_explorer.model.schemas import Schema, kind_wanted, signature
from onnx_explorer.model.usage import unknown_attribute
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.wording import shorten

_ELEMENT_ATTRIBUTES = ("to", "dtype", "output_dtype", "stash_type")


def element_code(given: Any) -> int:
    """From a NumPy type, its name, or a `TensorProto.DataType` or its name."""
    if isinstance(given, int) and given in helper.get_all_tensor_dtypes():
        return given
    if isinstance(given, str) and given.upper() in TensorProto.DataType.keys()[1:]:
        return TensorProto.DataType.Value(given.upper())
    try:
        code = None if given is None else code_of(np.dtype(given))
    except TypeError:
        code = None
    if code is None:
        raise Error(
            f'{given!r} is not an element type. Use one such as "float32", np.int64 or onnx.TensorProto.BOOL.'
        )
    return code


def make_attribute(name: str, value: Any, schema: Schema | None) -> AttributeProto:
    """Of the kind that the schema asks for, so that 1 can be a FLOAT and [] has a kind."""
    declared = schema.attributes.get(name) if schema else None
    if schema and not declared:
        raise Error(" ".join(unknown_attribute(name, schema)[1:]))
    kind = kind_wanted(declared) if declared else None
    if isinstance(value, AttributeReference):
        return AttributeProto(name=name, ref_attr_name=value.name, type=kind)
    try:
        if kind == "INT" and name in _ELEMENT_ATTRIBUTES and not isinstance(value, int | np.integer):
            value = element_code(value)
        elif kind == "TENSOR" or (kind is None and isinstance(value, np.ndarray)):
            value = to_tensor_proto(value)
        elif isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if kind in ("FLOAT", "FLOATS") and not isinstance(value, str):
            value = float(value) if kind == "FLOAT" else [float(each) for each in value]
        made = helper.make_attribute(name, value, attr_type=getattr(AttributeProto, kind) if kind else None)
        if made.type == AttributeProto.FLOAT and np.isinf(made.f) and np.isfinite(value):
            raise OverflowError
    except (TypeError, ValueError, OverflowError):
        wanted = (
            f"must be {kind}"
            if kind
            else "must be a number, string, array or graph, or a list of one of them"
        )
        advice = f" The signature is {signature(schema)}." if schema else ""
        raise Error(
            f"Attribute {name!r} {wanted}, which {shorten(repr(value), 60)} is not.{advice}"
        ) from None
    return made
