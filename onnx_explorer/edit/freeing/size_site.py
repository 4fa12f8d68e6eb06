"""One node as the rules see it while a size is followed: its inputs' tracks, and what may be done to it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from onnx import AttributeProto, TensorProto

from onnx_explorer.edit.freeing.constant_axes import ConstantSteps
from onnx_explorer.edit.freeing.size_plan import (
    SAME,
    TRIANGLE,
    NewSizes,
    NodePlan,
    Remark,
    Source,
    Step,
    Stretch,
)
from onnx_explorer.edit.freeing.size_tracks import Formula, Track, Tracks
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.shapes.known import Known, input_at

T = TypeVar("T")

_EXPAND_OPSET = 8
_RANGE_OPSET = 11


class Choice(NamedTuple):
    """A place with several readings. The search tries the others when a later node cannot take the first."""

    node: Node
    key: Hashable
    readings: int = 0
    number: int | None = None  # a fixed number, which may be read as any size that had that value


class ObstacleError(Exception):
    """A node cannot take the new sizes.

    `wanted` are the sizes that a fixed number before it may have to be, and `clashes` counts the axes at fault.
    """

    def __init__(self, node: Node, reason: str, wanted: Sequence[Track] = (), clashes: int = 0) -> None:
        super().__init__(reason)
        self.node = node
        self.wanted = wanted
        self.clashes = clashes


@dataclass
class Following:
    """What one walk is given, and what it gathers."""

    tracks: Tracks
    steps: ConstantSteps
    chosen: Mapping[Hashable, int | Track]
    choices: list[Choice] = field(default_factory=list)
    doubts: list[Remark] = field(default_factory=list)
    # For each value, the axes that an earlier Reshape joined, as their parts from the major to the minor.
    merged: dict[Value, dict[Track, list[Track]]] = field(default_factory=dict)


class Site:
    def __init__(
        self,
        node: Node,
        attributes: Mapping[str, AttributeProto | None],
        inputs: Sequence[Known | None],
        sources: Mapping[Track, Source],
        following: Following,
    ) -> None:
        self.node = node
        self.inputs = list(inputs)  # as they are after the rewrites so far
        self.sources = sources  # of every size that varies and can be read here
        self.following = following
        self.plan = NodePlan()
        self.output_shapes: list[list[Track]] = []  # from a rule whose rewrite inference cannot see
        self._attributes = attributes
        self.merged: dict[Track, list[Track]] = {}  # Its outputs inherit this.
        for value in reversed(node.needs):
            self.merged |= following.merged.get(value, {})

    # Reading.

    def shape(self, position: int) -> list[Track] | None:
        known = input_at(self.inputs, position)
        return self.following.tracks.all_of(known.shape) if known else None

    def sizes(self, position: int, attribute: str = "") -> list[Track] | None:
        """The elements of an input, or of the attribute that it was in an older opset."""
        known = input_at(self.inputs, position)
        if known:
            return self.following.tracks.all_of(known.contents)
        return list(map(Track.fixed, self.integers(attribute))) or None

    def integers(self, name: str) -> list[int]:
        attribute = self._attributes.get(name)
        return list(attribute.ints) if attribute else []

    def integer(self, name: str) -> int:
        attribute = self._attributes.get(name)
        return attribute.i if attribute else 0

    def name(self, position: int) -> str:
        value = self.node.input_at(position)
        return repr(value.id if value else "")

    def step(self, position: int, axis: int) -> Step | None:
        """How a constant input goes on along an axis. None if it holds data there, or is no constant."""
        value = self.node.input_at(position)
        return self.following.steps.get(value.id, {}).get(axis) if value else None

    def freed_sizes(self, old: int) -> list[Track]:
        """Those that can be read here, and were `old` in the export."""
        return [track for track in self.sources if track.is_freed and track.old == old]

    # Choosing.

    def choose(self, key: Hashable, readings: Sequence[T]) -> T:
        """The likeliest comes first. Nodes that give the same key are read alike."""
        if len(readings) > 1:
            self.following.choices.append(Choice(self.node, key, readings=len(readings)))
        chosen = self.following.chosen.get(key, 0)
        assert isinstance(chosen, int)
        return readings[chosen % len(readings)]

    def size_meant(self, place: Hashable, number: int) -> Track | None:
        """The freed size that a fixed number stands for. None until a later node shows that it does."""
        key = self.node.id, place
        self.following.choices.append(Choice(self.node, key, number=number))
        chosen = self.following.chosen.get(key)
        return chosen if isinstance(chosen, Track) else None

    def doubt(self, reason: str) -> None:
        self.following.doubts.append(Remark(self.node.id, reason))

    # Rewriting.

    def set_sizes(self, position: int, entries: Sequence[Formula | None]) -> None:
        if not any(entries):
            return
        known = self.inputs[position]
        assert known and known.contents  # noqa: PT018
        contents = list(known.contents)
        for at, entry in enumerate(entries):
            if entry:
                self._find_sources(entry)
                contents[at] = self.following.tracks.symbol(entry.track)
        self.inputs[position] = known._replace(contents=tuple(contents))
        self.plan.rewrites.append(NewSizes(position, tuple(entries), is_scalar=known.shape == ()))

    def stretch(self, position: int, axis: int, length: Track, step: Step) -> None:
        known = self.inputs[position]
        assert known and known.shape  # noqa: PT018
        self.need_opset(_EXPAND_OPSET if step == SAME else _RANGE_OPSET)
        self._find_sources(Formula.of(length))
        shape = list(known.shape)
        shape[axis] = self.following.tracks.symbol(length)
        if step == TRIANGLE:
            shape[axis - 1] = shape[axis]
            self.doubt("its triangular constant, such as a causal mask, was taken to stay one at every size")
        self.inputs[position] = Known(known.element, tuple(shape))
        self.plan.rewrites.append(
            Stretch(position, len(shape), axis, Formula.of(length), step, known.element)
        )

    def holds_int64(self, position: int) -> bool:
        known = input_at(self.inputs, position)
        return known is not None and known.element == TensorProto.INT64

    def need_opset(self, version: int) -> None:
        if self.node.graph.opsets.get("", 0) < version:
            raise ObstacleError(
                self.node, f"following the size here takes opset {version}, which ox.edit.convert_opset gives"
            )

    def _find_sources(self, formula: Formula) -> None:
        for factor in formula.factors:
            if factor not in self.sources:
                raise ObstacleError(self.node, "no value that it can see has that size")
            self.plan.sources[factor] = self._own_source(factor) or self.sources[factor]

    def _own_source(self, size: Track) -> Source | None:
        """The node's data is the surest place to read a size."""
        data, shape = self.node.input_at(0), self.shape(0) or []
        if data is None or size not in shape or any(isinstance(each, Stretch) for each in self.plan.rewrites):
            return None
        return Source(data.name, shape.index(size))
