"""Read ONNX Runtime's FlatBuffer format into a skeleton, through the reader in its wheel."""

import heapq
import importlib
import mmap
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto

from onnx_explorer.errors import Error
from onnx_explorer.model.optimizations import RuntimeOptimization, SavedOptimization
from onnx_explorer.model.weights import INLINE_BYTES, attach
from onnx_explorer.ort_info import onnxruntime
from onnx_explorer.tensors.decode import Payload
from onnx_explorer.tensors.storage import Memory, Span, Store
from onnx_explorer.wording import text

_EMPTY_SLOT = 0xFFFFFFFF
_MOST_DEPTH = 30
_FAULTS = (struct.error, TypeError, ValueError, IndexError, AttributeError, OverflowError)

Contents = tuple[ModelProto, tuple[Payload, ...], tuple[SavedOptimization, ...]]


def is_ort(store: Store) -> bool:
    with store.open() as read:
        return read(4, 4) == b"ORTM"


def read_ort(name: str, store: Store) -> Contents:
    onnxruntime()
    importlib.import_module("onnxruntime.tools.ort_format_model")  # It puts the reader on sys.path.
    schema = importlib.import_module("ort_flatbuffers_py.fbs")
    with store.open() as read:
        try:
            contents: Contents | str = _Reader(schema, store, _buffer(store)).contents()
        except _FAULTS as error:
            contents = str(error)  # The traceback would keep the file mapped.
        read(0, 0)  # It raises if the file changed meanwhile.
    if isinstance(contents, str):
        raise Error(
            f"{name} is an .ort file that is cut short or damaged ({contents}). Convert or download it again."
        )
    return contents


