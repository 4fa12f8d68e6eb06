"""Graphs, nodes and values: linked, read-only views of a skeleton.

Names with one leading underscore are for this package's own layers.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from onnx import (
    AttributeProto,
    GraphProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    numpy_helper,
)

from onnx_explorer.display import Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.model.attributes import GETTERS, Attributes, items_of, kind_of, python_value
from onnx_explorer.model.protos import Body
from onnx_explorer.model.schemas import Schema, find_schema
from onnx_explorer.model.types import Shape, ValueType, read_type
from onnx_explorer.model.weights import Weights
from onnx_explorer.tensors.dtypes import Array, DType, dtype_of
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import listing, suggestion, text

Origin = Literal["input", "initializer", "node", "undefined"]

_CONSTANT_ELEMENTS = {"FLOAT": "float32", "INT": "int64", "STRING": "object"}


class Graph:
    """The main graph, the body of a node, or a local function."""

    def __init__(self, proto: Body, weights: Weights, opsets: Mapping[str, int]) -> None:
        self.name = text(proto.name)
        self.nodes: tuple[Node, ...] = ()
        self.inputs: tuple[Value, ...] = ()
        self.outputs: tuple[Value, ...] = ()
        self.initializers: tuple[Value, ...] = ()
        self._proto = proto
        self._weights = weights
        self._opsets = opsets
        self._owner: Node | None = None
        self._role = ""  # the owner's attribute that holds this graph
        self._names: dict[str, Value] = {}
        self._values: list[Value] = []
        self._captured: dict[Value, None] = {}  # outer values used here or deeper
        self._declared: dict[str, TypeProto] | None = None

    def _declared_type(self, name: str) -> TypeProto | None:
        if self._declared is None:
            proto = self._proto
            ends = [*proto.output, *proto.input] if isinstance(proto, GraphProto) else []
            infos = (info for info in (*proto.value_info, *ends) if info.type.WhichOneof("value"))
            self._declared = {text(info.name): info.type for info in infos}
        return self._declared.get(name)

    def _enclosing(self) -> Iterator[Graph]:
        """This graph, then each one around it."""
        graph: Graph | None = self
        while graph:
            yield graph
            graph = graph._owner._graph if graph._owner else None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {len(self.nodes)} nodes>"


class Function(Graph):
    """A function that the model defines."""

    domain = ""
    overload = ""
    _calls: list[Node]


class Value(Shown):
    """A graph input, a weight, or the output of a node."""

    __slots__ = ("_consumers", "_graph", "_origin", "_stored", "id", "name", "producer")

    def __init__(self, name: str, graph: Graph, origin: Origin, producer: Node | None = None) -> None:
        self.id = self.name = name
        self.producer = producer
        self._graph = graph
        self._origin = origin
        self._consumers: list[Node] = []
        self._stored: TensorProto | SparseTensorProto | None = None

    @property
    def consumers(self) -> tuple[Node, ...]:
        """The nodes that take this value, those inside bodies too."""
        return tuple(self._consumers)

    @property
    def type(self) -> str | None:
        """The type as text, such as `float32[batch, 3]` or `sequence<int64[?]>`; None if unknown."""
        known = self._type()
        return str(known) if known else None

    @property
    def dtype(self) -> DType | None:
        known = self._type()
        return dtype_of(known.element) if known else None

    @property
    def shape(self) -> Shape | None:
        """Sizes, names, and None for an unknown size. None as a whole if the rank is unknown."""
        known = self._type()
        return known.shape if known else None

    def numpy(self) -> Array:
        """The values of a weight or constant."""
        return self._tensor().numpy()

    def _constant(self) -> TensorProto | SparseTensorProto | None:
        if (
            self._stored is None
            and (node := self.producer)
            and node.op_type == "Constant"
            and not node.domain
        ):
            self._stored = _constant_of(node._proto)
        return self._stored

    def _tensor(self) -> Tensor:
        stored = self._constant()
        if stored is None:
            raise Error(
                f"{self.id!r} is not a weight or constant, so the file holds no values for it. "
                "It gets them only when the model runs."
            )
        return self._graph._weights.tensor(stored, self.name)

    def _type(self) -> ValueType | None:
        stored = self._constant()
        if isinstance(stored, SparseTensorProto):
            return ValueType(stored.values.data_type, tuple(stored.dims), sparse=True)
        if stored is not None:
            return ValueType(stored.data_type, tuple(stored.dims))
        declared = self._graph._declared_type(self.name)
        return None if declared is None else read_type(declared)

    def __repr__(self) -> str:
        return f"<Value {self.id!r}: {self.type or 'unknown type'}>"


def _constant_of(node: NodeProto) -> TensorProto | SparseTensorProto | None:
    if len(node.attribute) != 1 or node.attribute[0].ref_attr_name:
        return None
    attribute = node.attribute[0]
    kind = kind_of(attribute)
    if kind in ("TENSOR", "SPARSE_TENSOR"):
        return attribute.t if kind == "TENSOR" else attribute.sparse_tensor
    if kind.removesuffix("S") not in _CONSTANT_ELEMENTS:
        return None
    array = np.array(list(items_of(attribute)), _CONSTANT_ELEMENTS[kind.removesuffix("S")])
    return numpy_helper.from_array(array if kind.endswith("S") else array.reshape(()))


class Node(Shown):
    """One use of an operator. An omitted optional input or output is None."""

    __slots__ = (
        "_bodies",
        "_callee",
        "_graph",
        "_position",
        "_proto",
        "domain",
        "id",
        "inputs",
        "name",
        "op_type",
        "outputs",
    )

    def __init__(self, proto: NodeProto, graph: Graph, position: int) -> None:
        self.id = self.name = text(proto.name)
        self.op_type = text(proto.op_type)
        self.domain = "" if (domain := proto.domain) in ("", "ai.onnx") else text(domain)
        self.inputs: tuple[Value | None, ...] = ()
        self.outputs: tuple[Value | None, ...] = ()
        self._proto = proto
        self._graph = graph
        self._position = position
        self._bodies: tuple[Graph, ...] = ()
        self._callee: Function | None = None

    @property
    def attributes(self) -> Mapping[str, Any]:
        """The attributes written in the file, without defaults."""
        return Attributes(self._written(), self._decode)

    def attribute(self, name: str, kind: Any = None) -> Any:
        """One attribute, or its default at the model's opset; None if it is optional and has none.

        `kind` insists on a type: `int`, `float`, `str`, `bytes`, a `list` of one of them,
        `numpy.ndarray`, or `list[numpy.int32]`, which saturates at the int32 limits.
        """
        if kind is not None and not any(kind == each for each in GETTERS):
            names = ", ".join(getter[0] for getter in GETTERS.values())
            raise Error(f"{kind!r} is not a kind that an attribute can have. Use one of: {names}.")
        known = self._defaults() | self._written()
        subject = f"Attribute {name!r} of node {self.id!r} ({self.op_type})"
        if name not in known:
            raise NotFoundError(
                f"Node {self.id!r} ({self.op_type}) has no attribute {name!r}.{suggestion(name, known)} "
                f"Its attributes: {listing(known, 20) or 'none'}."
            )
        proto = known[name]
        if proto is None:
            if kind is None:
                return None
            raise Error(
                f"{subject} is not set and has no fixed default. Test `name in node.attributes` first."
            )
        if kind is None:
            return self._decode(proto)
        wanted, kinds, convert = GETTERS[kind]
        if proto.ref_attr_name:
            raise Error(
                f"{subject} is a reference to the function's attribute {text(proto.ref_attr_name)!r}, "
                f"not {wanted}. Read that attribute from a node that calls the function."
            )
        if (actual := kind_of(proto)) not in kinds:
            fitting = next((getter[0] for getter in GETTERS.values() if actual in getter[1]), None)
            advice = f"Ask for {fitting}." if fitting else "Leave the kind out."
            raise Error(f"{subject} is {actual}, but {wanted} ({kinds[0]}) was asked for. {advice}")
        try:
            return convert(self._decode(proto))
        except UnicodeDecodeError:
            raise Error(
                f"{subject} holds bytes that are not UTF-8, so not {wanted}. Ask for bytes."
            ) from None

    def _schema(self) -> Schema | None:
        if self._callee:
            return None
        return find_schema(self.op_type, self.domain, self._graph._opsets.get(self.domain))

    def _written(self) -> dict[str, AttributeProto]:
        return {text(attribute.name): attribute for attribute in self._proto.attribute}

    def _defaults(self) -> dict[str, AttributeProto | None]:
        """Every attribute that the operator takes, with its default if it has one."""
        if self._callee and not isinstance(function := self._callee._proto, GraphProto):
            without = dict.fromkeys(map(text, function.attribute))
            return without | {text(each.name): each for each in function.attribute_proto}
        schema = self._schema()
        declared = schema.attributes.items() if schema else ()
        return {name: each.default_value if each.default_value.type else None for name, each in declared}

    def _decode(self, attribute: AttributeProto) -> Any:
        name = text(attribute.name)

        def convert(item: Any, position: int) -> Any:
            if isinstance(item, GraphProto):
                return next(
                    (body for body in self._bodies if body._role in (name, f"{name}[{position}]")), None
                )
            if isinstance(item, TypeProto):
                return str(read_type(item) or "?")
            return self._graph._weights.tensor(item, f"{self.id}.{name}").numpy()

        return python_value(attribute, convert)

    def _needs(self) -> list[Value]:
        """Its inputs, and the outer values that its bodies use."""
        needs = [value for value in self.inputs if value]
        for body in self._bodies:
            needs += body._captured
        return needs

    def __repr__(self) -> str:
        inputs, outputs = (
            listing(v.name if v else "–" for v in side) for side in (self.inputs, self.outputs)
        )
        return f"<Node {self.id!r}: {outputs} = {self.op_type}({inputs})>"
