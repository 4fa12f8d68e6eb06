"""Read ONNX Runtime's FlatBuffer format into a skeleton, through the reader in its wheel."""

import importlib
import mmap
import struct
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.message import Message
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.model.optimizations import RuntimeOptimization, SavedOptimization
from onnx_explorer.model.traversal import earliest_first
from onnx_explorer.model.weights import INLINE_BYTES, attach
from onnx_explorer.ort_info import onnxruntime
from onnx_explorer.tensors.decode import Payload
from onnx_explorer.tensors.storage import Memory, Span, Store
from onnx_explorer.wording import text

_EMPTY_SLOT = 0xFFFFFFFF
_MOST_DEPTH = 30
_FAULTS = (struct.error, TypeError, ValueError, IndexError, AttributeError, OverflowError)

_NO_MODEL_VERSION = (0, 2**63 - 1)

# The members of the format's two unions.
_TENSOR_TYPE, _SEQUENCE_TYPE, _MAP_TYPE = 1, 2, 3
_FIXED_SIZE, _NAMED_SIZE = 1, 2

# A FlatBuffer table, through a generated class that has no type annotations. None where it is absent.
Table: TypeAlias = Any


class Contents(NamedTuple):
    skeleton: ModelProto
    payloads: tuple[Payload, ...]
    optimizations: tuple[SavedOptimization, ...]


def is_ort(store: Store) -> bool:
    with store.open() as read:
        return read(4, 4) == b"ORTM"


def read_ort(name: str, store: Store) -> Contents:
    onnxruntime()
    importlib.import_module("onnxruntime.tools.ort_format_model")  # It puts the reader on sys.path.
    schema = importlib.import_module("ort_flatbuffers_py.fbs")
    contents = fault = None
    with store.open() as read:
        try:
            contents = _Reader(schema, store, _buffer(store)).contents()
        except _FAULTS as error:
            fault = str(error)  # The traceback would keep the file mapped.
        read(0, 0)  # It raises if the file changed meanwhile.
    if contents is None:
        raise Error(
            f"{name} is an .ort file that is cut short or damaged ({fault}). Convert or download it again."
        )
    return contents


