"""Graphs, nodes and values: linked, read-only views of a skeleton. `index.py` makes and links them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, NoReturn, Protocol

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, SparseTensorProto, TypeProto

from onnx_explorer.display import Public, Shown
from onnx_explorer.errors import Error, NotFoundError, ReadOnlyError
from onnx_explorer.model.attributes import (
    Attributes,
    CallAttributes,
    checked_getter,
    constant_tensor,
    python_value,
    resolved,
)
from onnx_explorer.model.protos import AnyTensorProto, Body, domain_of
from onnx_explorer.model.schemas import Schema, find_schema
from onnx_explorer.model.value_types import Shape, ValueType, read_type
from onnx_explorer.model.weights import Weights
from onnx_explorer.tensors.dtypes import Array, DType, dtype_of
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import listing, suggestion, text

Origin = Literal["input", "initializer", "node", "undefined"]


class Parts(Protocol):
    """All the parts of one model.

    A part is pickled as these and its place in them. Following its links would recurse along the whole graph.
    """

    weights: Weights
    graphs: list[Graph]
    nodes: dict[str, Node]
    values: dict[str, Value]


def _graph_in(parts: Parts, number: int) -> Graph:
    return parts.graphs[number]


def _node_in(parts: Parts, node_id: str) -> Node:
    return parts.nodes[node_id]


def _value_in(parts: Parts, value_id: str) -> Value:
    return parts.values[value_id]


class Graph(Public):
    """The main graph, the body of a node, or a local function."""

    INTERFACE: ClassVar[tuple[str, ...]] = ("name", "nodes", "inputs", "outputs", "initializers")

    def __init__(
        self,
        proto: Body,
        parts: Parts,
        opsets: Mapping[str, int],
        owner: Node | None = None,
        role: str = "",
    ) -> None:
        self.name = text(proto.name)
        self.proto = proto
        self.weights = parts.weights
        self.opsets = opsets
        self.owner = owner  # the node whose body this is
        self.role = role  # the owner's attribute that holds it, such as "then_branch"
        self.nodes: tuple[Node, ...] = ()
        self.inputs: tuple[Value, ...] = ()
        self.outputs: tuple[Value, ...] = ()
        self.initializers: tuple[Value, ...] = ()
        self.values: list[Value] = []  # all that it defines, and the names that nothing defines
        self.values_by_name: dict[str, Value] = {}
        self.captured: dict[Value, None] = {}  # the outer values that are used here or deeper
        self._parts = parts
        self._number = 0  # in `parts.graphs`, once it is linked
        self._declared: dict[str, TypeProto] | None = None
        self._ordering: tuple[tuple[Node, ...], list[list[Node]]] | None = None  # See traversal.py.

    @property
    def is_main(self) -> bool:
        return self.owner is None and isinstance(self.proto, GraphProto)

    @property
    def hosts(self) -> list[Node]:
        """The nodes that run it: a body's owner, or a function's calls."""
        return [self.owner] if self.owner else []

    def enclosing(self) -> Iterator[Graph]:
        """This graph, then each one around it."""
        graph = self
        yield graph
        while graph.owner:
            graph = graph.owner.graph
            yield graph

    @property
    def outermost(self) -> Graph:
        """The main graph or the function that this graph is, or is in."""
        return list(self.enclosing())[-1]

    def visible_value(self, name: str) -> Value | None:
        """The value that a name means here, which may be an outer graph's."""
        for graph in self.enclosing():
            if name in graph.values_by_name:
                return graph.values_by_name[name]
        return None

    def declared_type(self, name: str) -> TypeProto | None:
        """The type that this graph states for a name, in its inputs, outputs or `value_info`."""
        if self._declared is None:
            infos = list(self.proto.value_info)
            if isinstance(self.proto, GraphProto):
                infos += [*self.proto.output, *self.proto.input]
            self._declared = {text(info.name): info.type for info in infos if info.type.WhichOneof("value")}
        return self._declared.get(name)

    def __reduce__(self) -> tuple[object, ...]:
        return _graph_in, (self._parts, self._number)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {len(self.nodes)} nodes>"


