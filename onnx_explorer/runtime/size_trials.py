"""Whether a model can run at some sizes, as far as inference can tell without running it."""

import math
from typing import NamedTuple

from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import InputShapes
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.traversal import running_order
from onnx_explorer.shapes.infer import inferring
from onnx_explorer.shapes.runtime_limits import broken_limit, overhanging_window
from onnx_explorer.shapes.use import Fault
from onnx_explorer.shapes.walker import Frame
from onnx_explorer.steps import finish

_MOST_REMEMBERED = 64
_WINDOWED = ("Conv", "Pool", "STFT")


class Trial(NamedTuple):
    failing: str | None = None  # the id of the first node that cannot take its inputs
    fed: str = ""  # the shapes that it gets
    most_elements: int = 0  # of any value that is computed


def tried(model: Model, shapes: InputShapes) -> Trial:
    trials, key = _trials(model), tuple(shapes.items())
    if key not in trials:
        if len(trials) >= _MOST_REMEMBERED:
            trials.clear()
        try:
            trial = finish(inferring(model, shapes, visit=trial_of)).visited
        except Error:
            trial = Trial()  # The run reports what is wrong with the model.
        assert isinstance(trial, Trial)
        trials[key] = trial
    return trials[key]


@once_per_model
def _trials(_model: Model) -> dict[object, Trial]:
    return {}


def trial_of(top: Frame) -> Trial:
    """In the worker."""
    frames = [frame for frame in top.all() if frame.runs]
    counts = [
        math.prod(known.static_shape)
        for frame in frames
        for value, known in frame.known.items()
        if not value.is_constant
    ]
    for frame in frames:
        for node in running_order(frame.graph):
            conflict = frame.conflicts.get(node)
            if (conflict and conflict.fault in (Fault.SHAPE, Fault.INDEX)) or _is_too_short(node, frame):
                fed = [frame.get(value).static_shape for value in node.needs]
                return Trial(node.id, str(fed), max(counts, default=0))
    return Trial(most_elements=max(counts, default=0))


def _is_too_short(node: Node, frame: Frame) -> bool:
    """What inference lets pass: a window or a reflection that is longer than the data."""
    data, result = node.input_at(0), node.first_output
    if data is None or result is None or not frame.get(data).is_static:
        return False
    before, after = frame.get(data).static_shape, frame.get(result).static_shape
    if 0 in before:
        return False
    if any(word in node.op_type for word in _WINDOWED) and min(after, default=1) <= 0:
        return True
    if "Pool" in node.op_type:  # ONNX Runtime may let it pass, but it is no fair sample.
        return bool(overhanging_window(node, frame, before))
    if node.op_type == "Slice":
        return 0 in after
    return node.op_type != "Gather" and broken_limit(node, frame) is not None
