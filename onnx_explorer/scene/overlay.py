"""A result laid over the graph: a colour and a few words on each box that it has something to say about."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from onnx_explorer.model.graph import Node
from onnx_explorer.model.traversal import nodes_within
from onnx_explorer.scene.outline import Item

RED = "#e5484d"
AMBER = "#d98a0b"
GREEN = "#22a565"
BLUE = "#3b82f6"
GREY = "#8791a0"
# From little to much. Each is dark enough to carry white text.
HEAT = ("#5b8fd6", "#a08a3c", "#d98a0b", "#e0622b", "#d92b3a")
_HEAT_STEPS = (0.01, 0.03, 0.1, 0.3)
_HEAT_WORDS = ("< 1%", "1–3%", "3–10%", "10–30%", "≥ 30%")


class Mark(NamedTuple):
    """What an overlay puts on one box. The words say what the colour says, so that nothing depends on colour alone."""

    colour: str
    words: str = ""


@dataclass(frozen=True)
class Overlay:
    """`mark` is asked for each closed box."""

    title: str
    mark: Callable[[Item], Mark | None]
    legend: list[Mark] = field(default_factory=list)
    mutes: bool = True  # Operators lose their own colours, which would be mistaken for its.


def own_nodes(item: Item) -> list[Node]:
    """The nodes of a box, the folded ones too."""
    return [node for unit in item.units for node in (unit.node, *unit.folded)]


def all_nodes(item: Item) -> Iterator[Node]:
    """Its own nodes and those in their bodies and functions, unless the box stands beside these."""
    is_group = item.kind == "group"
    for node in own_nodes(item):
        yield node
        if is_group and (node.bodies or node.callee):
            yield from nodes_within([node])


def heat(share: float) -> str:
    """The colour for a share of the whole, from 0 to 1."""
    return HEAT[sum(share >= step for step in _HEAT_STEPS)]


def heat_legend() -> list[Mark]:
    return [Mark(colour, words) for colour, words in zip(HEAT, _HEAT_WORDS, strict=True)]
