"""The places that a target of `replace` stands for: a pattern, matches, nodes or groups."""

import contextlib
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from onnx_explorer.edit.changes import is_used
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import in_running_order, reachable, upstream
from onnx_explorer.patterns.groups import ModelGroup, find_group, group_ids, names_meant, nodes_of_group
from onnx_explorer.patterns.matching.matches import Match, fixed_in, match
from onnx_explorer.wording import shorten, suggestion

OneTarget: TypeAlias = str | Match | Node | ModelGroup
Target: TypeAlias = OneTarget | Iterable[OneTarget]


class Site(NamedTuple):
    """Nodes of one graph that go, in running order. What only prepares weights for them is not among them."""

    nodes: tuple[Node, ...]
    inputs: tuple[Value, ...]  # without weights and constants
    outputs: tuple[Value, ...]  # all that other nodes use, the results first
    weights: tuple[Value, ...]
    is_ordered_by_pattern: bool = False

    @property
    def graph(self) -> Graph:
        return self.nodes[-1].graph

    @property
    def title(self) -> str:
        if len(self.nodes) == 1:
            return f"node {self.nodes[0].id!r}"
        return f"the {len(self.nodes):,} nodes that end at {self.nodes[-1].id!r}"

    def as_match(self, model: Model) -> Match:
        return Match(self.nodes, self.inputs, self.outputs, self.nodes[-1].op_type, model)


def sites_of(model: Model, targets: Sequence[object]) -> list[Site]:
    """In the order given, each once."""
    if not targets:
        raise Error("The list of targets is empty, so nothing would be replaced.")
    found = [site for target in targets for site in _sites_of_one(model, target)]
    return list({site.nodes: site for site in found}.values())


def _sites_of_one(model: Model, target: object) -> list[Site]:
    if isinstance(target, Match):
        return [_of_match(model, target)]
    if isinstance(target, Node):
        return [_of_node(model, model.node(target))]
    if isinstance(target, ModelGroup):
        return [_of_group(model, target.id)]
    if isinstance(target, str):
        return _of_text(model, target)
    if isinstance(target, Value):
        raise Error(f"{target.id!r} is a value. Replace its producer, or use ox.edit.insert.")
    raise Error(
        f"A target is a pattern, a match, a node, a group or a list of them, not {shorten(repr(target), 60)}."
    )


def _of_text(model: Model, text: str) -> list[Site]:
    """A pattern if it matches anything, or else the id of a node or group."""
    fault = None
    try:
        matches = match(model, text)
    except Error as error:
        fault = error
    else:
        if matches:
            return [_of_match(model, each) for each in matches]
    if text in model.nodes_by_id:
        return [_of_node(model, model.node(text))]
    if names_meant(model, text):
        return [_of_group(model, text)]
    if fault is None:
        raise NotFoundError(f"Nothing in the model matches {text!r}. Try a smaller pattern with ox.match.")
    if text in model.values_by_id:
        raise Error(f"{text!r} is a value. Replace its producer, or use ox.edit.insert.")
    if "(" in text:
        raise fault
    hint = suggestion(text, [*model.nodes_by_id, *group_ids(model).listable])
    raise NotFoundError(f"The model has no node or group {text!r}.{hint} As a pattern: {fault}")


def _of_match(model: Model, found: Match) -> Site:
    if found.model is not model:
        found = _carried_over(found, model)
    fixed = fixed_in(model)
    nodes, outputs = found.nodes, found.outputs
    if outputs and outputs[0] not in fixed:  # Other matches may share what prepares a weight.
        nodes = tuple(node for node in nodes if not fixed.issuperset(node.makes))
        outputs = tuple(value for value in outputs if value not in fixed)
    return Site(nodes, found.inputs, outputs, _weights(model, nodes), is_ordered_by_pattern=True)


def _carried_over(found: Match, model: Model) -> Match:
    """The same match in another load of its model, or in an edit that left it alone."""
    with contextlib.suppress(NotFoundError):
        nodes = tuple(map(model.node, found.nodes))
        if list(map(_wiring, nodes)) == list(map(_wiring, found.nodes)):
            inputs, outputs = map(model.value, found.inputs), map(model.value, found.outputs)
            return Match(nodes, tuple(inputs), tuple(outputs), found.name, model)
    raise Error(
        f"The match at {found.nodes[-1].id!r} was found in another model, and this one differs there. "
        "Call ox.match on this model, or replace all the matches in one call."
    )


def _wiring(node: Node) -> tuple[object, ...]:
    return node.domain, node.op_type, list(node.proto.input), list(node.proto.output)


def _of_node(model: Model, node: Node) -> Site:
    return _of_nodes(model, [node], [value for value in node.makes if is_used(value)] or node.makes[:1])


