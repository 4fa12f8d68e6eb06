"""The reference with a switch for each part: an If that runs the model's nodes for it, or hands the value on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from onnx import GraphProto, NodeProto, TensorProto, helper

from onnx_explorer.debug.harm.counterparts import fixed_in
from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import opset_imports, subgraphs
from onnx_explorer.model.traversal import running_order, upstream
from onnx_explorer.patterns.element_types import ElementTypes
from onnx_explorer.patterns.quantisation import quantisation_of

_FLAG = "#lowered "
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)


def flag_name(number: int) -> str:
    """The boolean input that turns a part on."""
    return f"{_FLAG}{number}"


def is_flag(name: str) -> bool:
    return name.startswith(_FLAG)


class _Site(NamedTuple):
    """One place where a part changes a value of the reference."""

    number: int
    part: Part
    # The model's value. None where a node of the reference runs again, on the part's weights.
    end: Value | None


def with_switches(reference: Model, parts: Sequence[Part]) -> Model:
    """Its inputs are the reference's and a flag for each part, and its outputs are in the reference's order."""
    return _Writer(reference, parts).model()


class _Writer:
    def __init__(self, reference: Model, parts: Sequence[Part]) -> None:
        self._reference = reference
        self._parts = parts
        self._draft = Draft(reference)
        self._elements = ElementTypes()
        self._count = 0
        self._latest: dict[Value, str] = {}  # the name of a value after its switches
        self._spared: dict[tuple[Node, Value], str] = {}
        self._weights: dict[Value, TensorProto] = {}  # those of the branch that is being written
        self._sites: dict[Value, list[_Site]] = {}
        fixed = fixed_in(reference)
        # A node's result is rounded after it is computed from rounded weights.
        for number, part in sorted(enumerate(parts), key=lambda each: each[1].kind == "activation"):
            for target, end in _targets(part, fixed).items():
                self._sites.setdefault(target, []).append(_Site(number, part, end))

    def model(self) -> Model:
        proto = self._draft.proto
        self._rewrite(self._reference.graph, proto.graph)
        for number in range(len(self._parts)):
            proto.graph.input.append(helper.make_tensor_value_info(flag_name(number), TensorProto.BOOL, []))
        opsets = {domain: at for part in self._parts for domain, at in part.nodes[0].graph.opsets.items()}
        del proto.opset_import[:]
        proto.opset_import.extend(opset_imports({**opsets, **self._reference.opsets}))
        return self._draft.finish()

    def _rewrite(self, graph: Graph, body: GraphProto) -> None:
        nodes: list[NodeProto] = []
        for value in dict.fromkeys((*graph.inputs, *graph.initializers)):
            nodes += self._switches(value)
        for node in running_order(graph):
            nodes.append(self._copy(node, {}))
            for inner, (_, inner_body) in zip(node.bodies, subgraphs(nodes[-1]), strict=True):
                self._rewrite(inner, inner_body)
            for value in node.makes:
                nodes += self._switches(value)
        del body.node[:]
        body.node.extend(nodes)
        for value, info in zip(graph.outputs, body.output, strict=True):
            info.name = self._name(value)

    def _name(self, value: Value) -> str:
        return self._latest.get(value, value.name)

    def _new_name(self) -> str:
        self._count += 1
        return f"#switched {self._count}"

    def _copy(self, node: Node, instead: Mapping[Value, str]) -> NodeProto:
        copy = NodeProto()
        copy.CopyFrom(node.proto)
        for position, value in enumerate(node.inputs):
            if value:
                name = instead.get(value) or self._spared.get((node, value)) or self._name(value)
                copy.input[position] = name
        return copy

    def _switches(self, target: Value) -> Iterator[NodeProto]:
        for site in self._sites.get(target, ()):
            before = self._name(target)
            self._weights = {}
            if site.end:
                lowered = self._in_place_of(target, site.end, site.part)
            else:
                lowered = self._on_other_weights(target, site.part)
            kept = [helper.make_node("Identity", [before], [self._new_name()])]
            self._spared.update({(node, target): before for node in site.part.spared})
            self._latest[target] = self._new_name()
            yield helper.make_node(
                "If",
                [flag_name(site.number)],
                [self._latest[target]],
                then_branch=_branch(lowered, self._weights.values()),
                else_branch=_branch(kept),
            )

    def _in_place_of(self, target: Value, end: Value, part: Part) -> list[NodeProto]:
        nodes: list[NodeProto] = []
        names: dict[Value, str] = {}
        self._graft(end, part, names, nodes)
        self._hand_back(end, target, part, names, nodes)
        return nodes

    def _on_other_weights(self, target: Value, part: Part) -> list[NodeProto]:
        """A switch on the weight itself would copy it in every run, and keep it from being packed."""
        node = target.producer
        assert node
        nodes: list[NodeProto] = []
        names: dict[Value, str] = {}
        instead = {}
        for end, weight in part.ends.items():
            if weight in node.inputs and weight not in instead:
                self._graft(end, part, names, nodes)
                instead[weight] = self._hand_back(end, weight, part, names, nodes)
        copy = self._copy(node, instead)
        copy.name = ""
        copy.output[:] = [self._new_name() if value else "" for value in node.outputs]
        result = copy.output[node.outputs.index(target)]
        return [*nodes, copy, helper.make_node("Identity", [result], [self._new_name()])]

    def _graft(self, end: Value, part: Part, names: dict[Value, str], nodes: list[NodeProto]) -> None:
        """Add the model's nodes that compute `end`."""
        members = upstream([end], until={*part.starts, *names}).nodes
        graphs = reversed(list(end.graph.enclosing()))
        for node in (each for graph in graphs for each in running_order(graph) if each in members):
            if node.inner_graphs:
                raise Error(
                    f"Node {node.id!r} has less precision inside its own graphs, so it cannot run alone."
                )
            if node.op_type == "Constant" and node.makes[0].is_constant:
                continue
            taken = [self._taken(value, part, names, nodes) if value else "" for value in node.inputs]
            names.update({value: self._new_name() for value in node.makes})
            made = [names[value] if value else "" for value in node.outputs]
            nodes.append(helper.make_node(node.op_type, taken, made, domain=node.domain))
            nodes[-1].attribute.extend(node.proto.attribute)

    def _taken(self, value: Value, part: Part, names: dict[Value, str], nodes: list[NodeProto]) -> str:
        if value in names:
            return names[value]
        if value not in part.starts:
            return self._weight(value)
        full = part.starts[value]
        names[value] = self._converted(self._name(full), full, value, nodes)
        if part.form == "qoperator":
            names[value] = self._requantised("QuantizeLinear", names[value], value, nodes)
        return names[value]

    def _hand_back(
        self, end: Value, full: Value, part: Part, names: dict[Value, str], nodes: list[NodeProto]
    ) -> str:
        """Add the node that gives one of the model's values in the reference's type."""
        name = self._converted(self._taken(end, part, names, nodes), end, full, nodes)
        if part.form == "qoperator":
            name = self._requantised("DequantizeLinear", name, end, nodes)
        if not nodes or nodes[-1].output[0] != name:
            name = self._add("Identity", [name], nodes)
        return name

    def _converted(self, name: str, source: Value, wanted: Value, nodes: list[NodeProto]) -> str:
        given, needed = self._elements.of(source), self._elements.of(wanted)
        if given == needed or given not in _FLOATS or needed not in _FLOATS:
            return name
        return self._add("Cast", [name], nodes, to=needed)

    def _requantised(self, op_type: str, name: str, integers: Value, nodes: list[NodeProto]) -> str:
        found = quantisation_of(integers)
        if found is None:
            return name
        settings = [self._weight(each) for each in (found.scale, found.zero) if each]
        return self._add(op_type, [name, *settings], nodes)

    def _add(self, op_type: str, taken: list[str], nodes: list[NodeProto], to: int | None = None) -> str:
        nodes.append(helper.make_node(op_type, taken, [self._new_name()], to=to))
        return nodes[-1].output[0]

    def _weight(self, value: Value) -> str:
        """One of the model's stored values, with its data left where it is.

        It goes inside the branch: ONNX Runtime's fusions fail on weights of an outer graph.
        """
        if value not in self._weights:
            stored = value.constant
            if not isinstance(stored, TensorProto):
                raise Error(f"{value.id!r} is not a dense, stored tensor, so its node cannot run alone.")
            copy = self._weights[value] = TensorProto()
            copy.CopyFrom(stored)
            copy.name = self._new_name()
            payload = value.graph.weights.payload(stored)
            if payload:
                self._draft.attach(copy, payload)
        return self._weights[value].name


def _targets(part: Part, fixed: set[Value]) -> dict[Value, Value | None]:
    """The reference's values that a part changes, each with the model's value that takes its place."""
    targets: dict[Value, Value | None] = {}
    for end, full in part.ends.items():
        if full not in fixed:
            targets.setdefault(full, end)
            continue
        for node in part.reference_nodes:
            if full in node.inputs and not fixed.issuperset(node.makes):
                targets.update(dict.fromkeys(node.makes))
    return targets


def _branch(nodes: list[NodeProto], weights: Iterable[TensorProto] = ()) -> GraphProto:
    result = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    return helper.make_graph(nodes, "branch", [], [result], list(weights))
