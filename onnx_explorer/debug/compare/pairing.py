"""Which value of one side of a comparison stands for which of the other."""

import re
from collections.abc import Mapping

from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import fixed_values, running_order

# What ONNX Runtime's quantiser adds to the name of the value that it quantises.
_QUANTISED = re.compile(r"(_quantized|_(De)?[Qq]uantizeLinear_(Input|Output))+$")
_REQUANTISING = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_BLOCKED = "com.microsoft.nchwc"


def computed_values(model: Model) -> list[Value]:
    """What nodes make from the inputs, in running order. Constants have their errors put down to their users."""
    values: list[Value] = []
    for graph in model.graphs:
        order = running_order(graph)
        constants = fixed_values(graph) - set(model.outputs)
        values += [value for node in order for value in node.outputs if value and value not in constants]
    return values


def paired_values(a: Model, b: Model) -> dict[Value, Value]:
    """From `b`'s values to `a`'s."""
    if _is_quantised(a) and not _is_quantised(b):
        # Several values of a quantised model stand for one real one. Its users take the last.
        backwards = _pairs(b, a)
        ranked = sorted(backwards, key=lambda ours: (ours in a.inputs or ours in a.outputs, is_cut(ours)))
        pairs = {backwards[ours]: ours for ours in ranked}
        pairs = {theirs: pairs[theirs] for theirs in (*b.inputs, *computed_values(b)) if theirs in pairs}
    else:
        pairs = _pairs(a, b)
    blocked = _in_blocked_layout(a) | _in_blocked_layout(b)
    return {theirs: ours for theirs, ours in pairs.items() if not blocked & {theirs, ours}}


def _is_quantised(model: Model) -> bool:
    return any(node.op_type in _REQUANTISING for node in model.nodes)


def _in_blocked_layout(model: Model) -> set[Value]:
    """ONNX Runtime's optimiser reorders channels between its NCHWc operators, and the shapes do not show it."""
    found: set[Value] = set()
    for node in running_order(model.graph) if _BLOCKED in model.opsets else ():
        if node.op_type != "ReorderOutput" and (node.domain == _BLOCKED or found.intersection(node.inputs)):
            found.update(filter(None, node.outputs))
    return found


def _pairs(a: Model, b: Model) -> dict[Value, Value]:
    """By name, unless structure shows that numbered names have shifted, then by structure."""
    by_structure = {theirs: ours for ours, theirs in Matching(a, b).values.items()}
    has_shifted = any(
        theirs.id != ours.id
        and theirs.id in a.values_by_id
        and theirs.id[-1:].isdigit()
        and "/" not in theirs.id
        for theirs, ours in by_structure.items()
    )
    pairs: dict[Value, Value] = {
        theirs: by_structure[theirs] for theirs in b.inputs if theirs in by_structure
    }
    for value in computed_values(b):
        node = value.producer
        assert node
        named = (
            None
            if has_shifted and value not in b.outputs
            else a.values_by_id.get(value.id) or a.values_by_id.get(_QUANTISED.sub("", value.id))
        )
        # The MatMulInteger that is named like a MatMul's output still lacks its scale.
        if named and named.id != value.id and node.op_type.endswith("Integer"):
            named = None
        source = node.inputs[0] if node.op_type in _REQUANTISING and value is node.outputs[0] else None
        if found := named or (pairs.get(source) if source else None) or by_structure.get(value):
            pairs[value] = found
    # Quantisers drop a Relu or Clip where the range of the integers does the same.
    matched = set(pairs.values())
    for theirs, ours in pairs.items():
        users = ours.consumers
        is_dropped = (
            len(users) == 1 and users[0].op_type in ("Relu", "Clip") and users[0].outputs[0] not in matched
        )
        if (
            is_dropped
            and theirs.producer
            and re.match("QLinear|QGemm|(Deq|Q)uantizeLinear", theirs.producer.op_type)
        ):
            pairs[theirs] = users[0].outputs[0] or ours
    ends = {*b.inputs, *b.outputs}
    return {
        theirs: ours for theirs, ours in pairs.items() if theirs in ends or not _is_only_quantised(theirs)
    }


def _is_only_quantised(value: Value) -> bool:
    return bool(value.consumers) and all(
        user.op_type == "QuantizeLinear" and user.inputs[0] is value for user in value.consumers
    )


def is_cut(value: Value) -> bool:
    """Whether a region can end here. Integers on their way to a DequantizeLinear or a scale are inside one."""
    node = value.producer
    is_passing = bool(value.consumers) and all(user.op_type == "DequantizeLinear" for user in value.consumers)
    return node is not None and node.op_type != "DynamicQuantizeLinear" and not is_passing


def region_of(value: Value, cuts: Mapping[Value, object]) -> list[Node]:
    """The nodes between a value and the matched values before it, leaving out those that only prepare weights."""
    nodes: dict[Node, None] = {}
    pending = [value]
    while pending:
        node = pending.pop().producer
        if node and node not in nodes and node.op_type != "Constant":
            nodes[node] = None
            pending += [each for each in node.needs if each not in cuts]
    return list(nodes)[::-1]
