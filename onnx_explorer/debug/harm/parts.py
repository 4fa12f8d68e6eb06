"""The parts by which a model has less precision than its reference."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.parameters import stored_bytes
from onnx_explorer.model.traversal import upstream

Kind: TypeAlias = Literal["weight", "activation", "float16"]
Form: TypeAlias = Literal["qdq", "dynamic", "blocks", "qoperator", "float16"]


@dataclass(frozen=True, eq=False)
class Part:
    """A stretch of the model that computes what a stretch of the reference does, with less precision.

    `starts` and `ends` are its borders. Both map values of the model to those of the reference. Copying one
    side's nodes between them into the other side restores the part, or tries it alone.
    """

    name: str  # the id of the reference's weight or activation
    kind: Kind
    form: Form
    bytes: int  # what restoring it adds to the model
    ends: Mapping[Value, Value]
    starts: Mapping[Value, Value]
    nodes: tuple[Node, ...]  # of the model, the main one first
    reference_nodes: tuple[Node, ...]
    spared: frozenset[Node] = frozenset()  # the reference's nodes that get an end at full precision anyway

    def __repr__(self) -> str:
        return f"<Part {self.name!r}: {self.form} {self.kind}>"


class Found(NamedTuple):
    parts: list[Part]
    unmatched: list[Node]  # nodes of less precision that nothing in the reference could be matched with


def weights_between(ends: Iterable[Value], starts: Iterable[Value]) -> list[Value]:
    """The stored values that a stretch of one model takes, the largest first."""
    stored = [value for value in upstream(ends, until=set(starts)).values if value.is_constant]
    return sorted(stored, key=lambda value: (-stored_bytes(value), value.id))


def bytes_to_restore(ends: Mapping[Value, Value], starts: Mapping[Value, Value]) -> int:
    full = sum(map(stored_bytes, weights_between(ends.values(), starts.values())))
    return max(0, full - sum(map(stored_bytes, weights_between(ends, starts))))
