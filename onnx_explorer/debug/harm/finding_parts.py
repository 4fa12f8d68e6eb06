"""List the parts by which a model has less precision than its reference."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator

from onnx_explorer.debug.harm.counterparts import Counterparts
from onnx_explorer.debug.harm.float16_parts import float16_parts
from onnx_explorer.debug.harm.parts import Found, Part, bytes_to_restore, weights_between
from onnx_explorer.debug.harm.quantised_parts import quantised_parts
from onnx_explorer.edit.opset_conversion import convert_opset
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.renaming import unused_name
from onnx_explorer.model.traversal import upstream

# Each gives the model's parts of its own kinds, and a node for one that it cannot match.
_FINDERS: list[Callable[[Model, Counterparts], Iterator[Part | Node]]] = [quantised_parts, float16_parts]


def find_parts(reference: Model, model: Model) -> Found:
    """In running order. What the reference has quantised in the same way is no part."""
    others = Counterparts(reference, model)
    found = [each for finder in _FINDERS for each in finder(model, others)]
    parts = [each for each in found if isinstance(each, Part) and not _is_in_reference(each)]
    unmatched = [each for each in found if isinstance(each, Node) and not _has_namesake(each, reference)]
    return Found(_named_apart(_merged(parts)), unmatched)


def at_opset_of(reference: Model, model: Model) -> Model:
    """The reference in a form that can hold the model's nodes. Quantisers raise the opset for new integer types."""
    version = model.opsets.get("", 0)
    if version <= reference.opsets.get("", version):
        return reference
    try:
        return convert_opset(reference, version)
    except Error:  # Many nodes fit the older opset too. Those that do not are reported when they fail to run.
        return reference


def _has_namesake(node: Node, reference: Model) -> bool:
    namesake = reference.nodes_by_id.get(node.id)
    if namesake is None or namesake.op_type != node.op_type:
        return False
    return [value.id for value in namesake.needs] == [value.id for value in node.needs]


def _is_in_reference(part: Part) -> bool:
    if part.kind == "float16" or part.bytes:
        return False
    if part.kind == "activation" and part.form == "qdq":
        return any(node.op_type == "QuantizeLinear" for node in part.reference_nodes)
    ours = upstream(part.ends, until=part.starts).nodes
    theirs = upstream(part.ends.values(), until={*part.starts.values()}).nodes
    return {node.op_type for node in ours} == {node.op_type for node in theirs}


def _merged(parts: list[Part]) -> list[Part]:
    """Nodes that share a weight are restored together, and so are the quantisers of one activation."""
    groups: dict[Hashable, list[Part]] = {}
    for part in parts:
        groups.setdefault(_shared_by(part), []).append(part)
    return [_joined(group) for group in groups.values()]


def _shared_by(part: Part) -> Hashable:
    if part.kind == "weight":
        return part.kind, weights_between(part.ends.values(), part.starts.values())[0]
    if part.kind == "activation" and part.form == "qdq":
        return part.kind, *part.starts
    return part


def _joined(group: list[Part]) -> Part:
    if len(group) == 1:
        return group[0]
    ends = {ours: theirs for part in group for ours, theirs in part.ends.items()}
    starts = {ours: theirs for part in group for ours, theirs in part.starts.items()}
    return dataclasses.replace(
        group[0],
        bytes=bytes_to_restore(ends, starts),
        ends=ends,
        starts=starts,
        nodes=tuple(dict.fromkeys(node for part in group for node in part.nodes)),
        reference_nodes=tuple(dict.fromkeys(node for part in group for node in part.reference_nodes)),
    )


def _named_apart(parts: list[Part]) -> list[Part]:
    named: dict[str, Part] = {}
    for part in parts:
        name = unused_name(part.name, named)
        named[name] = dataclasses.replace(part, name=name)
    return list(named.values())
