"""What the search for a size's constants finds: the rewrites, the doubts, or the obstacle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from onnx_explorer.edit.freeing.size_tracks import Formula, Track

# What a constant gains with each step along an axis: one number, or one for each element of its last axis.
Step: TypeAlias = tuple[int, ...]
SAME: Step = (0,)
COUNTING: Step = (1,)
TRIANGLE: Step = (-1,)  # Its last two axes have one value above the diagonal, one on it and one below.


class NewSizes(NamedTuple):
    """New elements for an input that holds sizes. None keeps one."""

    position: int
    entries: tuple[Formula | None, ...]
    is_scalar: bool = False


class Stretch(NamedTuple):
    """An input is continued from its first element along an axis, to a new length."""

    position: int
    rank: int
    axis: int
    length: Formula
    step: Step
    element: int


class NewAttribute(NamedTuple):
    name: str
    values: tuple[int, ...] | None  # None removes it


class NewOperator(NamedTuple):
    """One with no attributes."""

    op_type: str


Rewrite: TypeAlias = NewSizes | Stretch | NewAttribute | NewOperator


class Source(NamedTuple):
    """Where a running model can read a size."""

    value: str
    axis: int


class Remark(NamedTuple):
    node: str
    reason: str


@dataclass
class NodePlan:
    rewrites: list[Rewrite] = field(default_factory=list)
    sources: dict[Track, Source] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    nodes: Mapping[str, NodePlan] = field(default_factory=dict)  # by id
    doubts: tuple[Remark, ...] = ()  # where the graph allows another reading of a size
    obstacle: Remark | None = None
    carriers: tuple[str, ...] = ()  # the main graph's values that a freed size reaches, in running order
