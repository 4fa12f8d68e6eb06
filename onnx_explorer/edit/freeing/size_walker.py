"""One walk through a model at the old and the new sizes at once, with each node rewritten as it is reached."""

from collections import ChainMap
from collections.abc import Sequence

from onnx_explorer.edit.freeing.size_meetings import settle_meetings, stretch_constants
from onnx_explorer.edit.freeing.size_plan import SAME, NodePlan, Source
from onnx_explorer.edit.freeing.size_rules import RULES
from onnx_explorer.edit.freeing.size_site import Following, ObstacleError, Site
from onnx_explorer.edit.freeing.size_tracks import POINTS, Track
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.shapes.known import Inputs, Known
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.walker import Frame, Walker

_READS_ATTRIBUTES = {*RULES, "Concat", "GatherElements", "GatherND", "GRU", "LSTM", "RNN", "Scan"}


class SizeWalker(Walker):
    """It raises `ObstacleError` at the first node that took the old sizes and cannot take the new ones."""

    def __init__(self, following: Following, visits: int) -> None:
        super().__init__(Names(), visits, trust_stored=False)
        self._visits = visits
        self.restart(following)

    def restart(self, following: Following) -> None:
        """What the operators gave is remembered, so a second walk is much quicker."""
        self.following = following
        self.visits_left = self._visits
        self.progress = 0  # how many nodes have been passed
        self.plans: dict[int, dict[Node, NodePlan]] = {}  # by the id of a frame
        self._sources: dict[int, ChainMap[Track, Source]] = {}
        self._frames: list[Frame] = []  # They are held so that their ids stay their own.
        self._first_passes: dict[Node, list[Known]] = {}
        self._is_lenient = False

    def walk(self, frame: Frame, inputs: Sequence[Known]) -> Frame:
        self._frames.append(frame)
        self.plans[id(frame)] = {}
        self._sources[id(frame)] = self._sources[id(frame.outer)].new_child() if frame.outer else ChainMap()
        self._note_sources(frame, frame.graph.inputs, inputs)
        return super().walk(frame, inputs)

    def _note_sources(self, frame: Frame, values: Sequence[Value | None], knowns: Sequence[Known]) -> None:
        sources = self._sources[id(frame)]
        for value, known in zip(values, knowns, strict=False):
            for axis, size in enumerate(known.shape or ()):
                track = isinstance(size, str) and self.following.tracks.track(size)
                if value and track and track not in sources:
                    sources[track] = Source(value.name, axis)

    def outputs_of(self, frame: Frame, node: Node) -> Sequence[Known]:
        try:
            outputs = super().outputs_of(frame, node)
        except ObstacleError:
            if not self._is_lenient:
                raise
            outputs = ()
        self._note_sources(frame, node.outputs, outputs)
        self.progress += 1
        return outputs

    def _rewritten(self, frame: Frame, node: Node, inputs: Inputs) -> Site:
        attributes = node.attributes_in_force(frame.attributes) if node.op_type in _READS_ATTRIBUTES else {}
        site = Site(node, attributes, inputs, self._sources[id(frame)], self.following)
        if not node.domain:
            stretch_constants(site)
            try:
                if node.op_type in RULES:
                    RULES[node.op_type](site)
                settle_meetings(site)
            except (IndexError, ValueError):
                pass  # The node is malformed, which inference reports.
        self.plans[id(frame)][node] = site.plan
        self.following.merged.update(dict.fromkeys(node.makes, site.merged))
        return site

    def by_rule(self, frame: Frame, node: Node, inputs: tuple[Known | None, ...]) -> Sequence[Known]:
        site = self._rewritten(frame, node, inputs)
        tracks = self.following.tracks
        if site.output_shapes:
            element = inputs[0].element if inputs[0] else 0
            return [Known(element, tuple(map(tracks.symbol, shape))) for shape in site.output_shapes]
        found: list[Sequence[Known]] = []
        for point in POINTS:
            plain = tuple([known and tracks.at(known, point) for known in site.inputs])
            found.append(super().by_rule(frame, node, plain))
            conflict = frame.conflicts.pop(node, None)
            if conflict and point == 0:
                return ()  # It is no fault of the new sizes.
            if conflict and point == 1:
                shapes = " and ".join(str(each.value_type()) for each in plain[:2] if each)
                reason = conflict.reason.rpartition("] ")[2].rstrip(".")  # without onnx's tags
                freed = [size for size in site.sources if size.is_freed]
                raise ObstacleError(node, f"it would get {shapes}. {reason}", freed)
        return [tracks.joined(knowns) for knowns in zip(*found, strict=False)]

    def through_bodies(self, frame: Frame, node: Node, inputs: Inputs) -> Sequence[Known]:
        site = self._rewritten(frame, node, inputs)
        was_lenient = self._is_lenient
        # Where the size itself chooses the branch, each branch only has to take its own sizes.
        condition = site.sizes(0) if node.op_type == "If" else None
        self._is_lenient |= bool(condition and not condition[0].is_fixed)
        try:
            self._first_passes.pop(node, None)
            outputs = super().through_bodies(frame, node, site.inputs)
            if self._stretch_state(site):
                outputs = super().through_bodies(frame, node, site.inputs)
        finally:
            self._is_lenient = was_lenient
        return outputs

    def walk_body(self, outer: Frame, body: Graph, arguments: Inputs | None) -> Frame:
        was_lenient = self._is_lenient
        self._is_lenient |= arguments is None
        frame = super().walk_body(outer, body, arguments)
        self._is_lenient = was_lenient
        if body.owner:
            self._first_passes.setdefault(body.owner, frame.results)
        return frame

    def _stretch_state(self, site: Site) -> bool:
        """Give a loop's first state the freed size that its first pass broadcasts it to. True if any needed it."""
        results = self._first_passes.get(site.node, [])
        if site.node.op_type == "Loop":
            states = zip(range(2, len(site.inputs)), results[1:], strict=False)
        elif site.node.op_type == "Scan":
            states = zip(range(len(site.inputs) - site.integer("num_scan_inputs")), results, strict=False)
        else:
            return False
        count = len(site.plan.rewrites)
        for position, result in states:
            before, after = site.shape(position) or [], self.following.tracks.all_of(result.shape) or []
            for axis, size in enumerate(after if len(before) == len(after) else ()):
                if before[axis] == Track.fixed(1) and size.is_freed and size.old == 1:
                    site.stretch(position, axis, size, SAME)
        return len(site.plan.rewrites) > count
