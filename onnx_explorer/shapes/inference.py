"""A whole model's inference. `infer` runs in the worker, because onnx's rules can crash on a malformed node."""

import functools
from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Any

from onnx import ModelProto

from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import InputShapes, dimension_names, input_shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.weights import Weights
from onnx_explorer.shapes import explain
from onnx_explorer.shapes.known import Known, either
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.walker import Frame, Walker

_SPARE_VISITS = 300_000


@dataclass(frozen=True)
class Inference:
    """`types` has one dict for each of `Index.graphs`, by value name."""

    types: list[dict[str, Known]]
    findings: tuple[Finding, ...]
    extra: Any = None


def infer(
    skeleton: bytes, shapes: InputShapes, visit: Callable[[Frame], Any] | None, skipped: Set[str]
) -> Inference:
    """What `visit` makes of the main graph's frame comes back as `extra`."""
    model = Model(ModelProto.FromString(skeleton), Weights(), Source())
    sizes_changed = shapes != input_shapes(model)
    with collector_paused():
        names, frame = _walk(model, shapes, skipped, trust_stored=not sizes_changed)
        merged, findings = _gather(frame, names, sizes_changed)
        if any(each.code.endswith("-shape") and each.severity == "warning" for each in findings) and any(
            "stored" in f.stops.values() for f in frame.all()
        ):
            # Some stored shapes are stale, so those that could not be checked may be too.
            names, frame = _walk(model, shapes, skipped, trust_stored=False)
            merged, unchecked = _gather(frame, names, sizes_changed)
            findings = [each for each in findings if each.severity == "warning"] + [
                each for each in unchecked if each.severity != "warning"
            ]
    types = [
        {value.name: merged[value] for value in graph.values if value in merged} for graph in model.graphs
    ]
    return Inference(types, tuple(findings), visit(frame) if visit else None)


def _walk(model: Model, shapes: InputShapes, skipped: Set[str], trust_stored: bool) -> tuple[Names, Frame]:
    names = Names()
    for name in dimension_names(shapes):
        names.symbol(name)
    walker = Walker(names, _SPARE_VISITS + 10 * len(model.nodes_by_id), skipped, trust_stored)

    def start(value: Value) -> Known:
        known = walker.declared(value)
        if value.name not in shapes:
            return known
        return known._replace(
            shape=tuple(names.symbol(s) if isinstance(s, str) else s for s in shapes[value.name])
        )

    return names, walker.walk(Frame(model.graph, None, {}, 0), list(map(start, model.inputs)))


def _gather(top: Frame, names: Names, sizes_changed: bool) -> tuple[dict[Value, Known], list[Finding]]:
    """A value in a function gets what holds in all of its calls."""
    merged: dict[Value, Known] = {}
    findings: dict[object, Finding] = {}
    public = functools.cache(lambda known: explain.public(known, names))
    for frame in top.all():
        for value, known in frame.known.items():
            merged[value] = either(merged[value], public(known)) if value in merged else public(known)
        for finding in (*explain.conflicts(frame, names), *explain.stops(frame, names)) if frame.runs else ():
            findings.setdefault((finding.code, finding.node, finding.value), finding)
    stale = (
        explain.stale(value, known, sizes_changed)
        for value, known in merged.items()
        if value.graph.declared_type(value.name)
    )
    return merged, [*findings.values(), *filter(None, stale)]
