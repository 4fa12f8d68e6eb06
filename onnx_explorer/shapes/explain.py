"""Findings from an inference: conflicts, stale stored types, and where it stopped."""

import re
from collections.abc import Iterator

from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.schemas import parameter_name
from onnx_explorer.shapes.known import Known, without_shapes
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.shapes.walker import Frame
from onnx_explorer.wording import listing

_STOPS = {
    "no rule": (
        "No rule is known for the shapes of {op}, so inference stops here.",
        "Store its outputs' types in the model's value_info.",
    ),
    "stored": (
        "No rule is known for the shapes of {op}, so its stored shapes were used unchecked.",
        "Run the model to confirm them.",
    ),
    "crash": (
        "onnx's inference crashed on this {op}, so it was skipped.",
        "The node is probably malformed: run ox.check.",
    ),
    "limit": (
        "Bodies and calls nest or repeat too much to follow them past this {op}.",
        "Look for a function that calls itself.",
    ),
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
    """With the model's own names, and None for sizes that depend on data."""
    return known._replace(contents=None).with_sizes(names.public)


def plain_reason(message: str) -> str:
    reason = " ".join(re.sub(r"\[\w+Error\]|\(op_type:[^)]*\):?", "", message).split()).rstrip(".")
    for pattern, plainer in _PLAINER:
        if match := re.fullmatch(pattern, reason):
            return match.expand(plainer)
    return reason[:500]


def described_inputs(frame: Frame, node: Node, names: Names) -> str:
    formals = schema.inputs if (schema := node.schema) else []

    def one(position: int, value: Value) -> str:
        known = frame.get(value)
        shown = (
            f" = {[names.public(x) if isinstance(x, str) else x for x in known.contents]}"
            if known.contents and len(known.contents) <= 8 and known.element in (6, 7)
            else ""
        )
        return f"{parameter_name(formals, position) or position}: {public(known, names).value_type() or 'unknown'}{shown}"

    return listing(one(position, value) for position, value in enumerate(node.inputs) if value)


def conflicts(frame: Frame, names: Names) -> Iterator[Finding]:
    for node, message in frame.conflicts.items():
        if message == "misused":
            hint = "Run ox.check to see what is wrong with it."
            yield Finding(
                "info",
                "inference-stopped",
                f"This {node.op_type} does not fit its schema, so inference stops here.",
                hint,
                node.id,
            )
            continue
        is_type = bool(re.search(r"TypeInferenceError|inconsistent type|unsupported type|is both", message))
        hint = (
            "Insert a Cast, or correct the type where it arises."
            if is_type
            else "Correct the shape where it arises, or this node's attributes."
        )
        words = (
            f"{node.op_type} cannot take ({described_inputs(frame, node, names)}). {plain_reason(message)}."
        )
        yield Finding("error", "type-conflict" if is_type else "shape-conflict", words, hint, node.id)


def stops(frame: Frame, names: Names) -> Iterator[Finding]:
    for node, reason in frame.stops.items():
        message, hint = _STOPS[reason]
        yield Finding("info", "inference-stopped", message.format(op=node.op_type), hint, node.id)

    def is_whole(value: Value) -> bool:
        known = frame.get(value)
        shape = known.shape
        return bool(known.container) or (
            shape is not None and all(names.public(size) is not None for size in shape)
        )

    for value in frame.graph.inputs if frame.depth == 0 else ():
        if not is_whole(value):
            yield Finding(
                "info",
                "inference-stopped",
                "This input declares no shape.",
                "Give it one with shapes=.",
                value=value.id,
            )
    for node in frame.graph.nodes:
        is_explained = node in frame.stops or node in frame.conflicts
        lost = None if is_explained else next((v for v in node.outputs if v and not is_whole(v)), None)
        # A node that is only handed the elements of an unknown shape is not where they became unknown.
        if lost and all(is_whole(v) and not _holds_unknown_sizes(frame.get(v), names) for v in node.needs):
            found = public(frame.get(lost), names).value_type() or "unknown"
            message = (
                f"The output of {node.op_type} is {found}: the rest cannot be known before the model runs."
            )
            yield Finding(
                "info", "data-dependent-shape", message, "Run the model to see it.", node.id, lost.id
            )


def _holds_unknown_sizes(known: Known, names: Names) -> bool:
    return any(isinstance(each, str) and names.public(each) is None for each in known.contents or ())


def stale(value: Value, found: Known, sizes_changed: bool) -> Finding | None:
    """`found` is public. With `sizes_changed`, stored sizes are expected to differ."""
    stored = Known.of_type(value.graph.declared_type(value.name))
    if not (stored.is_typed and found.is_typed) or value.origin == "input":
        return None
    is_wrong = (stored.element, bool(stored.container)) != (found.element, bool(found.container))
    is_wrong |= (
        bool(stored.container)
        and str(without_shapes(stored).value_type()).split("<")[0] != str(found.value_type()).split("<")[0]
    )
    is_frozen = False
    if stored.shape is not None and found.shape is not None:
        differing = [
            b
            for a, b in zip(stored.shape, found.shape, strict=False)
            if isinstance(a, int) and b not in (a, None)
        ]
        is_wrong |= len(stored.shape) != len(found.shape) or (
            not sizes_changed and any(isinstance(b, int) for b in differing)
        )
        is_frozen = bool(differing) and not sizes_changed
    if not (is_wrong or is_frozen):
        return None
    message = f"The file says that {value.name!r} is {stored.value_type()}, but it is {found.value_type()}."
    hint = "ox.infer_shapes(model) gives a model with its stored shapes corrected."
    return Finding(
        "warning",
        "stale-shape" if is_wrong else "frozen-shape",
        message,
        hint,
        value.producer.id if value.producer else None,
        value.id,
    )
