"""What one node of a model is given and gives, as a run recorded it or as far as inference knows it."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, TypeProto, helper

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import as_tensor, viewable
from onnx_explorer.debug.trace.timeline import Visit
from onnx_explorer.errors import Error
from onnx_explorer.model.attributes import CallAttributes, resolved
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.protos import subgraphs
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example
from onnx_explorer.shapes.infer import Types
from onnx_explorer.shapes.known import Known, without_shapes
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.dtypes import Array, category, code_of, dtype_of
from onnx_explorer.tensors.tensor import ArrayTensor, Tensor, Window, shape_of
from onnx_explorer.wording import text

_OPEN_SIZE = 3  # stands for a size that inference leaves open
_MOST_IN_BODIES = 5_000_000  # elements of one weight or outer value


@dataclass
class Operands:
    """`data` has a `Tensor`, list or map for each value that the node needs, and for each known result."""

    node: Node
    call: CallAttributes
    data: Mapping[Value, object]
    has_failed: bool = False

    @classmethod
    def of_run(cls, node: Node, recorded: Recorded, visit: Visit) -> "Operands":
        """Without the values that the run did not keep."""
        data: dict[Value, object] = {}
        for value in node.needs:
            try:
                data[value] = viewable(recorded.at(value, visit.place), value.name)
            except KeyError:
                if (
                    isinstance(value.graph, Function)
                    and value.origin == "input"
                    and recorded.is_wanted(value)
                ):
                    data[value] = None  # This call leaves it out.
        for value in node.makes:
            if visit.place in recorded.places.get(value, ()):
                data[value] = viewable(recorded.places[value][visit.place], value.name)
        return cls(node, visit.call_attributes(), data, recorded.has_failed_at(node, visit.place))

    @classmethod
    def made_up(cls, node: Node, types: Types) -> "Operands":
        """The model's own weights, and for the rest made-up values of the inferred types."""
        data: dict[Value, object] = {}
        for value in node.needs:
            if value.is_constant:
                data[value] = value.tensor()
            else:
                data[value] = _stand_in(value, types)
        data |= {value: value.tensor() for value in node.makes if value.is_constant}
        calls = node.graph.outermost.hosts
        return cls(node, calls[0].attributes_in_force() if calls else {}, data)

    @property
    def has_every_input(self) -> bool:
        return all(value in self.data for value in self.node.needs)

    @property
    def has_results(self) -> bool:
        return any(value in self.data for value in self.node.makes)

    @property
    def operator(self) -> Operator:
        schema = self.node.schema
        assert schema
        return Operator(schema, self.node.opset)

    @property
    def inputs(self) -> list[object]:
        """By position, with None for one that is omitted."""
        return [self.data.get(value) if value else None for value in self.node.inputs]

    @property
    def most_cells(self) -> int:
        """The size of the largest tensor that goes in or comes out."""
        return max(map(_cells_in, self.data.values()), default=0)

    def attributes(self) -> dict[str, AttributeProto]:
        """As written, with all that they use from the rest of the model put inside them."""
        written = copy.deepcopy(self.node.proto)
        _make_whole(self.node, written, self.data)
        return {text(each.name): each for each in resolved(written, self.call)}

    def example(self, inputs: list[object], attributes: dict[str, AttributeProto]) -> Example:
        """The node on other inputs, of which each `Tensor` is read whole."""
        given = [_read(each) for each in inputs]
        types = {
            position: self._container_type(position, each).SerializeToString()
            for position, each in enumerate(given)
            if isinstance(each, list | dict)
        }
        return Example("from the model", given, attributes, outputs=len(self.node.outputs), types=types)

    def _container_type(self, position: int, held: list[object] | dict[object, object]) -> TypeProto:
        value = self.node.inputs[position]
        if value and value.declared_type.WhichOneof("value"):
            return without_shapes(Known.of_type(value.declared_type)).type_proto()
        element: int = TensorProto.FLOAT
        if isinstance(held, list) and held and isinstance(held[0], np.ndarray):
            element = code_of(held[0].dtype) or element
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element, None))


def _read(held: object) -> object:
    if isinstance(held, list):
        return [_read(each) for each in held]
    return held.numpy() if isinstance(held, Tensor) else held


def _cells_in(held: object) -> int:
    if isinstance(held, list):
        return sum(map(_cells_in, held))
    return held.size if isinstance(held, Tensor) else 0


def _make_whole(node: Node, proto: NodeProto, outer: Mapping[Value, object]) -> None:
    """Put into a copy of a node the tensors that lie on disk, and the `outer` values that its bodies use."""
    for attribute in proto.attribute:
        if attribute.HasField("t"):
            attribute.t.CopyFrom(_stored(node.graph.weights.tensor(attribute.t, node.id), attribute.t.name))
    for body, (_, inner) in zip(node.bodies, subgraphs(proto), strict=True):
        del inner.initializer[:]
        inner.initializer.extend(_stored(value.tensor(), value.name) for value in body.initializers)
        for value in body.captured:
            tensor = as_tensor(outer.get(value))
            if tensor:
                inner.initializer.append(_stored(tensor, value.name))
        for inner_node, inner_proto in zip(body.nodes, inner.node, strict=True):
            _make_whole(inner_node, inner_proto, {})


def _stored(tensor: Tensor, name: str) -> TensorProto:
    if tensor.size > _MOST_IN_BODIES:
        raise Error(
            f"This node holds {tensor.name!r}, which has {tensor.size:,} elements and cannot be cut down. "
            "Try one of the nodes inside it, or one that uses it."
        )
    return encode(tensor.numpy(), name)


def _stand_in(value: Value, types: Types) -> Tensor:
    known = types.known(value)
    if not known.is_typed:
        known = Known.of_type(value.declared_type)
    dtype = dtype_of(known.element)
    if dtype is None or known.shape is None:
        raise Error(
            f"The shape of {value.id!r} is unknown, and no run on generated inputs reaches this node. "
            "Explore a trace on your own inputs: ox.explore(ox.trace(model, feeds))."
        )
    if known.contents is not None:
        numbers = [each if isinstance(each, int | float) else _OPEN_SIZE for each in known.contents]
        return ArrayTensor(np.array(numbers, dtype).reshape(known.static_shape), value.name)
    shape = tuple(size if isinstance(size, int) else _OPEN_SIZE for size in known.shape)
    return _MadeUp(value.name, dtype, shape)


class _MadeUp(Tensor):
    """A tensor of any size, which takes no memory. Its integers are valid as counts and mostly as indices."""

    def read(self, window: Window) -> Array:
        shape = shape_of(window)
        kind = category(self.dtype)
        if kind == "string":
            return np.full(shape, "a", object)
        if kind == "float":
            return (1 + np.arange(math.prod(shape)) % 9).reshape(shape).astype(self.dtype)
        return np.ones(shape, self.dtype)
