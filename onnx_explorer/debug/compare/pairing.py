"""Which value of one side of a comparison stands for which of the other."""

import re
from collections.abc import Container

from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.debug.blame import REQUANTISING
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import between, fixed_values, running_order

# What ONNX Runtime's quantiser adds to the name of the value that it quantises.
_QUANTISED_SUFFIX = re.compile(r"(_quantized|_(De)?[Qq]uantizeLinear_(Input|Output))+$")
_CLIPS_TO_ITS_RANGE = re.compile("QLinear|QGemm|(Deq|Q)uantizeLinear")
_BLOCKED = "com.microsoft.nchwc"

Pairs = dict[Value, Value]  # from a value of `b` to the one of `a` that it stands for


def computed_values(model: Model) -> list[Value]:
    """What nodes make from the inputs, in running order. Constants have their errors put down to their users."""
    values: list[Value] = []
    for graph in model.graphs:
        fixed = fixed_values(graph) - set(model.outputs)
        values += [value for node in running_order(graph) for value in node.makes if value not in fixed]
    return values


def paired_values(a: Model, b: Model) -> Pairs:
    """From `b`'s values to `a`'s."""
    if _is_quantised(a) and not _is_quantised(b):
        pairs = _pairs_with_quantised_reference(a, b)
    else:
        pairs = _pairs(a, b)
    blocked = _in_blocked_layout(a) | _in_blocked_layout(b)
    pairs = {theirs: ours for theirs, ours in pairs.items() if blocked.isdisjoint((theirs, ours))}
    return pairs | _paired_outputs(a, b, pairs)


def _paired_outputs(a: Model, b: Model, pairs: Pairs) -> Pairs:
    """Callers take outputs by name. Those that nothing else pairs go by their position."""
    by_name = {value.name: value for value in a.outputs}
    found = {theirs: by_name[theirs.name] for theirs in b.outputs if theirs.name in by_name}
    if len(a.outputs) == len(b.outputs):
        taken = {found.get(theirs) or pairs.get(theirs) for theirs in b.outputs}
        for ours, theirs in zip(a.outputs, b.outputs, strict=True):
            if theirs not in found and theirs not in pairs and ours not in taken:
                found[theirs] = ours
    return found


def _is_quantised(model: Model) -> bool:
    return any(node.op_type in REQUANTISING for node in model.nodes)


def _pairs_with_quantised_reference(a: Model, b: Model) -> Pairs:
    """Several values of a quantised model stand for one real one. Its users take the last."""
    backwards = _pairs(b, a)
    ends = {*a.inputs, *a.outputs}
    best_last = sorted(backwards, key=lambda ours: (ours in ends, is_cut(ours)))
    pairs = {backwards[ours]: ours for ours in best_last}
    return {theirs: pairs[theirs] for theirs in (*b.inputs, *computed_values(b)) if theirs in pairs}


def _in_blocked_layout(model: Model) -> set[Value]:
    """ONNX Runtime's optimiser reorders channels between its NCHWc operators, and the shapes do not show it."""
    found: set[Value] = set()
    if _BLOCKED not in model.opsets:
        return found
    for node in running_order(model.graph):
        if node.op_type != "ReorderOutput" and (node.domain == _BLOCKED or not found.isdisjoint(node.inputs)):
            found.update(node.makes)
    return found


def _pairs(a: Model, b: Model) -> Pairs:
    """By name, unless structure shows that numbered names have shifted, then by structure."""
    by_structure = {theirs: ours for ours, theirs in Matching(a, b).values.items()}
    trusts_names = not _have_names_shifted(by_structure, a)
    pairs = {theirs: by_structure[theirs] for theirs in b.inputs if theirs in by_structure}
    for value in computed_values(b):
        found = _namesake(value, a) if trusts_names or value in b.outputs else None
        found = found or _through_requantising(value, pairs) or by_structure.get(value)
        if found:
            pairs[value] = found
    _step_over_dropped_activations(pairs)
    _step_over_quantising(pairs)
    ends = {*b.inputs, *b.outputs}
    return {
        theirs: ours for theirs, ours in pairs.items() if theirs in ends or not _is_only_quantised(theirs)
    }


def _have_names_shifted(by_structure: Pairs, a: Model) -> bool:
    for theirs, ours in by_structure.items():
        is_serial = theirs.id[-1:].isdigit() and "/" not in theirs.id
        namesake = a.values_by_id.get(theirs.id)
        if is_serial and namesake and namesake is not ours and not _are_spelt_alike(theirs, namesake):
            return True
    return False


def _are_spelt_alike(theirs: Value, ours: Value) -> bool:
    """Then structure was misled, as by an attention's equal projections in another order."""
    x, y = (value.producer or next(iter(value.consumers), None) for value in (theirs, ours))
    if x is None or y is None or not x.name:
        return False
    same_inputs = [each.id for each in x.needs] == [each.id for each in y.needs]
    return (x.name, x.op_type) == (y.name, y.op_type) and same_inputs


def _namesake(value: Value, a: Model) -> Value | None:
    if value.id in a.values_by_id:
        return a.values_by_id[value.id]
    if value.producer and value.producer.op_type.endswith("Integer"):
        return None  # The MatMulInteger that is named like a MatMul's output still lacks its scale.
    return a.values_by_id.get(_QUANTISED_SUFFIX.sub("", value.id))


def _through_requantising(value: Value, pairs: Pairs) -> Value | None:
    """A value that is only quantised or dequantised still stands for the same thing."""
    node = value.producer
    if node is None or node.op_type not in REQUANTISING or value is not node.first_output:
        return None
    source = node.input_at(0)
    return pairs.get(source) if source else None


def _step_over_dropped_activations(pairs: Pairs) -> None:
    """Quantisers drop a Relu or Clip where the range of the integers does the same."""
    matched = set(pairs.values())
    for theirs, ours in pairs.items():
        if len(ours.consumers) != 1 or not (
            theirs.producer and _CLIPS_TO_ITS_RANGE.match(theirs.producer.op_type)
        ):
            continue
        activation = ours.consumers[0]
        result = activation.first_output
        if activation.op_type in ("Relu", "Clip") and result and result not in matched:
            pairs[theirs] = result


def _step_over_quantising(pairs: Pairs) -> None:
    """Where both models quantise a value, rounded numbers go with the rounded ones."""
    for theirs, ours in pairs.items():
        is_rounded = theirs.producer and _CLIPS_TO_ITS_RANGE.match(theirs.producer.op_type)
        is_output = theirs in theirs.graph.outputs
        if is_rounded and not is_output and theirs.id != ours.id and _is_only_quantised(ours):
            pairs[theirs] = ours.consumers[0].first_output or ours


def _is_only_quantised(value: Value) -> bool:
    users = value.consumers
    return bool(users) and all(node.op_type == "QuantizeLinear" and node.inputs[0] is value for node in users)


def is_cut(value: Value) -> bool:
    """Whether a region can end here. Integers on their way to a DequantizeLinear or a scale are inside one."""
    if value.producer is None or value.producer.op_type == "DynamicQuantizeLinear":
        return False
    return not value.consumers or any(node.op_type != "DequantizeLinear" for node in value.consumers)


def region_of(value: Value, cuts: Container[Value]) -> list[Node]:
    """The nodes between a value and the matched values before it."""
    return [node for node in between(value, cuts) if node.op_type != "Constant"]
