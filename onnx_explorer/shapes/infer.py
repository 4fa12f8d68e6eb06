"""Infer the type of every value with onnx, in the worker process."""

import contextlib
from typing import TypeAlias

import onnx
from onnx import GraphProto, ModelProto

from onnx_explorer.errors import Error
from onnx_explorer.isolation import worker
from onnx_explorer.model.graph import Graph, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import nested
from onnx_explorer.model.types import ValueType, read_type
from onnx_explorer.model.weights import is_external, is_lifted
from onnx_explorer.steps import Steps, awaiting
from onnx_explorer.wording import text

# For each graph, in the order of `Index.graphs`: name to type.
GraphTypes: TypeAlias = list[dict[str, ValueType]]


class Types:
    """The best known type of each value: inferred where that is known, else as stored."""

    def __init__(self, by_graph: dict[Graph, dict[str, ValueType]] | None = None) -> None:
        self._by_graph = by_graph or {}

    def of(self, value: Value) -> ValueType | None:
        if value._origin == "initializer":
            return value._type()
        return self._by_graph.get(value._graph, {}).get(value.name) or value._type()


def inferring(model: Model) -> Steps[Types]:
    with contextlib.suppress(Error, RuntimeError):
        found = yield from awaiting(worker.submit(_infer, model._proto.SerializeToString()))
        return Types(dict(zip(model._index.graphs, found, strict=False)))
    return Types()


def infer_types(model: Model) -> Types:
    with contextlib.suppress(Error, RuntimeError):
        found = worker.call(_infer, model._proto.SerializeToString())
        return Types(dict(zip(model._index.graphs, found, strict=False)))
    return Types()


def _infer(skeleton: bytes) -> GraphTypes:
    proto = ModelProto.FromString(skeleton)
    graph = proto.graph
    declared = {each.name for each in graph.input}
    for index in reversed(range(len(graph.initializer))):
        tensor = graph.initializer[index]
        if is_lifted(tensor) or is_external(tensor):
            if tensor.name not in declared:
                graph.input.append(
                    onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
            del graph.initializer[index]
    proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
    found: GraphTypes = []
    for body in nested([proto.graph, *proto.functions]):
        infos = [*body.value_info, *body.output] if isinstance(body, GraphProto) else []
        found.append({text(i.name): _anonymous(known) for i in infos if (known := read_type(i.type))})
    return found


def _anonymous(known: ValueType) -> ValueType:
    if known.shape is None:
        return known
    return known._replace(
        shape=tuple(None if str(size).startswith("unk__") else size for size in known.shape)
    )
