"""Findings from an inference: conflicts, stale stored types, and where it stopped."""

import re
from collections.abc import Iterator

from onnx import TensorProto

from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.schemas import parameter_name
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.use import Conflict, Fault
from onnx_explorer.shapes.walker import Frame, Stop
from onnx_explorer.wording import listing

_MOST_SHOWN_ELEMENTS = 8
# The message and the hint for each.
_STOPS = {
    Stop.NO_RULE: (
        "No rule is known for the shapes of {op}, so inference stops here.",
        "Store its outputs' types in the model's value_info.",
    ),
    Stop.STORED: (
        "No rule is known for the shapes of {op}, so its stored shapes were used unchecked.",
        "Run the model to confirm them.",
    ),
    Stop.DISTRUSTED: (
        "No rule is known for the shapes of {op}, and its stored shapes may be for other sizes.",
        "Run the model to see them.",
    ),
    Stop.CRASH: (
        "onnx's inference crashed on this {op}, so it was skipped.",
        "Run ox.check, which may find a fault in it.",
    ),
    Stop.LIMIT: (
        "Bodies and calls nest or repeat too much to follow them past this {op}.",
        "Run the model to see the shapes.",
    ),
    Stop.RECURSION: (
        "A function calls itself, so inference stops at this {op}.",
        "Write the repetition as a Loop.",
    ),
}
_HINTS = {
    Fault.ELEMENT: "Insert a Cast, or correct the type where it arises.",
    Fault.INDEX: "Correct the index, or the shape of the data.",
    Fault.BODY: "Make the body's inputs and outputs match the node's.",
}
# onnx's wording, and ours.
_PLAINER = (
    (
        r"Incompatible dimensions for matrix multiplication.*",
        "The last size of the first must equal the second's last but one",
    ),
    (r"Incompatible dimensions$", "They do not broadcast: counting from the right, sizes must be equal or 1"),
    (
        r"(\w+) has inconsistent type tensor\((\w+)\).*",
        r"\1 must have the same element type as the others",
    ),
    (r"(\w+) typestr: \w+, has unsupported type: (.*)", r"\1 cannot be \2"),
    (
        r"Can't merge shape info.*Inferred=(\d+) Declared=(\d+) Dimension=(\d+).*",
        r"On axis \3 the sizes \2 and \1 must be equal",
    ),
)


def public(known: Known, names: Names) -> Known:
    """What a user sees of a type: the model's own names, and None for sizes that depend on data."""
    return known._replace(contents=None).with_sizes(names.public)


def plain_reason(message: str) -> str:
    """One of onnx's complaints as one line, without its tags, and in plainer words where we have any."""
    untagged = re.sub(r"\[\w+Error\]|\(op_type:[^)]*\):?", "", message)
    reason = " ".join(untagged.split()).rstrip(".")
    for pattern, plainer in _PLAINER:
        match = re.fullmatch(pattern, reason)
        if match:
            return match.expand(plainer)
    return reason[:500]


def _type_text(known: Known, names: Names) -> str:
    return str(public(known, names).value_type() or "unknown")


def _inputs_text(frame: Frame, node: Node, names: Names) -> str:
    """Such as `data: float32[2, 3], shape: int64[1] = [5]`."""
    schema = node.schema
    formals = schema.inputs if schema else []
    described = []
    for position, value in enumerate(node.inputs):
        if value:
            known = frame.get(value)
            label = parameter_name(formals, position) or position
            described.append(f"{label}: {_type_text(known, names)}{_elements_text(known, names)}")
    return listing(described)


def _elements_text(known: Known, names: Names) -> str:
    """Only a few integers are shown, since those may be sizes or axes."""
    is_integer = known.element in (TensorProto.INT32, TensorProto.INT64)
    if not (is_integer and known.contents and len(known.contents) <= _MOST_SHOWN_ELEMENTS):
        return ""
    elements = [names.public(each) if isinstance(each, str) else each for each in known.contents]
    return f" = {elements}"


def conflicts(frame: Frame, names: Names) -> Iterator[Finding]:
    """A finding for each node that cannot take its inputs."""
    for node, conflict in frame.conflicts.items():
        yield _conflict_finding(frame, node, conflict, names)


def _conflict_finding(frame: Frame, node: Node, conflict: Conflict, names: Names) -> Finding:
    if conflict.fault is Fault.MISUSE:
        message = f"This {node.op_type} does not fit its schema, so inference stops here."
        hint = "Run ox.check to see what is wrong with it."
        return Finding("info", "inference-stopped", message, hint, node.id)
    message = (
        f"{node.op_type} cannot take ({_inputs_text(frame, node, names)}). {plain_reason(conflict.reason)}."
    )
    code = "type-conflict" if conflict.fault in (Fault.ELEMENT, Fault.TYPE) else "shape-conflict"
    return Finding("error", code, message, _conflict_hint(node, conflict), node.id)


