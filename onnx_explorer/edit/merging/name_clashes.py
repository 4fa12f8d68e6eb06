"""New names for the values, nodes and functions that both models have."""

from collections.abc import Iterable
from typing import TypeAlias

from onnx import FunctionProto

from onnx_explorer.builder.name_pool import NamePool
from onnx_explorer.edit.merging.link_reading import Links
from onnx_explorer.findings import Finding
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import domain_of, keep
from onnx_explorer.model.traversal import graphs_within
from onnx_explorer.wording import text

_Operator: TypeAlias = tuple[str, str, str]  # domain, name and overload


class NewNames:
    """The merged model's inputs and outputs keep their names, the first model's before the second's.

    Any other name stays with the first model. Names inside a function cannot clash.
    """

    def __init__(self, first: Model, second: Model, links: Links) -> None:
        self.of_first: dict[Node | Value, str] = {}
        self.of_second: dict[Node | Value, str] = {}
        self.findings: list[Finding] = []
        ours, theirs = _graphs(first), _graphs(second)
        names = [node.name for graph in (*ours, *theirs) for node in graph.nodes]
        self._pool = NamePool([*names, *(value.name for value in _values([*ours, *theirs]))])

        our_ends = _input_names(first) | {value.name for value in first.outputs}.difference(links.values())
        their_inputs = _input_names(second).difference(links)
        their_ends = their_inputs | {value.name for value in second.outputs}
        self.of_first |= self._renamed(_values(ours), their_ends - our_ends)
        taken = {value.name for value in _values(ours) if value not in self.of_first}
        self.of_second |= self._renamed(_values(theirs), taken)
        node_names = {node.name for graph in ours for node in graph.nodes if node.name}
        self.of_second |= self._renamed((node for graph in theirs for node in graph.nodes), node_names)

        for value in second.graph.values:
            if value.name in their_ends & our_ends:
                self._report(value, is_input=value.name in their_inputs)

    def _renamed(self, parts: Iterable[Node | Value], taken: set[str]) -> dict[Node | Value, str]:
        return {part: self._pool.fresh(part.name) for part in parts if part.name in taken}

    def _report(self, end: Value, is_input: bool) -> None:
        old, new = end.name, self.of_second[end]
        if is_input:
            kind, hint = "input", f"To feed both with one value, add {old!r}: {old!r} to the links."
        else:
            kind, hint = "output", "ox.edit.rename gives it another name."
        message = f"Both models have the name {old!r}, so the second's {kind} is now {new!r}."
        self.findings.append(Finding("info", "renamed-end", message, hint, value=new))


def _graphs(model: Model) -> list[Graph]:
    return [graph for graph in model.graphs if graph.outermost.is_main]


def _values(graphs: list[Graph]) -> list[Value]:
    return [value for graph in graphs for value in graph.values]


def _input_names(model: Model) -> set[str]:
    return {text(info.name) for info in model.skeleton.graph.input}


def settle_functions(first: Draft, second: Draft) -> None:
    """A function that both define alike is left in the first alone. Any other that would clash is renamed."""
    ours, theirs = first.original, second.original
    names = [node.op_type for model in (ours, theirs) for node in model.walk()]
    pool = NamePool([*names, *(function.name for function in (*ours.functions, *theirs.functions))])
    # A function would also take over the other model's custom operator of its name.
    for function in _named_like(ours, _operators_without_function(theirs)):
        _rename_function(first, function, pool)

    defined = {_key(proto): proto for proto in first.proto.functions}
    alike = {each for each in theirs.functions if defined.get(_key(each.proto)) == second.body(each)}
    shared = {each for each in alike if alike.issuperset(_callees(each))}
    for function in _named_like(theirs, defined.keys() | _operators_without_function(ours)):
        if function not in shared:
            _rename_function(second, function, pool)
    keep(second.proto.functions, (function not in shared for function in theirs.functions))


def _key(function: FunctionProto) -> _Operator:
    return domain_of(function.domain), text(function.name), text(function.overload)


def _operators_without_function(model: Model) -> set[_Operator]:
    return {
        (node.domain, node.op_type, text(node.proto.overload)) for node in model.walk() if not node.callee
    }


def _named_like(model: Model, operators: set[_Operator]) -> list[Function]:
    return [function for function in model.functions if _key(function.proto) in operators]


def _callees(function: Function) -> list[Function]:
    """At any depth."""
    return [graph for graph in graphs_within(function.nodes) if isinstance(graph, Function)]


def _rename_function(draft: Draft, function: Function, pool: NamePool) -> None:
    name = pool.fresh(function.name)
    draft.body(function).name = name
    for call in function.calls:
        draft.node(call).op_type = name
