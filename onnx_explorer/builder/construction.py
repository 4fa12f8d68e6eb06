"""The model that a builder has so far: its graphs, names, imports and weights."""

import contextlib
from collections.abc import Iterator, Sequence

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper

from onnx_explorer.arguments import checked_text, is_whole_number
from onnx_explorer.builder.literals import input_array
from onnx_explorer.builder.name_pool import NamePool
from onnx_explorer.builder.operator_namespace import Operators
from onnx_explorer.builder.var import OpenGraph, Var
from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_tensor_proto
from onnx_explorer.model.protos import opset_imports, typed_info
from onnx_explorer.model.schemas import Schema, newest_version
from onnx_explorer.model.value_types import Dim
from onnx_explorer.model.weights import lift
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.tensors.arrays import is_literal
from onnx_explorer.tensors.decode import Payload, decode
from onnx_explorer.tensors.dtypes import as_real


class Construction:
    """What the pieces of the builder share. `op` is the builder's own, for the nodes that they make in passing."""

    def __init__(self, opset: int, op: Operators) -> None:
        self.op = op
        self.opsets = {"": opset}
        self.main = OpenGraph(self)
        self.functions: dict[tuple[str, str], FunctionProto] = {}  # by domain and name
        self.lifted: list[Payload] = []
        self.node_names = NamePool()
        self.value_names = NamePool()
        self.size_names = Names()
        # Where the next node goes.
        self.graph = self.main
        self.scope: list[str] = []
        self.name_prefix = ""  # of the names that are left to us
        self.call = NodeProto()  # while a function is traced: a node with the attributes of its first call

    def import_domain(self, domain: str, version: int | None = None) -> None:
        if version is not None and not (is_whole_number(version) and 1 <= version < 2**31):
            raise Error(f"The version of domain {domain!r} is a whole number from 1 up, not {version!r}.")
        imported = self.opsets.setdefault(domain, int(version or newest_version(domain)))
        if version and version != imported:
            raise Error(f"Domain {domain!r} is already imported at version {imported}. Use that one.")

    def scoped(self, name: str) -> str:
        """With the path of the open scopes in front."""
        if self.scope:
            return "/".join(["", *self.scope, name])
        return name

    def generated_name(self, op_type: str) -> str:
        """For a node that the user did not name."""
        if self.name_prefix:
            return self.name_prefix + self.scoped(op_type).lstrip("/")
        return self.scoped(op_type)

    def model_of(self, graph: GraphProto, with_functions: bool) -> ModelProto:
        """A copy of a graph, with the imports so far."""
        model = ModelProto(graph=graph, opset_import=opset_imports(self.opsets))
        if with_functions:
            model.functions.extend(self.functions.values())
        return model

    def add_input(self, name: str, kind: TypeProto) -> Var:
        self.main.proto.input.append(typed_info(self.value_names.claim(name), kind))
        return Var(self.main, name, Known.of_type(kind).with_sizes(self._symbolic))

    def _symbolic(self, size: Dim) -> Dim:
        if size is None:
            return self.size_names.unknown()
        if isinstance(size, str):
            return self.size_names.symbol(size)
        return size

    def add_weight(self, values: object, name: str | None = None) -> Var:
        tensor = to_tensor_proto(values)  # first, so that refused values leave the name free
        if name is None or not checked_text(name, "A weight's name"):
            name = self.value_names.fresh(self.scoped("weight").lstrip("/"))
        else:
            self.value_names.claim(name)
        tensor.name = name
        known = _known_of(tensor)
        lift(tensor, self.lifted)
        if any(graph.is_function for graph in self.graph.enclosing()):
            # A function cannot see the model's initializers.
            self.graph.proto.node.append(helper.make_node("Constant", [], [name], value=tensor))
            return Var(self.graph, name, known)
        self.main.proto.initializer.append(tensor)
        return Var(self.main, name, known)

    def use(self, value: Var) -> Var:
        """Take a value in the open graph. If it is an outer graph's, the graphs between capture it."""
        graphs = list(self.graph.enclosing())
        if value.graph not in graphs:
            if value.graph.owner is self:
                why = "is not visible here"
            else:
                why = "belongs to another builder"
            raise Error(
                f"{value.name!r} {why}. A body must return its values, and a function must be passed them."
            )
        for graph in graphs[: graphs.index(value.graph)]:
            graph.captured[value] = None
        return value

    def as_inputs(self, given: Sequence[object], schema: Schema | None) -> list[Var | None]:
        """What the user passed to an operator, with a weight for each number or array."""
        inputs: list[Var | None] = []
        for position, each in enumerate(given):
            if each is None:
                inputs.append(None)
            elif isinstance(each, Var):
                inputs.append(self.use(each))
            elif is_literal(each):
                inputs.append(self.use(self.add_weight(input_array(given, position, schema))))
            else:
                inputs.append(self.use(self.add_weight(each)))
        return inputs

    @contextlib.contextmanager
    def inside(self, graph: OpenGraph) -> Iterator[None]:
        """Meanwhile, new nodes go in a body or function."""
        before = self.graph
        self.graph = graph
        try:
            yield
        finally:
            self.graph = before

    @contextlib.contextmanager
    def in_call(self, call: NodeProto) -> Iterator[None]:
        """Meanwhile, references stand for this call's attributes, and names start from no scope."""
        before = self.call, self.scope
        self.call = call
        self.scope = []
        try:
            yield
        finally:
            self.call, self.scope = before

    @contextlib.contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """In a notebook a faulty line is mended and run again, so it must leave no node or weight behind."""
        nodes, weights = self.graph.proto.node, self.main.proto.initializer
        node_count, weight_count = len(nodes), len(weights)
        try:
            yield
        except Error:
            del nodes[node_count:]
            del weights[weight_count:]
            raise


def _known_of(tensor: TensorProto) -> Known:
    """With its elements if it is small, as it may then be a shape or an axis."""
    known = Known(tensor.data_type, tuple(tensor.dims))
    if not known.is_small:
        return known
    array = decode(tensor)
    if array.dtype != bool:
        array = as_real(array)
    return known._replace(contents=tuple(array.reshape(-1).tolist()))
