"""What a tree of groups is made of: groups, and the plain nodes in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.partition.equality import holds_equal_blocks
from onnx_explorer.patterns.partition.part import Part
from onnx_explorer.patterns.tally import Tally, tally_of
from onnx_explorer.patterns.titles import title_of


@dataclass(eq=False, kw_only=True)
class Member:
    """One node of a group, with all that is folded into it. A `Group` is a member of its parent too."""

    name: str  # the steps of its scope below its parent's; empty if names say nothing
    parent: "Group | None"
    units: list[Unit]
    weight_sizes: Mapping[Value, int]  # the parameters of each of the model's weights
    node: Node | None = None
    takes: list[Value] = field(default_factory=list)  # from outside it, without weights and folded values
    gives: list[Value] = field(default_factory=list)  # what is used outside it

    @cached_property
    def tally(self) -> Tally:
        return tally_of(self.units, self.weight_sizes)

    @property
    def own_nodes(self) -> list[Node]:
        """With the folded ones, and without those of bodies and functions."""
        return [node for unit in self.units for node in (*unit.folded, unit.node)]

    def ancestors(self) -> Iterator["Group"]:
        """From its parent up to the root."""
        group = self.parent
        while group:
            yield group
            group = group.parent


@dataclass(eq=False, kw_only=True)
class Group(Member):
    """Nodes that belong together. Exactly one of three fields says what they are.

    `part` is a piece of a graph, `graph` is a whole one, and `node` is an If, Loop, Scan or call with what it runs.
    """

    part: Part | None = None
    graph: Graph | None = None

    @cached_property
    def repeats(self) -> int:
        """How many equal blocks it holds, if that is all that it holds; otherwise 0."""
        if self.part and self.part.repeats and holds_equal_blocks(self.part):
            return self.part.repeats
        return 0

    @property
    def title(self) -> str:
        """Such as `layer.0`, `Loop` or `attention + feed-forward × 32`."""
        if self.repeats:
            return f"{self.title_without_count} × {self.repeats:,}"
        if self.part and self.part.repeats and not self.name:
            return f"{self.title_without_count} · {self.part.repeats:,} blocks"
        return self.title_without_count

    @cached_property
    def title_without_count(self) -> str:
        if self.node:
            return self.node.op_type
        if self.part and (self.part.idiom or not self.name):
            return title_of(self.part, self.takes)
        return self.name
