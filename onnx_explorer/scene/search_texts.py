"""The words by which each thing in a picture can be found: what its box says, and what the file calls it."""

from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.folding import Folding
from onnx_explorer.patterns.members import Group
from onnx_explorer.scene.node_notes import clipping_note, node_title, note
from onnx_explorer.scene.outline import Outline
from onnx_explorer.steps import Steps

_NODES_PER_STEP = 200


class NamedBox(NamedTuple):
    """A group, or a family of inputs or outputs, whose id is its title."""

    id: str
    title: str
    name: str = ""


class Texts(NamedTuple):
    title: str
    id: str
    others: tuple[str, ...] = ()


class SearchTexts:
    """Each is worked out once."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._of_nodes: dict[Node, Texts] = {}

    def of(self, thing: Node | Value | NamedBox) -> Texts:
        if isinstance(thing, NamedBox):
            return Texts(thing.title, thing.id, (thing.name,))
        if isinstance(thing, Value):
            return Texts("", thing.id)
        if thing not in self._of_nodes:
            self._of_nodes[thing] = _node_texts(thing, self._outline.tree.folding)
        return self._of_nodes[thing]

    def boxes(self) -> list[NamedBox]:
        """Without the group of an If, Loop, Scan or call, which is found as its node."""
        outline = self._outline
        families = [NamedBox(item.name, item.name) for item in outline.children(outline.root) if item.family]
        groups = outline.ids.listable.items()
        return families + [NamedBox(id_, each.title, each.name) for id_, each in groups if not each.node]

    def preparing(self) -> Steps[None]:
        """Work out in short steps what a large model takes seconds for."""
        outline = self._outline
        pending: list[Group] = [outline.tree.root]
        while pending:
            group = pending.pop()
            _ = group.title, outline.ids.id_of(group)
            if not (group.node and group.node.callee):
                pending += outline.ids.children(group)
            yield 1.0
        for done, node in enumerate(outline.model.walk()):
            self.of(node)
            if done % _NODES_PER_STEP == 0:
                yield 1.0


def _node_texts(node: Node, folding: Folding) -> Texts:
    unit = folding.unit_of(node)
    if unit.node is not node:  # It has no box of its own.
        return Texts(node.op_type, node.id)
    others = [note(node), clipping_note(node, folding)]
    title = node_title(node, folding)
    if title != node.op_type:
        others.append(node.op_type)
    if not all(step in node.id for step in unit.scope):
        others.append("/".join(unit.scope))
    return Texts(title, node.id, tuple(filter(None, others)))
