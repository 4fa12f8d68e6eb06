"""`ox.infer_shapes`, and inferred types for the layers above."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from onnx import GraphProto, ValueInfoProto

from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, Worker, worker
from onnx_explorer.model.dimensions import InputShapes, Shapes, dimension_names, resized
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx
from onnx_explorer.model.value_types import ValueType
from onnx_explorer.shapes.inference import Inference, infer
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.walker import Frame
from onnx_explorer.steps import Steps, finish
from onnx_explorer.wording import text

_MOST_CRASHES = 4

_value_type = functools.lru_cache(maxsize=4096)(Known.value_type)


class Types:
    """Each value's inferred type; before inference, its stored one."""

    def __init__(self, model: Model | None = None, inference: Inference | None = None) -> None:
        self._by_graph: Mapping[Graph, Mapping[str, Known]] = {}
        self.findings = inference.findings if inference else ()
        if model and inference:
            self._by_graph = dict(zip(model.graphs, inference.types, strict=True))

    @classmethod
    def of_run(cls, model: Model, found: Mapping[Value, Known]) -> "Types":
        types = [
            {value.name: found[value] for value in graph.values if value in found} for graph in model.graphs
        ]
        return cls(model, Inference(types, ()))

    @property
    def are_inferred(self) -> bool:
        return bool(self._by_graph)

    def known(self, value: Value) -> Known:
        return self._by_graph.get(value.graph, {}).get(value.name, Known())

    def of(self, value: Value) -> ValueType | None:
        if not self._by_graph.get(value.graph) or value.constant:
            return value.stated_type
        return _value_type(self.known(value))


def inferring(
    model: Model, shapes: InputShapes, where: Worker = worker, visit: Callable[[Frame], Any] | None = None
) -> Steps[Inference]:
    skeleton, skipped = for_onnx(model).SerializeToString(), set[str]()
    while True:
        try:
            return (yield from where.steps(infer, skeleton, shapes, visit, skipped))
        except CrashError as crash:
            if crash.trace is None or len(skipped) >= _MOST_CRASHES:
                raise Error(
                    f"Shape inference crashed ({crash.cause}). The model is probably malformed: run ox.check."
                ) from None
            skipped.add(crash.trace)


def infer_types(model: Model, shapes: Shapes | None = None) -> Types:
    return Types(model, finish(inferring(model, resized(model, shapes))))


def infer_shapes(model: ModelSource, shapes: Shapes | None = None) -> Model:
    """The model with the type and shape of every value stored in it, as far as they can be known.

    `shapes` maps input names to shapes, or dimension names to sizes. Shapes that the model stored before
    are replaced. The result's `findings` list those that were stale, and say where inference stopped.
    """
    model = load(model)
    return with_inferred(model, resized(model, shapes))


def with_inferred(model: Model, shapes: InputShapes) -> Model:
    inference = finish(inferring(model, shapes))
    draft, claims = Draft(model), set(dimension_names(shapes)) | set(dimension_names(resized(model, None)))
    protos = functools.cache(Known.type_proto)
    for graph, types in zip(model.graphs, inference.types, strict=True):
        body = draft.body(graph)
        ends = [*body.input, *body.output] if isinstance(body, GraphProto) else []
        for info in ends:
            value = next(
                (
                    scope.values_by_name[name]
                    for scope in graph.enclosing()
                    if (name := text(info.name)) in scope.values_by_name
                ),
                None,
            )
            if value and (value.origin != "initializer" or value in graph.outputs):
                found = (
                    inference.types[model.graphs.index(value.graph)] if value.graph is not graph else types
                )
                _restate(info, found.get(value.name, Known()), claims, is_main=graph is model.graph)
        stated = {text(info.name) for info in ends} | {value.name for value in graph.initializers}
        described = {text(info.name): info for info in graph.proto.value_info}
        del body.value_info[:]
        for name, known in types.items():
            if name not in stated and known.is_typed:
                info = body.value_info.add(name=name)
                if name in described:
                    info.CopyFrom(described[name])  # for its doc string and metadata
                info.type.CopyFrom(protos(known))
    return draft.finish(inference.findings)


def _restate(info: ValueInfoProto, found: Known, claims: set[str], is_main: bool) -> None:
    """An output keeps the name that it gave an unknown size, unless that claims to equal an input's."""
    stored = Known.of_type(info.type)
    if not found.is_typed and stored.container:
        return
    kept = stored.with_sizes(lambda size: size if isinstance(size, str) and size not in claims else None)
    shape = found.shape
    if shape is None and is_main:
        shape = kept.shape  # onnx requires a rank here.
    elif shape is not None and kept.shape is not None and len(kept.shape) == len(shape):
        shape = tuple(old if new is None else new for old, new in zip(kept.shape, shape, strict=True))
    denotation = info.type.denotation
    if (known := Known(found.element or stored.element, shape, found.container)).is_typed and known != stored:
        info.type.CopyFrom(known.type_proto())
        if denotation:
            info.type.denotation = denotation