def _conflict_hint(node: Node, conflict: Conflict) -> str:
    if conflict.fault in _HINTS:
        return _HINTS[conflict.fault]
    written = node.written_attributes()
    words = set(re.findall(r"\w+", conflict.reason))
    # Cast's "to" is a word of most sentences.
    named = [repr(name) for name in written if name in words and name != "to"]
    if named:
        return f"Check its attribute {' and '.join(named)} against these inputs."
    subject = "type" if conflict.fault is Fault.TYPE else "shape"
    if written:
        return f"Correct the {subject} where it arises, or this node's attributes."
    return f"Correct the {subject} where it arises."


def disputes(frame: Frame) -> Iterator[Finding]:
    """A finding for each node whose output's shape depends on who is asked."""
    for node, dispute in frame.disputes.items():
        data, by_onnx, by_runtime = map(list, dispute)
        subject = f"For an input of {data}, this" if data else "This"
        message = (
            f"{subject} {node.op_type} gives {by_runtime} in ONNX Runtime "
            f"and {by_onnx} by onnx's inference, so what differs is left unknown."
        )
        hint = "Run the model on the engine that you will use, to see its shape there."
        yield Finding("warning", "disputed-shape", message, hint, node.id)


def stops(frame: Frame, names: Names) -> Iterator[Finding]:
    """A finding for each place where shapes stop being known."""
    for node, reason in frame.stops.items():
        message, hint = _STOPS[reason]
        yield Finding("info", "inference-stopped", message.format(op=node.op_type), hint, node.id)
    if frame.graph.is_main:
        for value in frame.graph.inputs:
            if not _is_whole(frame.get(value), names):
                message = "This input declares no shape."
                yield Finding(
                    "info", "inference-stopped", message, "Give it one with shapes=.", value=value.id
                )
    yield from _data_dependent(frame, names)


def _data_dependent(frame: Frame, names: Names) -> Iterator[Finding]:
    """Nodes that take only whole shapes and give one that is not."""
    for node in frame.graph.nodes:
        if node in frame.stops or node in frame.conflicts or node in frame.disputes:
            continue
        if node.callee:
            continue  # The cause is reported inside the function.
        lost = [value for value in node.makes if not _is_whole(frame.get(value), names)]
        if lost and not any(_brings_unknown_sizes(frame.get(value), names) for value in node.needs):
            found = _type_text(frame.get(lost[0]), names)
            message = f"The output of {node.op_type} is {found}: inference cannot work out the rest."
            hint = "Run the model to see it."
            yield Finding("info", "data-dependent-shape", message, hint, node.id, lost[0].id)


def _is_whole(known: Known, names: Names) -> bool:
    """Whether every size is known in terms of the inputs' sizes."""
    if known.container:
        return True
    return known.shape is not None and all(names.public(size) is not None for size in known.shape)


def _brings_unknown_sizes(known: Known, names: Names) -> bool:
    """Whether it has any in its shape, or as its elements."""
    if not _is_whole(known, names):
        return True
    return any(isinstance(each, str) and names.public(each) is None for each in known.contents or ())


def stale(value: Value, found: Known, sizes_changed: bool) -> Finding | None:
    """A finding if the file's type for a value disagrees with `found`, which is public.

    With `sizes_changed`, stored sizes are expected to differ.
    """
    stored = Known.of_type(value.declared_type)
    if not (stored.is_typed and found.is_typed) or value.origin == "input":
        return None
    differing = [] if sizes_changed else _sizes_that_differ(stored, found)
    is_wrong = _differ_in_kind(stored, found) or any(isinstance(size, int) for size in differing)
    if not (is_wrong or differing):
        return None
    message = f"The file says that {value.name!r} is {stored.value_type()}, but it is {found.value_type()}."
    hint = "ox.infer_shapes(model) gives a model with its stored shapes corrected."
    if is_wrong:
        return Finding("warning", "stale-shape", message, hint).at(value.producer, value)
    return Finding("warning", "frozen-shape", message, hint).at(value.producer, value)


def _differ_in_kind(stored: Known, found: Known) -> bool:
    """Whether the element type, the kind of container or the rank differs."""
    if stored.element != found.element or stored.container_kind != found.container_kind:
        return True
    return stored.shape is not None and found.shape is not None and len(stored.shape) != len(found.shape)


def _sizes_that_differ(stored: Known, found: Known) -> list[int | str]:
    """The sizes found where the file has a number, if they are not that number."""
    pairs = zip(stored.shape or (), found.shape or (), strict=False)
    return [size for number, size in pairs if isinstance(number, int) and size is not None and size != number]
