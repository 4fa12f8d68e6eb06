"""Refuse an edit that would add a fault to how nodes are joined. Faults that were there before are let through."""

from collections import Counter
from collections.abc import Callable, Iterable

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Graph, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import cycles
from onnx_explorer.wording import listing


def check_names(before: Model, after: Model, name_of: Callable[[Value], str]) -> None:
    """`name_of` gives the new name of each of the original's values."""
    clashes = _clashes(after)
    if clashes:
        clashes -= _clashes(before)
    clashes = _merged(before, name_of) + clashes
    if clashes:
        name = next(iter(clashes))
        raise Error(f"The name {name!r} is already in use there. Choose another, or rename its holder too.")

    undefined = _undefined(after)
    if undefined:
        known = set(map(name_of, _undefined(before)))
        undefined = [value for value in undefined if value.name not in known]
    if undefined:
        value = undefined[0]
        if value.consumers:
            user = f"Node {value.consumers[0].id!r}"
        else:
            user = f"Graph {value.graph.name!r}"
        raise Error(f"{user} needs {value.name!r}, which nothing would make. Give it another value.")


def check_cycles(before: Graph | None, after: Graph) -> None:
    """`before` is None for the body of a new node."""
    if cycles(after) and not (before and cycles(before)):
        nodes = listing(repr(node.id) for node in cycles(after)[0])
        raise Error(f"{nodes} would form a cycle. Give a node only values that are made before it.")


def _repeats(names: Iterable[str]) -> Counter[str]:
    """How often each name comes after its first time."""
    return Counter({name: count - 1 for name, count in Counter(names).items() if count > 1})


def _clashes(model: Model) -> Counter[str]:
    """The names that two nodes of a graph share, or two values of which one can see the other."""
    found: Counter[str] = Counter()
    for graph in model.graphs:
        found.update(_repeats(node.name for node in graph.nodes if node.name))
        if graph.owner or len(graph.values_by_name) < len(graph.values):
            found.update(value.name for value in graph.values if _has_namesake(value))
    return found


def _has_namesake(value: Value) -> bool:
    graph = value.graph
    is_repeated = graph.values_by_name[value.name] is not value
    return is_repeated or bool(graph.owner and graph.owner.graph.visible_value(value.name))


def _merged(before: Model, name_of: Callable[[Value], str]) -> Counter[str]:
    """The names that an input and a weight would share. The result cannot show them: it has an input's default."""
    found: Counter[str] = Counter()
    for graph in before.graphs:
        sources = {value.name: value for value in reversed((*graph.inputs, *graph.initializers))}
        found.update(_repeats(map(name_of, sources.values())))
    return found


def _undefined(model: Model) -> list[Value]:
    return [value for value in model.values_by_id.values() if value.origin == "undefined"]
