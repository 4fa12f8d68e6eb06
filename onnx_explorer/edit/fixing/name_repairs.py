"""Repairs of the order of nodes, and of names that are repeated or missing."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from onnx import GraphProto

from onnx_explorer.edit.fixing.repair import Repair
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import keep
from onnx_explorer.model.traversal import cycles, running_order, uses_before_definition, walk
from onnx_explorer.wording import text

_MOST_COMPARED = 4_000_000  # elements of two weights with one name


class _Clash(NamedTuple):
    """How to part the values of one graph that share a name, with each other or with an outer value."""

    renamed: tuple[Value, ...] = ()
    copies: tuple[Value, ...] = ()  # weights that equal the first of their name, which all users take


def for_order(model: Model, finding: Finding) -> Repair | None:
    node = model.nodes_by_id.get(finding.node or "")
    if node is None or node.graph not in _sortable(model):
        return None
    return Repair("", _sort, node.graph)


def for_value_name(model: Model, finding: Finding) -> Repair | None:
    value = model.values_by_id.get(finding.value or "")
    clash = _clashes(model)[value.graph].get(value.name) if value else None
    if clash is None:
        return None
    if not clash.renamed:
        return Repair("removes the second, which has the same values", _part, clash)
    return Repair("renames one, and each node keeps the latest one before it", _part, clash)


def for_node_name(model: Model, finding: Finding) -> Repair | None:
    node = model.nodes_by_id.get(finding.node or "")
    if node is None or _node_name_counts(model)[node.graph, node.name] < 2:
        return None
    return Repair("numbers all but the first", _number_nodes, (node.graph, node.name))


def for_graph_name(model: Model, finding: Finding) -> Repair | None:
    owner = model.nodes_by_id.get(finding.node or "")
    graphs = owner.bodies if owner else (model.graph,)
    unnamed = tuple(graph for graph in graphs if not graph.name)
    return Repair("names it", _name_graphs, unnamed) if unnamed else None


# What is safe.


@once_per_model
def _sortable(model: Model) -> set[Graph]:
    """A repeated name means the latest value before its use, so such names must be parted as the nodes move."""
    clashes = _clashes(model)
    unsorted = [graph for graph in model.graphs if running_order(graph) != graph.nodes]
    return {graph for graph in unsorted if not cycles(graph) and None not in clashes[graph].values()}


@once_per_model
def _clashes(model: Model) -> dict[Graph, dict[str, _Clash | None]]:
    """By name. None where the file leaves open which value is meant."""
    return {graph: _clashes_in(graph) for graph in model.graphs}


def _clashes_in(graph: Graph) -> dict[str, _Clash | None]:
    by_name: dict[str, list[Value]] = defaultdict(list)
    for value in graph.values:
        by_name[value.name].append(value)
    used_early = {value.name for _, value in uses_before_definition(graph)}
    found: dict[str, _Clash | None] = {}
    for name, values in by_name.items():
        hides_outer = any(map(_hides_outer, values))
        if len(values) > 1 or hides_outer:
            found[name] = None if name in used_early else _parted(values, hides_outer)
    return found


def _hides_outer(value: Value) -> bool:
    owner = value.graph.owner
    outer = owner.graph.visible_value(value.name) if owner and value.producer else None
    return outer is not None and outer.origin != "undefined"


def _parted(values: list[Value], hides_outer: bool) -> _Clash | None:
    """`values` have one name. An input or output of the model must keep it."""
    graph = values[0].graph
    sources = [value for value in values if value.producer is None]
    copies = sources[1:]
    if not all(_are_equal_weights(sources[0], each) for each in copies):
        return None
    values = [value for value in values if value not in copies]
    keepers = []
    if graph.is_main:
        keepers = [value for value in values if value in graph.outputs or _is_declared_input(value)]
    if len(keepers) > 1:
        return None
    if not (keepers or hides_outer):
        keepers = values[:1]
    return _Clash(tuple(value for value in values if value not in keepers), tuple(copies))


def _is_declared_input(value: Value) -> bool:
    proto = value.graph.proto
    assert isinstance(proto, GraphProto)
    return value.producer is None and any(text(info.name) == value.name for info in proto.input)


def _are_equal_weights(a: Value, b: Value) -> bool:
    if a.constant is None or b.constant is None or a.stated_type != b.stated_type:
        return False
    if math.prod(a.constant.dims) > _MOST_COMPARED:
        return False
    try:
        first, second = a.numpy(), b.numpy()
    except Error:
        return False
    if first.dtype == object:
        return bool(first.tolist() == second.tolist())
    return first.tobytes() == second.tobytes()


@once_per_model
def _node_name_counts(model: Model) -> Counter[tuple[Graph, str]]:
    return Counter((node.graph, node.name) for node in model.walk() if node.name)


# The steps.


def _sort(transaction: Transaction, graphs: list[Graph]) -> None:
    clashes = _clashes(transaction.model)
    for graph in graphs:
        transaction.reorder(graph, running_order(graph))
        # A body may use a name that the graph defines later, and sorting can move that definition in front.
        bodies = dict.fromkeys([graph, *(node.graph for node in walk([graph]))])
        _part(transaction, [clash for body in bodies for clash in clashes[body].values() if clash])


def _part(transaction: Transaction, clashes: list[_Clash]) -> None:
    names: dict[Graph, set[str]] = defaultdict(set)
    for clash in clashes:
        for copy in clash.copies:
            transaction.remove(copy)
        for value in clash.renamed:
            transaction.rename(value, transaction.fresh_name(value.name))
            names[value.graph].add(value.name)
    for graph, unclear in names.items():  # Nothing says which of the values a stored type is for.
        infos = transaction.draft.body(graph).value_info
        keep(infos, (text(info.name) not in unclear for info in infos))


def _number_nodes(transaction: Transaction, names: list[tuple[Graph, str]]) -> None:
    wanted = set(names)
    firsts: dict[tuple[Graph, str], Node] = {}
    for node in transaction.model.walk():
        key = node.graph, node.name
        if key in wanted and firsts.setdefault(key, node) is not node:
            transaction.rename(node, transaction.fresh_name(node.name))


def _name_graphs(transaction: Transaction, groups: list[tuple[Graph, ...]]) -> None:
    for graphs in groups:
        for graph in graphs:
            transaction.draft.body(graph).name = graph.role or "main"
