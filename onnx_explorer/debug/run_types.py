"""The types that values really had in a run, by id."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, TypeAlias

from onnx import TensorProto

from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.model.graph import Value
from onnx_explorer.shapes.known import Known, either
from onnx_explorer.tensors.dtypes import code_of

RunTypes: TypeAlias = Mapping[str, Known]


def fed_types(request: RunRequest) -> RunTypes:
    return {value.id: _common_type(value, [request.feeds.get(value.name)]) for value in request.model.inputs}


def recorded_types(request: RunRequest, places: Mapping[Value, Mapping[Any, Any]]) -> RunTypes:
    """Of the feeds, and of each value in `places`, which holds what it was in each of its passes."""
    recorded = {value.id: _common_type(value, passes.values()) for value, passes in places.items()}
    return {**fed_types(request), **recorded}


def _common_type(value: Value, passes: Iterable[Any]) -> Known:
    kinds = {(each.dtype, each.shape) for each in passes if hasattr(each, "dtype")}
    if not kinds:  # It is a sequence, a map or an empty optional.
        return Known.of_type(value.graph.declared_type(value.name))
    return reduce(either, (Known(code_of(dtype) or TensorProto.UNDEFINED, shape) for dtype, shape in kinds))
