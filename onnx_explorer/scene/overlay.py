"""A result laid over the graph: a colour and a few words on each box that it has something to say about."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from onnx_explorer.model.graph import Node
from onnx_explorer.model.traversal import graphs_within
from onnx_explorer.scene.outline import Item

RED, AMBER, GREEN, BLUE, GREY = "#e5484d", "#d98a0b", "#22a565", "#3b82f6", "#8791a0"
# From little to much. Each is dark enough to carry white text.
HEAT = ("#5b8fd6", "#a08a3c", "#d98a0b", "#e0622b", "#d92b3a")


class Mark(NamedTuple):
    """The words say what the colour says, so that nothing depends on colour alone."""

    colour: str
    words: str = ""


@dataclass(frozen=True)
class Overlay:
    title: str
    mark: Callable[[Item], Mark | None]
    legend: list[Mark] = field(default_factory=list)
    mutes: bool = True  # Operators lose their own colours, which would be mistaken for its.


def own_nodes(item: Item) -> list[Node]:
    return [node for unit in item.units for node in (unit.node, *unit.folded)]


def all_nodes(item: Item) -> Iterator[Node]:
    """With those in its bodies and functions, unless the box stands beside them."""
    for node in own_nodes(item):
        yield node
        if item.kind == "group" and (node.bodies or node.callee):
            yield from (inner for graph in graphs_within([node]) for inner in graph.nodes)


def heat(share: float) -> str:
    return HEAT[sum(share >= step for step in (0.01, 0.03, 0.1, 0.3))]


def heat_legend() -> list[Mark]:
    return [
        Mark(colour, words)
        for colour, words in zip(HEAT, ("< 1%", "1–3%", "3–10%", "10–30%", "≥ 30%"), strict=True)
    ]