def _buffer(store: Store) -> Any:
    """The reader needs one buffer. The mapping lasts only while the graph is read, and touches no weights."""
    if isinstance(store, Memory):
        return store.data
    with store.path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class _Reader:
    def __init__(self, schema: Any, store: Store, buffer: Any) -> None:
        self._schema, self._store, self._buffer = schema, store, buffer
        self._start = np.frombuffer(buffer, np.uint8).ctypes.data
        self._payloads: list[Payload] = []
        self._optimizations: list[SavedOptimization] = []
        self._graphs = 0
        # Tables can share their parts, so a small file can describe an enormous model.
        self._budget = 16 * store.size

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise ValueError("it describes far more than it holds")

    def _each(self, table: Any, field: str) -> Iterator[Any]:
        length = getattr(table, f"{field}Length")() if table else 0
        self._spend(32 * length)
        return (getattr(table, field)(index) for index in range(length))

    def _bytes(self, string: bytes | None) -> bytes:
        self._spend(len(string or b""))
        return string or b""

    def _text(self, string: bytes | None) -> str:
        return text(self._bytes(string))

    def _copy(self, table: Any, proto: Any, *fields: str) -> None:
        """String fields with the same names on both sides. One that is empty stays unset."""
        for field in fields:
            if words := self._text(getattr(table, field.title().replace("_", ""))()):
                setattr(proto, field, words)

    def contents(self) -> Contents:
        model = self._schema.InferenceSession.InferenceSession.GetRootAs(self._buffer).Model()
        proto = ModelProto(ir_version=model.IrVersion())
        self._copy(model, proto, "producer_name", "producer_version", "domain", "doc_string")
        if model.ModelVersion() not in (0, 2**63 - 1):  # The second stands for "none".
            proto.model_version = model.ModelVersion()
        for entry in self._each(model, "OpsetImport"):
            proto.opset_import.add(domain=self._text(entry.Domain()), version=entry.Version())
        for entry in self._each(model, "MetadataProps"):
            self._copy(entry, proto.metadata_props.add(), "key", "value")
        self._graph(model.Graph(), proto.graph, "main", 0)
        if about := self._text(model.GraphDocString()):
            proto.graph.doc_string = about
        return proto, tuple(self._payloads), tuple(self._optimizations)

    def _graph(self, graph: Any, proto: GraphProto, name: str, depth: int) -> None:
        if depth > _MOST_DEPTH or graph is None:
            raise ValueError("a graph is missing or nested too deeply")
        number, self._graphs = self._graphs, self._graphs + 1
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

        described = {self._text(each.Name()): each for each in self._each(graph, "NodeArgs")}
        ends = [list(map(self._text, self._each(graph, side))) for side in ("Inputs", "Outputs")]
        results = set(ends[1])
        inner = [each for node in proto.node for each in node.output if each and each not in results]
        for infos, names in zip((proto.input, proto.output, proto.value_info), (*ends, inner), strict=True):
            for each in names:
                info = infos.add(name=each)
                if each in described:
                    self._copy(described[each], info, "doc_string")
                    self._type(described[each].Type(), info.type, 0)
        positions = {node.Index(): position for position, node in enumerate(nodes)}
        for entry in self._each(graph.RuntimeOptimizations(), "Records"):
            for record in self._each(entry, "RuntimeOptimizationRecords"):
                self._optimization(self._text(entry.OptimizerName()), record, number, positions)

    def _in_running_order(self, nodes: list[Any]) -> list[Any]:
        """An optimiser puts the nodes that it makes last, and ONNX wants producers first."""
        makers = {name: i for i, node in enumerate(nodes) for name in self._each(node, "Outputs") if name}
        users: list[list[int]] = [[] for _ in nodes]
        waiting = {}
        for i, node in enumerate(nodes):
            needs = (*self._each(node, "Inputs"), *self._each(node, "ImplicitInputs"))
            feeders = {makers[name] for name in needs if name in makers}
            waiting[i] = len(feeders)
            for feeder in feeders:
                users[feeder].append(i)
        ready, order = [i for i, count in waiting.items() if not count], []
        while ready:
            order.append(done := heapq.heappop(ready))
            del waiting[done]
            for user in users[done]:
                waiting[user] -= 1
                if not waiting[user]:
                    heapq.heappush(ready, user)
        return [nodes[i] for i in (*order, *waiting)]

    def _node(self, node: Any, proto: NodeProto, depth: int) -> None:
        self._copy(node, proto, "name", "op_type", "domain", "doc_string")
        proto.input.extend(map(self._text, self._each(node, "Inputs")))
        proto.output.extend(map(self._text, self._each(node, "Outputs")))
        for attribute in sorted(self._each(node, "Attributes"), key=lambda each: each.Name() or b""):
            self._attribute(attribute, proto.attribute.add(type=attribute.Type()), depth)

    def _attribute(self, attribute: Any, proto: AttributeProto, depth: int) -> None:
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

    def _numbers(self, table: Any, field: str) -> list[Any]:
        self._spend(length := getattr(table, f"{field}Length")())
        return getattr(table, f"{field}AsNumpy")().tolist() if length else []

    def _tensor(self, tensor: Any, proto: TensorProto) -> None:
        self._copy(tensor, proto, "name", "doc_string")
        proto.dims.extend(self._numbers(tensor, "Dims"))
        proto.data_type = tensor.DataType()
        if proto.data_type == TensorProto.STRING:
            proto.string_data.extend(map(self._bytes, self._each(tensor, "StringData")))
        elif tensor.RawDataLength() <= INLINE_BYTES:
            proto.raw_data = self._bytes(bytes(self._numbers(tensor, "RawData")))
        else:
            data = tensor.RawDataAsNumpy()
            attach(
                proto, Payload(Span(self._store, data.ctypes.data - self._start, data.size)), self._payloads
            )

    def _type(self, info: Any, proto: TypeProto, depth: int) -> None:
        if depth > _MOST_DEPTH:
            raise ValueError("a type is nested too deeply")
        kind = (
            {1: "TensorTypeAndShape", 2: "SequenceType", 3: "MapType"}.get(info.ValueType()) if info else None
        )
        if kind is None:
            return
        held = getattr(getattr(self._schema, kind), kind)()
        held.Init(info.Value().Bytes, info.Value().Pos)
        if kind == "SequenceType":
            self._type(held.ElemType(), proto.sequence_type.elem_type, depth + 1)
        elif kind == "MapType":
            proto.map_type.key_type = held.KeyType()
            self._type(held.ValueType(), proto.map_type.value_type, depth + 1)
        else:
            proto.tensor_type.elem_type = held.ElemType()
            if shape := held.Shape():
                proto.tensor_type.shape.SetInParent()
            for size in (dim.Value() for dim in self._each(shape, "Dim")):
                entry = proto.tensor_type.shape.dim.add()
                if size and size.DimType() == 1:
                    entry.dim_value = size.DimValue()
                elif size and size.DimType() == 2:
                    entry.dim_param = self._text(size.DimParam())

    def _optimization(self, optimizer: str, record: Any, graph: int, positions: dict[int, int]) -> None:
        slots = record.NodesToOptimizeIndices()
        indices = self._numbers(slots, "NodeIndices")
        # One slot of a variadic input is counted among the inputs, however many nodes fill it.
        inputs = slots.NumInputs() + (max(1, slots.NumVariadicInputs()) - 1) * slots.HasVariadicInput()
        if inputs >= len(indices) or not all(index in positions for index in set(indices) - {_EMPTY_SLOT}):
            raise ValueError("a runtime optimisation names a node that is not there")
        produced = tuple(map(self._text, self._each(record, "ProducedOpIds")))
        variadic = slots.NumVariadicInputs(), slots.NumVariadicOutputs()
        known = RuntimeOptimization(
            optimizer, self._text(record.ActionId()), (), None, (), produced, *variadic
        )
        self._optimizations.append(
            SavedOptimization(known, graph, tuple(map(positions.get, indices)), inputs)
        )