def _of_group(model: Model, given: str) -> Site:
    name, group = find_group(model, given)
    if group and group.node:
        return _of_node(model, group.node)
    own = group.graph.nodes if group and group.graph else nodes_of_group(model, name)
    if not own:
        raise Error(f"The group {name!r} has no nodes to replace.")
    graph = own[-1].graph
    # Arithmetic on shapes and weights goes only if nothing needs it any more.
    folding = group_ids(model).tree.folding
    shared = _shared_preparation(own, {node for node in own if folding.unit_of(node).node is node})
    working = [node for node in own if node not in shared and not all(map(folding.is_plumbing, node.makes))]
    nodes = in_running_order(working or own, graph)
    inside = set(own)
    results = set(graph.outputs)
    leaving = [
        value
        for node in nodes
        for value in node.makes
        if value in results or not inside.issuperset(value.consumers)
    ]
    # The result goes before a cache or a mask.
    leaving.sort(key=lambda value: value.producer is not nodes[-1])
    site = _of_nodes(model, nodes, leaving or nodes[-1].makes[:1])
    return site._replace(inputs=tuple(value for value in site.inputs if not folding.is_plumbing(value)))


def _shared_preparation(own: Sequence[Node], standing: set[Node]) -> set[Node]:
    """A mask or a quantised input is folded into its first user's group, though later groups take it too."""
    inside, derived = set(own), set(standing)
    for node in in_running_order(own, own[-1].graph):
        if any(value.producer in derived for value in node.needs):
            derived.add(node)
    leaving = [
        node
        for node in inside - derived
        if any(not inside.issuperset(value.consumers) for value in node.makes)
    ]
    return set(reachable(leaving, lambda node: inside.intersection(value.producer for value in node.needs)))


def _of_nodes(model: Model, nodes: Sequence[Node], outputs: Sequence[Value]) -> Site:
    fixed = fixed_in(model)
    inputs = tuple(value for value in _entering(nodes) if value not in fixed)
    return Site(tuple(nodes), inputs, tuple(outputs), _weights(model, nodes))


def _weights(model: Model, nodes: Sequence[Node]) -> tuple[Value, ...]:
    return tuple(filter(fixed_in(model).__contains__, _entering(nodes)))


def _entering(nodes: Sequence[Node]) -> list[Value]:
    inside = set(nodes)
    needed = dict.fromkeys(value for node in nodes for value in node.needs)
    return [value for value in needed if value.producer not in inside]


# After a change of opset, which keeps the names of values but may spell a node as several.


def sites_after_conversion(converted: Model, targets: Sequence[object], sites: Sequence[Site]) -> list[Site]:
    """The same `sites`. Only patterns can be followed into a function, which the conversion has inlined."""
    if all(site.graph.outermost.is_main for site in sites):
        return [_converted_site(converted, site) for site in sites]
    matches: list[Match] = []
    for target in targets:
        with contextlib.suppress(Error):
            if isinstance(target, str) and (found := match(converted, target)):
                matches += found
                continue
        raise _lost_in_conversion(converted)
    return sites_of(converted, matches)


def _converted_site(converted: Model, site: Site) -> Site:
    inputs = tuple(converted_twin(converted, value) for value in site.inputs)
    outputs = tuple(converted_twin(converted, value) for value in site.outputs)
    graph = outputs[0].graph
    entering = set(filter(None, (graph.visible_value(value.name) for value in _entering(site.nodes))))
    reached = upstream(outputs, until=entering, within=graph).nodes
    working = [node for node in reached if not fixed_in(converted).issuperset(node.makes)] or reached
    nodes = tuple(sorted(working, key=attrgetter("position")))
    # The weights are those that the user saw, without the constants that now stand for attributes.
    weights = tuple(filter(None, (graph.visible_value(value.name) for value in site.weights)))
    return site._replace(nodes=nodes, inputs=inputs, outputs=outputs, weights=weights)


def converted_twin(converted: Model, value: Value) -> Value:
    if not value.graph.outermost.is_main:
        raise _lost_in_conversion(converted)
    twin = _converted_graph(converted, value.graph).values_by_name.get(value.name)
    if twin is None:
        raise _lost_in_conversion(converted)
    return twin


def _converted_graph(converted: Model, graph: Graph) -> Graph:
    """A body is found through its owner's result, since an unnamed owner's id changes with its position."""
    if graph.owner is None:
        return converted.graph
    for result in graph.owner.makes:
        owner = converted_twin(converted, result).producer
        for body in owner.bodies if owner else ():
            if body.role == graph.role:
                return body
    raise _lost_in_conversion(converted)


def _lost_in_conversion(converted: Model) -> Error:
    version = converted.opsets[""]
    return Error(
        f"The new nodes need opset {version}, where this place has another id. "
        f"Call ox.edit.convert_opset(model, {version}) first, and find it in the result."
    )
