"""New models from old ones, and skeletons in the form that onnx's own tools take."""

import math

from onnx import ModelProto, NodeProto, TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Graph, Node
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import Body, all_tensors, copy_of, nested
from onnx_explorer.model.weights import (
    INLINE_BYTES,
    LIFTED,
    Weights,
    forget_payload,
    is_external,
    is_lifted,
    unreadable,
)
from onnx_explorer.tensors.decode import Payload
from onnx_explorer.tensors.storage import Memory, Span

_NOWHERE = "#"  # onnx's checker does not look for a data file whose name starts with this.
_LONGEST_ARGUMENT = 100_000  # elements of an int64 tensor that an operator may take as sizes or indices


class Draft:
    """A copy of a skeleton to change. It shares the weights, which are never written to."""

    def __init__(self, model: Model, proto: ModelProto | None = None) -> None:
        self.original = model
        self.proto = copy_of(model._proto) if proto is None else proto
        self._lifted = list(model._weights.lifted)
        self._bodies: dict[Graph, Body] = {}

    def body(self, graph: Graph) -> Body:
        """Ask for one before adding or removing nodes: the first call pairs up all graphs."""
        if not self._bodies:
            bodies = nested([self.proto.graph, *self.proto.functions])
            self._bodies = dict(zip(self.original._index.graphs, bodies, strict=True))
        return self._bodies[graph]

    def node(self, node: Node) -> NodeProto:
        return self.body(node._graph).node[node._position]

    def attach(self, tensor: TensorProto, payload: Payload) -> None:
        forget_payload(tensor)
        attach(tensor, payload, self._lifted)

    def lift(self, tensor: TensorProto) -> None:
        lift(tensor, self._lifted)

    def finish(self, findings: tuple[Finding, ...] = ()) -> Model:
        weights = Weights(tuple(self._lifted), self.original._weights.files)
        return Model(
            self.proto,
            weights,
            Source(self.original._source.name, is_edited=True),
            unreadable(self.proto, weights) + findings,
        )


def twin_of(model: Model) -> Model:
    """The same model, with nodes and values of its own."""
    return Model(model._proto, model._weights, model._source, model._findings, model._optimizations)


def attach(tensor: TensorProto, payload: Payload, lifted: list[Payload]) -> None:
    tensor.external_data.add(key=LIFTED, value=str(len(lifted)))
    lifted.append(payload)


def lift(tensor: TensorProto, lifted: list[Payload]) -> None:
    """Move large raw data out of a tensor, so that its skeleton stays small."""
    if len(data := tensor.raw_data) > INLINE_BYTES:
        tensor.ClearField("raw_data")
        attach(tensor, Payload(Span(Memory(data), 0, len(data))), lifted)


def is_argument(tensor: TensorProto) -> bool:
    """Whether inference may need the values, as it does for a Reshape's target."""
    most = _LONGEST_ARGUMENT if tensor.data_type in (TensorProto.INT64, TensorProto.INT32) else 64
    return math.prod(tensor.dims) <= most


def for_onnx(model: Model) -> ModelProto:
    """A skeleton that needs no file: arguments are inside it, and other weights are external to nowhere."""
    proto, weights = copy_of(model._proto), model._weights
    for tensor in all_tensors(proto) if weights.lifted or weights.files else ():
        if not (is_lifted(tensor) or is_external(tensor)):
            continue
        try:
            if is_argument(tensor):
                weights.embed(tensor)
                continue
        except Error:
            pass  # `findings` and the checker report it.
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = _NOWHERE + entry.value
        if is_lifted(tensor):
            was = "ever" if tensor.HasField("data_location") else "never"
            tensor.external_data.insert(
                0, type(tensor.external_data[0])(key="location", value=_NOWHERE + was)
            )
            tensor.data_location = TensorProto.EXTERNAL
    return proto


def from_onnx(proto: ModelProto) -> ModelProto:
    """Undo `for_onnx`, in place."""
    for tensor in filter(is_external, all_tensors(proto)):
        if is_lifted(tensor):
            tensor.data_location = TensorProto.DEFAULT
            if tensor.external_data.pop(0).value == _NOWHERE + "never":
                tensor.ClearField("data_location")
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = entry.value.removeprefix(_NOWHERE)
    return proto
