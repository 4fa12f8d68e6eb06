"""A construction whose nodes go into an existing model, and may take that model's values."""

from collections.abc import Sequence

from onnx import GraphProto, NodeProto

from onnx_explorer.builder.construction import Construction
from onnx_explorer.builder.name_pool import NamePool
from onnx_explorer.builder.operator_namespace import Operators
from onnx_explorer.builder.surroundings import Surroundings
from onnx_explorer.builder.var import OpenGraph, Var
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import Schema, newest_version
from onnx_explorer.shapes.known import Known


class _NumberingPool(NamePool):
    """One function builds for many places, so a name that it gives is numbered where it would repeat."""

    def claim(self, name: str) -> str:
        return self.fresh(NamePool().claim(name))


class Extension(Construction):
    """It serves a whole edit, one place after another. `main` holds only what was built for the latest."""

    def __init__(self, model: Model, op: Operators) -> None:
        super().__init__(model.opsets.get("") or newest_version(""), op)
        self.model = model
        self.surroundings = Surroundings(model)
        self.size_names = self.surroundings.new_names()
        parts: list[Node | Value | Function] = [
            *model.nodes_by_id.values(),
            *model.values_by_id.values(),
            *model.functions,
        ]
        self.node_names = self.value_names = _NumberingPool(part.name for part in parts)
        self.functions = {(each.domain, each.name): each.proto for each in model.functions}
        self.host = model.graph  # the model's graph that the new nodes are for
        self._borrowed: dict[Value, Var] = {}

    def start(self, host: Graph, name_prefix: str) -> None:
        """Go on to the next place."""
        self.host = host
        self.name_prefix = name_prefix
        self.opsets = {"": newest_version(""), **self.model.opsets, **host.opsets}
        for function in self.functions.values():
            self.opsets.setdefault(function.domain, 1)
        outermost = host.outermost
        self.main = self.graph = OpenGraph(self, is_function=not outermost.is_main, proto=GraphProto())
        self.call = _first_call(outermost) if isinstance(outermost, Function) else NodeProto()
        self._borrowed = {}

    def known(self, value: Value) -> Known:
        return self.surroundings.known(value, self.size_names)

    def borrow(self, value: Value) -> Var:
        """One of the model's values. A weight of another model is copied, and any other stands for its id."""
        if self.model.values_by_id.get(value.id) is not value:
            if value.is_constant:
                return self.add_weight(value.numpy(), value.name)
            value = self.model.value(value)
        if self.host.visible_value(value.name) is not value:
            raise Error(f"{value.id!r} is not visible here. Use a value of this graph, or of one around it.")
        if value not in self._borrowed:
            self._borrowed[value] = Var(self.main, value.name, self.known(value))
        return self._borrowed[value]

    def as_inputs(self, given: Sequence[object], schema: Schema | None) -> list[Var | None]:
        own = [self.borrow(each) if isinstance(each, Value) else each for each in given]
        return super().as_inputs(own, schema)


def _first_call(function: Function) -> NodeProto:
    """The attributes that references stand for while a node is checked."""
    in_force = function.calls[0].attributes_in_force() if function.calls else {}
    return NodeProto(attribute=[each for each in in_force.values() if each and not each.ref_attr_name])