class Function(Graph):
    """A function that the model defines."""

    INTERFACE = (*Graph.INTERFACE, "domain", "overload")

    proto: FunctionProto

    def __init__(self, proto: FunctionProto, parts: Parts, opsets: Mapping[str, int]) -> None:
        super().__init__(proto, parts, opsets)
        self.domain = domain_of(proto.domain)
        self.overload = text(proto.overload)
        self.calls: list[Node] = []

    @property
    def hosts(self) -> list[Node]:
        return self.calls


class _ReadOnly(Shown):
    __slots__ = ()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        kind = type(self).__name__
        raise ReadOnlyError(f"A {kind} is read-only, so {name} cannot be set. Change a model with ox.edit.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)


class Value(_ReadOnly):
    """A graph input, a weight, or the output of a node."""

    INTERFACE = ("id", "name", "type", "dtype", "shape", "producer", "consumers", "numpy")

    __slots__ = ("_constant", "consumers", "graph", "id", "name", "origin", "producer")

    id: str
    name: str
    producer: Node | None
    consumers: tuple[Node, ...]  # the nodes that take it, those inside bodies too
    graph: Graph  # the one that defines it
    origin: Origin
    _constant: AnyTensorProto | None

    @property
    def type(self) -> str | None:
        """The type as text, such as `float32[batch, 3]` or `sequence<int64[?]>`; None if unknown."""
        known = self.stated_type
        return str(known) if known else None

    @property
    def dtype(self) -> DType | None:
        known = self.stated_type
        return dtype_of(known.element) if known else None

    @property
    def shape(self) -> Shape | None:
        """Sizes, names, and None for an unknown size. None as a whole if the rank is unknown."""
        known = self.stated_type
        return known.shape if known else None

    def numpy(self) -> Array:
        """The values of a weight or constant."""
        return self.tensor().numpy()

    @property
    def constant(self) -> AnyTensorProto | None:
        """What the file stores for an initializer, or for the output of a Constant node."""
        node = self.producer
        if self._constant is None and node and node.op_type == "Constant" and not node.domain:
            object.__setattr__(self, "_constant", constant_tensor(node.proto))
        return self._constant

    @property
    def is_constant(self) -> bool:
        return self.constant is not None

    def tensor(self) -> Tensor:
        """A weight or constant, with nothing read yet."""
        if self.constant is None:
            raise Error(
                f"{self.id!r} is not a weight or constant, so the file holds no values for it. "
                "It gets them only when the model runs."
            )
        return self.graph.weights.tensor(self.constant, self.name)

    @property
    def declared_type(self) -> TypeProto:
        """From its graph's inputs, outputs or `value_info`. Empty if they say nothing."""
        declared = self.graph.declared_type(self.name)
        return TypeProto() if declared is None else declared

    @property
    def stated_type(self) -> ValueType | None:
        """The type according to the file, with no inference: a constant's own, or else the declared one."""
        stored = self.constant
        if isinstance(stored, SparseTensorProto):
            return ValueType(stored.values.data_type, tuple(stored.dims), sparse=True)
        if stored is not None:
            return ValueType(stored.data_type, tuple(stored.dims))
        declared = self.graph.declared_type(self.name)
        return None if declared is None else read_type(declared)

    def __reduce__(self) -> tuple[object, ...]:
        return _value_in, (self.graph._parts, self.id)

    def __repr__(self) -> str:
        return f"<Value {self.id!r}: {self.type or 'unknown type'}>"


class Node(_ReadOnly):
    """One use of an operator. An omitted optional input or output is None."""

    INTERFACE = ("id", "name", "op_type", "domain", "inputs", "outputs", "attributes", "attribute")

    __slots__ = (
        "bodies",
        "callee",
        "domain",
        "graph",
        "id",
        "inputs",
        "name",
        "op_type",
        "outputs",
        "position",
        "proto",
    )

    id: str
    name: str
    op_type: str
    domain: str
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value | None, ...]
    proto: NodeProto
    graph: Graph
    position: int  # in its graph, as the file has it
    bodies: tuple[Graph, ...]  # the graphs in its attributes
    callee: Function | None  # the model's own function that it calls

    @property
    def attributes(self) -> Mapping[str, Any]:
        """The attributes written in the file, without defaults."""
        return Attributes(self.written_attributes(), self._decode)

    def attribute(self, name: str, kind: Any = None) -> Any:
        """One attribute, or its default at the model's opset; None if it is optional and has none.

        `kind` insists on a type: `int`, `float`, `str`, `bytes`, a `list` of one of them,
        `numpy.ndarray`, or `list[numpy.int32]`, which saturates at the int32 limits.
        """
        getter = None if kind is None else checked_getter(kind)
        known = self.attributes_in_force()
        if name not in known:
            raise NotFoundError(
                f"Node {self.id!r} ({self.op_type}) has no attribute {name!r}.{suggestion(name, known)} "
                f"Its attributes: {listing(known, 20) or 'none'}."
            )
        proto = known[name]
        if getter:
            return getter.read(
                proto, self._decode, f"Attribute {name!r} of node {self.id!r} ({self.op_type})"
            )
        return None if proto is None else self._decode(proto)

    def input_at(self, position: int) -> Value | None:
        """None for one that is omitted, or past the last."""
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def first_output(self) -> Value | None:
        return self.outputs[0] if self.outputs else None

    @property
    def needs(self) -> list[Value]:
        """What must exist before it runs: its inputs, and the outer values that its bodies use."""
        needs = [value for value in self.inputs if value]
        for body in self.bodies:
            needs += body.captured
        return needs

    @property
    def makes(self) -> list[Value]:
        """Its outputs, without the omitted ones."""
        return [value for value in self.outputs if value]

    @property
    def inner_graphs(self) -> tuple[Graph, ...]:
        """The graphs that it runs: its bodies and its function."""
        return (*self.bodies, self.callee) if self.callee else self.bodies

    @property
    def opset(self) -> int | None:
        """The version at which its domain is imported."""
        return self.graph.opsets.get(self.domain)

    @property
    def schema(self) -> Schema | None:
        """From onnx or ONNX Runtime. None for a call, and for an operator that neither knows."""
        if self.callee:
            return None
        return find_schema(self.op_type, self.domain, self.opset)

    def written_attributes(self) -> dict[str, AttributeProto]:
        return {text(attribute.name): attribute for attribute in self.proto.attribute}

    def default_attributes(self) -> dict[str, AttributeProto | None]:
        """Every attribute that its operator or function takes, with the default if there is one."""
        defaults: dict[str, AttributeProto | None] = {}
        if self.callee:
            defaults.update(dict.fromkeys(map(text, self.callee.proto.attribute)))
            defaults.update({text(each.name): each for each in self.callee.proto.attribute_proto})
        elif schema := self.schema:
            for name, declared in schema.attributes.items():
                defaults[name] = declared.default_value if declared.default_value.type else None
        return defaults

    def attributes_in_force(self, call: CallAttributes | None = None) -> dict[str, AttributeProto | None]:
        """The written attributes over the defaults. In a function, `call` has what references stand for."""
        if call is None:
            return self.default_attributes() | self.written_attributes()
        return self.default_attributes() | {text(each.name): each for each in resolved(self.proto, call)}

    def int_attribute(self, name: str, default: int) -> int:
        """For code that must not fail on a malformed node: anything but a written integer gives `default`."""
        for attribute in self.proto.attribute:
            if attribute.name == name and attribute.HasField("i"):
                return attribute.i
        return default

    def ints_attribute(self, name: str) -> list[int]:
        """Like `int_attribute`, with an empty list as the default."""
        for attribute in self.proto.attribute:
            if attribute.name == name:
                return list(attribute.ints)
        return []

    def body_in(self, attribute: str, position: int = 0) -> Graph | None:
        """The graph that an attribute holds. `position` chooses among a list of them."""
        roles = attribute, f"{attribute}[{position}]"
        return next((body for body in self.bodies if body.role in roles), None)

    def _decode(self, attribute: AttributeProto) -> Any:
        name = text(attribute.name)

        def convert(item: Any, position: int) -> Any:
            if isinstance(item, GraphProto):
                return self.body_in(name, position)
            if isinstance(item, TypeProto):
                return str(read_type(item) or "?")
            return self.graph.weights.tensor(item, f"{self.id}.{name}").numpy()

        return python_value(attribute, convert)

    def __reduce__(self) -> tuple[object, ...]:
        return _node_in, (self.graph._parts, self.id)

    def __repr__(self) -> str:
        return f"<Node {self.id!r}: {_names(self.outputs)} = {self.op_type}({_names(self.inputs)})>"


def _names(values: tuple[Value | None, ...]) -> str:
    return listing(value.name if value else "–" for value in values)
