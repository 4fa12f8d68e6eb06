"""Find a reading of the model's constants with which every node takes the new sizes. This runs in the worker."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from onnx_explorer.edit.freeing.constant_axes import ConstantSteps
from onnx_explorer.edit.freeing.size_plan import NodePlan, Plan, Remark
from onnx_explorer.edit.freeing.size_site import Following, ObstacleError
from onnx_explorer.edit.freeing.size_tracks import Track, Tracks
from onnx_explorer.edit.freeing.size_walker import SizeWalker
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import reachable, running_order
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.walker import Frame

TrackedShapes: TypeAlias = Mapping[str, tuple[Track, ...]]
Chosen: TypeAlias = dict[Hashable, int | Track]

_MOST_TRIES = 48  # for one obstacle
_SPARE_VISITS = 200_000
_MOST_WALKS = 20  # beyond the spare visits


class _Attempt(NamedTuple):
    chosen: Chosen
    following: Following
    progress: tuple[int, int]
    obstacle: ObstacleError | None
    top: Frame


def planned(skeleton: bytes, shapes: TrackedShapes, steps: ConstantSteps) -> Plan:
    with collector_paused():
        return _Search(Model.of_bytes(skeleton), shapes, steps).plan()


class _Search:
    """Each node gets its likeliest reading. At an obstacle, the nearest change that gets further is kept."""

    def __init__(self, model: Model, shapes: TrackedShapes, steps: ConstantSteps) -> None:
        self._model = model
        self._steps = steps
        self._tracks = Tracks()
        self._visits_left = _SPARE_VISITS + _MOST_WALKS * len(model.nodes_by_id)
        self._walker = SizeWalker(Following(self._tracks, steps, {}), self._visits_left)
        self._inputs = []
        for value in model.inputs:
            known = Known.of_type(value.declared_type)
            if value.name in shapes:
                known = known._replace(shape=tuple(map(self._tracks.symbol, shapes[value.name])))
            self._inputs.append(known)

    def plan(self) -> Plan:
        attempt = self._attempt({})
        while attempt.obstacle:
            better = self._better(attempt)
            if better is None:
                return Plan(obstacle=Remark(attempt.obstacle.node.id, str(attempt.obstacle)))
            attempt = better
        return self._plan_of(attempt)

    def _attempt(self, chosen: Chosen) -> _Attempt:
        following = Following(self._tracks, self._steps, chosen)
        self._walker.restart(following)
        top = Frame(self._model.graph, None, {}, 0)
        obstacle, clashes = None, 0
        try:
            self._walker.walk(top, self._inputs)
        except ObstacleError as error:
            obstacle, clashes = error, error.clashes
        self._visits_left -= self._walker.progress
        return _Attempt(chosen, following, (self._walker.progress, -clashes), obstacle, top)

    def _better(self, attempt: _Attempt, may_detour: bool = True) -> _Attempt | None:
        detours = []
        for change in itertools.islice(_changes(attempt), _MOST_TRIES):
            if self._visits_left < 0:
                return None
            other = self._attempt(attempt.chosen | change)
            if other.progress > attempt.progress:
                return other
            if may_detour and other.progress < attempt.progress and other.obstacle and other.obstacle.wanted:
                detours.append(other)
        return next(filter(None, (self._past(attempt, detour) for detour in detours)), None)

    def _past(self, attempt: _Attempt, detour: _Attempt | None) -> _Attempt | None:
        """Two constants that meet must change together, so the first change alone stops the walk earlier."""
        while detour and detour.progress <= attempt.progress:
            detour = self._better(detour, may_detour=False)
        return detour

    def _plan_of(self, attempt: _Attempt) -> Plan:
        plans: dict[str, NodePlan] = {}
        for frame in attempt.top.all():
            for node, plan in self._walker.plans[id(frame)].items():
                if plans.setdefault(node.id, plan) != plan:
                    return Plan(obstacle=Remark(node.id, "the calls of its function need different sizes"))

        def has_freed_size(value: Value) -> bool:
            return any(size.is_freed for size in self._tracks.all_of(attempt.top.get(value).shape) or ())

        carriers = [
            value.name
            for node in running_order(self._model.graph)
            for value in node.makes
            if node.op_type not in ("Shape", "Size") and any(map(has_freed_size, (value, *node.needs)))
        ]
        changed = {node_id: plan for node_id, plan in plans.items() if plan.rewrites}
        return Plan(changed, tuple(dict.fromkeys(attempt.following.doubts)), carriers=tuple(carriers))


def _changes(attempt: _Attempt) -> Iterator[Chosen]:
    """Other readings of the nodes that lead to an obstacle, the nearest first."""
    obstacle = attempt.obstacle
    if obstacle is None:
        return
    distances = {node: rank for rank, node in enumerate(reachable([obstacle.node], _leading_to))}
    choices = [choice for choice in attempt.following.choices if choice.node in distances]
    choices.sort(key=lambda choice: distances[choice.node])
    seen = set()
    for choice in choices:
        if choice.key in seen:
            continue
        seen.add(choice.key)
        readings: list[int | Track] = list(range(choice.readings))
        readings += [size for size in dict.fromkeys(obstacle.wanted) if size.old == choice.number]
        for reading in readings:
            if reading != attempt.chosen.get(choice.key, 0):
                yield {choice.key: reading}


def _leading_to(node: Node) -> list[Node]:
    values = [*node.needs, *(value for graph in node.inner_graphs for value in graph.outputs)]
    return [value.producer for value in values if value.producer] + node.graph.hosts
