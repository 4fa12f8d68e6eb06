"""A whole model's inference. `infer` runs in the worker, because onnx's rules can crash on a malformed node."""

import functools
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import InputShapes, dimension_names, input_shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import standard_schema
from onnx_explorer.shapes import explain
from onnx_explorer.shapes.known import Known, either
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.walker import Frame, Stop, Walker

# A module-level function that the worker calls with the main graph's frame, which cannot be sent back.
Visit: TypeAlias = Callable[[Frame], object]

_SPARE_VISITS = 300_000


@dataclass(frozen=True)
class Inference:
    """What the worker sends back."""

    types: list[dict[str, Known]]  # for each of `Model.graphs`, by value name
    findings: tuple[Finding, ...]
    visited: object = None  # what the caller's `visit` made of the main graph's frame


class _Walk(NamedTuple):
    """One walk through a whole model."""

    frame: Frame
    known: dict[Value, Known]
    findings: list[Finding]  # conflicts and stops
    stale: list[Finding]

    @property
    def trusted_stored_shapes(self) -> bool:
        return any(Stop.STORED in frame.stops.values() for frame in self.frame.all())


def infer(skeleton: bytes, shapes: InputShapes, visit: Visit | None, skipped: Set[str]) -> Inference:
    """`skipped` has the ids of the nodes that crashed an earlier attempt."""
    model = Model.of_bytes(skeleton)
    with collector_paused():
        walk = _walk(model, shapes, skipped, trust_stored=True)
        findings = (*walk.findings, *walk.stale)
        if walk.stale and walk.trusted_stored_shapes:
            # Some stored shapes are stale, so those that could not be checked may be too.
            stale = walk.stale
            walk = _walk(model, shapes, skipped, trust_stored=False)
            findings = (*stale, *walk.findings)
    visited = visit(walk.frame) if visit else None
    return Inference(by_graph(model, walk.known), findings, visited)


def get_ready() -> None:
    """Have a worker import this module and load onnx's schemas, ahead of its first inference."""
    standard_schema("Identity", "", None)


def by_graph(model: Model, known: Mapping[Value, Known]) -> list[dict[str, Known]]:
    """In the form of `Inference.types`, which another process can match to its own copy of the model."""
    return [{value.name: known[value] for value in graph.values if value in known} for graph in model.graphs]


def _walk(model: Model, shapes: InputShapes, skipped: Set[str], trust_stored: bool) -> _Walk:
    sizes_changed = shapes != input_shapes(model)  # Then the stored shapes are for other sizes.
    names = Names()
    for name in dimension_names(shapes):
        names.symbol(name)
    visits = _SPARE_VISITS + 10 * len(model.nodes_by_id)
    walker = Walker(names, visits, skipped, trust_stored and not sizes_changed)
    inputs = [_known_of_input(value, shapes, walker) for value in model.inputs]
    frame = walker.walk(Frame(model.graph, None, {}, 0), inputs)
    known = _known_in_every_frame(frame, names)
    stale = [
        explain.stale(value, found, sizes_changed)
        for value, found in known.items()
        if value.graph.declared_type(value.name)
    ]
    return _Walk(frame, known, _findings(frame, names), [each for each in stale if each])


def _known_of_input(value: Value, shapes: InputShapes, walker: Walker) -> Known:
    known = walker.declared(value)
    if value.name not in shapes:
        return known
    shape = [walker.names.symbol(size) if isinstance(size, str) else size for size in shapes[value.name]]
    return known._replace(shape=tuple(shape))


def _known_in_every_frame(top: Frame, names: Names) -> dict[Value, Known]:
    """Each value's public type. One in a function gets what holds in all of its calls."""
    public = functools.cache(functools.partial(explain.public, names=names))
    merged: dict[Value, Known] = {}
    for frame in top.all():
        for value, known in frame.known.items():
            if value in merged:
                merged[value] = either(merged[value], public(known))
            else:
                merged[value] = public(known)
    return merged


def _findings(top: Frame, names: Names) -> list[Finding]:
    """A node in a function is reported once, however often that is called."""
    findings: dict[tuple[str, str | None, str | None], Finding] = {}
    for frame in top.all():
        if frame.runs:
            found = *explain.conflicts(frame, names), *explain.disputes(frame), *explain.stops(frame, names)
            for finding in found:
                findings.setdefault((finding.code, finding.node, finding.value), finding)
    return list(findings.values())
