"""`ox.infer_shapes`, and inferred types for the layers above."""

import functools
from collections.abc import Mapping

from onnx import GraphProto, TypeProto, ValueInfoProto

from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, Worker, worker
from onnx_explorer.model.dimensions import InputShapes, Shapes, dimension_names, input_shapes, resized
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx
from onnx_explorer.model.protos import Body
from onnx_explorer.model.value_types import Shape, ValueType
from onnx_explorer.shapes.inference import Inference, Visit, by_graph, infer
from onnx_explorer.shapes.known import Known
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
    def of_run(cls, model: Model, found: Mapping[Value, Known], rest: Inference | None = None) -> "Types":
        """The types that the values had in a run. `rest` answers for those that were not seen."""
        types = by_graph(model, found)
        if rest:
            types = [{**inferred, **seen} for inferred, seen in zip(rest.types, types, strict=True)]
        return cls(model, Inference(types, ()))

    @property
    def are_inferred(self) -> bool:
        return bool(self._by_graph)

    def known(self, value: Value) -> Known:
        return self._by_graph.get(value.graph, {}).get(value.name, Known())

    def of(self, value: Value) -> ValueType | None:
        if not self._by_graph.get(value.graph) or value.is_constant:
            return value.stated_type
        return _value_type(self.known(value))


def inferring(
    model: Model, shapes: InputShapes, where: Worker = worker, visit: Visit | None = None
) -> Steps[Inference]:
    """Infer in a worker. A node that crashes it is skipped in the next attempt."""
    skeleton = for_onnx(model).SerializeToString()
    skipped: set[str] = set()
    while True:
        try:
            return (yield from where.steps(infer, skeleton, shapes, visit, skipped))
        except CrashError as crash:
            if crash.trace is None or len(skipped) >= _MOST_CRASHES:
                raise Error(
                    f"Shape inference crashed ({crash.cause}). Run ox.check, which may find a fault in the model."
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
    """`infer_shapes`, for input shapes that have been checked."""
    inference = finish(inferring(model, shapes))
    types = Types(model, inference)
    input_dimensions = {*dimension_names(shapes), *dimension_names(input_shapes(model))}
    type_proto = functools.cache(Known.type_proto)
    draft = Draft(model)
    for graph, found in zip(model.graphs, inference.types, strict=True):
        body = draft.body(graph)
        stated = {value.name for value in graph.initializers}
        if isinstance(body, GraphProto):
            for info in (*body.input, *body.output):
                stated.add(text(info.name))
                value = graph.visible_value(text(info.name))
                if value and (value.origin != "initializer" or value in graph.outputs):
                    _restate(info, types.known(value), input_dimensions, graph.is_main)
        inner = {
            name: type_proto(known) for name, known in found.items() if known.is_typed and name not in stated
        }
        _replace_value_info(body, graph.proto, inner)
    return draft.finish().with_findings(inference.findings)


def _replace_value_info(body: Body, original: Body, types: Mapping[str, TypeProto]) -> None:
    old_infos = {text(info.name): info for info in original.value_info}
    del body.value_info[:]
    for name, kind in types.items():
        info = body.value_info.add(name=name)
        if name in old_infos:
            info.CopyFrom(old_infos[name])  # for its doc string and metadata
        info.type.CopyFrom(kind)


def _restate(info: ValueInfoProto, found: Known, input_dimensions: set[str], is_main: bool) -> None:
    """Write what was found into a graph's input or output."""
    stored = Known.of_type(info.type)
    if not found.is_typed and stored.container:
        return
    shape = found.shape
    kept = _names_to_keep(stored, input_dimensions)
    if shape is None and is_main:
        shape = kept  # onnx requires a rank here.
    elif shape is not None and kept is not None and len(kept) == len(shape):
        shape = tuple(old if new is None else new for old, new in zip(kept, shape, strict=True))
    known = Known(found.element or stored.element, shape, found.container)
    if not known.is_typed or known == stored:
        return
    denotation = info.type.denotation
    info.type.CopyFrom(known.type_proto())
    if denotation:
        info.type.denotation = denotation


def _names_to_keep(stored: Known, input_dimensions: set[str]) -> Shape | None:
    """An output keeps the name that it gave an unknown size, unless that claims to equal an input's."""
    if stored.shape is None:
        return None
    return tuple(
        size if isinstance(size, str) and size not in input_dimensions else None for size in stored.shape
    )