def _buffer(store: Store) -> bytes | mmap.mmap:
    """The reader needs one buffer. The mapping lasts only while the graph is read, and touches no weights."""
    if isinstance(store, Memory):
        return store.data
    with store.path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class _Reader:
    """Copies the tables of one file into protos. A fault in the file raises one of `_FAULTS`."""

    def __init__(self, schema: ModuleType, store: Store, buffer: bytes | mmap.mmap) -> None:
        self._schema = schema
        self._store = store
        self._buffer = buffer
        self._address = np.frombuffer(buffer, np.uint8).ctypes.data
        self._payloads: list[Payload] = []
        self._optimizations: list[SavedOptimization] = []
        self._graph_count = 0
        # Tables can share their parts, so a small file can describe an enormous model.
        self._budget = 16 * store.size

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise ValueError("it describes far more than it holds")

    def _each(self, table: Table, field: str) -> Iterator[Table]:
        """The items of a table's vector."""
        if table is None:
            return iter(())
        length = getattr(table, f"{field}Length")()
        self._spend(32 * length)
        return (getattr(table, field)(index) for index in range(length))

    def _bytes(self, string: bytes | None) -> bytes:
        self._spend(len(string or b""))
        return string or b""

    def _text(self, string: bytes | None) -> str:
        return text(self._bytes(string))

    def _texts(self, table: Table, field: str) -> list[str]:
        return [self._text(each) for each in self._each(table, field)]

    def _copy(self, table: Table, proto: Message, *fields: str) -> None:
        """String fields with the same names on both sides. One that is empty stays unset."""
        for field in fields:
            getter = getattr(table, field.title().replace("_", ""))  # DocString for doc_string
            words = self._text(getter())
            if words:
                setattr(proto, field, words)

    def contents(self) -> Contents:
        model = self._schema.InferenceSession.InferenceSession.GetRootAs(self._buffer).Model()
        proto = ModelProto(ir_version=model.IrVersion())
        self._copy(model, proto, "producer_name", "producer_version", "domain", "doc_string")
        if model.ModelVersion() not in _NO_MODEL_VERSION:
            proto.model_version = model.ModelVersion()
        for entry in self._each(model, "OpsetImport"):
            proto.opset_import.add(domain=self._text(entry.Domain()), version=entry.Version())
        for entry in self._each(model, "MetadataProps"):
            self._copy(entry, proto.metadata_props.add(), "key", "value")
        self._graph(model.Graph(), proto.graph, "main", 0)
        doc = self._text(model.GraphDocString())
        if doc:
            proto.graph.doc_string = doc
        return Contents(proto, tuple(self._payloads), tuple(self._optimizations))

    def _graph(self, graph: Table, proto: GraphProto, name: str, depth: int) -> None:
        if depth > _MOST_DEPTH or graph is None:
            raise ValueError("a graph is missing or nested too deeply")
        number = self._graph_count
        self._graph_count += 1
        proto.name = name  # The format keeps none.
        for tensor in self._each(graph, "Initializers"):
            self._tensor(tensor, proto.initializer.add())
        for sparse in self._each(graph, "SparseInitializers"):
            entry = proto.sparse_initializer.add(dims=self._each(sparse, "Dims"))
            self._tensor(sparse.Values(), entry.values)
            self._tensor(sparse.Indices(), entry.indices)
        nodes = self._in_running_order(list(self._each(graph, "Nodes")))
        for node in nodes:
            self._node(node, proto.node.add(), depth)
        self._value_infos(graph, proto)
        positions = {node.Index(): position for position, node in enumerate(nodes)}
        for entry in self._each(graph.RuntimeOptimizations(), "Records"):
            for record in self._each(entry, "RuntimeOptimizationRecords"):
                self._optimization(self._text(entry.OptimizerName()), record, number, positions)

    def _value_infos(self, graph: Table, proto: GraphProto) -> None:
        """Add the graph's inputs and outputs, and the types of the values between them."""
        described = {self._text(each.Name()): each for each in self._each(graph, "NodeArgs")}
        inputs = self._texts(graph, "Inputs")
        outputs = self._texts(graph, "Outputs")
        not_inner = {"", *outputs}
        inner = [name for node in proto.node for name in node.output if name not in not_inner]
        for infos, names in ((proto.input, inputs), (proto.output, outputs), (proto.value_info, inner)):
            for name in names:
                info = infos.add(name=name)
                if name in described:
                    self._copy(described[name], info, "doc_string")
                    self._type(described[name].Type(), info.type, 0)

    def _in_running_order(self, nodes: list[Table]) -> list[Table]:
        """An optimiser puts the nodes that it makes last, and ONNX wants producers first."""
        makers = {name: i for i, node in enumerate(nodes) for name in self._each(node, "Outputs") if name}
        feeders = []
        for node in nodes:
            needs = (*self._each(node, "Inputs"), *self._each(node, "ImplicitInputs"))
            feeders.append({makers[name] for name in needs if name in makers})
        return [nodes[i] for i in earliest_first(feeders)]

    def _node(self, node: Table, proto: NodeProto, depth: int) -> None:
        self._copy(node, proto, "name", "op_type", "domain", "doc_string")
        proto.input.extend(self._texts(node, "Inputs"))
        proto.output.extend(self._texts(node, "Outputs"))
        for attribute in sorted(self._each(node, "Attributes"), key=lambda each: each.Name() or b""):
            self._attribute(attribute, proto.attribute.add(type=attribute.Type()), depth)

    def _attribute(self, attribute: Table, proto: AttributeProto, depth: int) -> None:
        self._copy(attribute, proto, "name", "doc_string")
        match proto.type:
            case AttributeProto.FLOAT:
                proto.f = attribute.F()
            case AttributeProto.INT:
                proto.i = attribute.I()
            case AttributeProto.STRING:
                proto.s = self._bytes(attribute.S())
            case AttributeProto.TENSOR:
                self._tensor(attribute.T(), proto.t)
            case AttributeProto.GRAPH:
                self._graph(attribute.G(), proto.g, proto.name or "body", depth + 1)
            case AttributeProto.FLOATS:
                proto.floats.extend(self._numbers(attribute, "Floats"))
            case AttributeProto.INTS:
                proto.ints.extend(self._numbers(attribute, "Ints"))
            case AttributeProto.STRINGS:
                proto.strings.extend(map(self._bytes, self._each(attribute, "Strings")))
            case AttributeProto.TENSORS:
                for tensor in self._each(attribute, "Tensors"):
                    self._tensor(tensor, proto.tensors.add())

    def _numbers(self, table: Table, field: str) -> list[Any]:
        length = getattr(table, f"{field}Length")()
        if not length:
            return []
        self._spend(length)
        return list(getattr(table, f"{field}AsNumpy")().tolist())

    def _tensor(self, tensor: Table, proto: TensorProto) -> None:
        self._copy(tensor, proto, "name", "doc_string")
        proto.dims.extend(self._numbers(tensor, "Dims"))
        proto.data_type = tensor.DataType()
        if proto.data_type == TensorProto.STRING:
            proto.string_data.extend(map(self._bytes, self._each(tensor, "StringData")))
        elif tensor.RawDataLength() <= INLINE_BYTES:
            proto.raw_data = self._bytes(bytes(self._numbers(tensor, "RawData")))
        else:
            data = tensor.RawDataAsNumpy()
            offset = data.ctypes.data - self._address
            attach(proto, Payload(Span(self._store, offset, data.size)), self._payloads)

    def _type(self, info: Table, proto: TypeProto, depth: int) -> None:
        if depth > _MOST_DEPTH:
            raise ValueError("a type is nested too deeply")
        if info is None:
            return
        kind = info.ValueType()
        if kind == _TENSOR_TYPE:
            self._tensor_type(self._member(info, "TensorTypeAndShape"), proto.tensor_type)
        elif kind == _SEQUENCE_TYPE:
            sequence = self._member(info, "SequenceType")
            self._type(sequence.ElemType(), proto.sequence_type.elem_type, depth + 1)
        elif kind == _MAP_TYPE:
            mapping = self._member(info, "MapType")
            proto.map_type.key_type = mapping.KeyType()
            self._type(mapping.ValueType(), proto.map_type.value_type, depth + 1)

    def _member(self, union: Table, class_name: str) -> Table:
        """What a union holds. Each generated class is in a module of its own name."""
        module = getattr(self._schema, class_name)
        member = getattr(module, class_name)()
        member.Init(union.Value().Bytes, union.Value().Pos)
        return member

    def _tensor_type(self, table: Table, proto: TypeProto.Tensor) -> None:
        proto.elem_type = table.ElemType()
        shape = table.Shape()
        if shape is None:
            return
        proto.shape.SetInParent()
        for dim in self._each(shape, "Dim"):
            size = dim.Value()
            entry = proto.shape.dim.add()
            if size and size.DimType() == _FIXED_SIZE:
                entry.dim_value = size.DimValue()
            elif size and size.DimType() == _NAMED_SIZE:
                entry.dim_param = self._text(size.DimParam())

    def _optimization(self, optimizer: str, record: Table, graph: int, positions: dict[int, int]) -> None:
        """`positions` maps ONNX Runtime's index of a node to its place in the graph."""
        slots = record.NodesToOptimizeIndices()
        indices = self._numbers(slots, "NodeIndices")
        input_count = slots.NumInputs()
        if slots.HasVariadicInput():
            # One slot of a variadic input is counted among the inputs, however many nodes fill it.
            input_count += max(1, slots.NumVariadicInputs()) - 1
        are_all_there = all(index in positions or index == _EMPTY_SLOT for index in indices)
        if input_count >= len(indices) or not are_all_there:
            raise ValueError("a runtime optimisation names a node that is not there")
        produced = tuple(self._texts(record, "ProducedOpIds"))
        variadic = slots.NumVariadicInputs(), slots.NumVariadicOutputs()
        # The model fills in the nodes' ids, once it has any.
        without_ids = RuntimeOptimization(
            optimizer, self._text(record.ActionId()), (), None, (), produced, *variadic
        )
        places = tuple(map(positions.get, indices))
        self._optimizations.append(SavedOptimization(without_ids, graph, places, input_count))
