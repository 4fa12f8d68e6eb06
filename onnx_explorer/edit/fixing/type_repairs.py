"""Repairs of the types and shapes that a file stores."""

from onnx import TypeProto, helper

from onnx_explorer.edit.fixing.repair import Repair
from onnx_explorer.edit.stored_types import with_fresh_shapes
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Graph, Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import all_bodies, value_infos
from onnx_explorer.shapes.known import Known, shapes_in
from onnx_explorer.wording import text


def for_stored_type(model: Model, finding: Finding) -> Repair | None:
    value = model.values_by_id.get(finding.value or "")
    if value is None or value.origin == "input":
        return None
    if value in model.outputs:
        # Callers rely on an output's element type, so it may be the graph that lacks a Cast.
        declared, found = Known.of_type(value.declared_type), Known.of_type(_inferred_type(model, value))
        if (declared.element, declared.container_kind) != (found.element, found.container_kind):
            return None
    return Repair("", _restate, value)


def for_missing_type(model: Model, finding: Finding) -> Repair | None:
    value = model.values_by_id.get(finding.value or "")
    if value is None or value.origin == "input":
        return None
    found = Known.of_type(_inferred_type(model, value))
    if not (found.container or (found.element and found.shape is not None)):
        return None
    return Repair("", _restate, value)


def for_negative_size(model: Model, finding: Finding) -> Repair | None:
    """A finding with no value is about the inner values."""
    if finding.value is not None and finding.value not in model.values_by_id:
        return None
    return Repair(
        "leaves that size unset", _unset_negative_sizes, model.values_by_id.get(finding.value or "")
    )


@once_per_model
def _inferred(model: Model) -> Model | None:
    try:
        return with_fresh_shapes(model)
    except Error:
        return None


def _inferred_type(model: Model, value: Value) -> TypeProto:
    """Empty if it is unknown."""
    stored = value.stated_type
    if value.is_constant and stored:
        return helper.make_tensor_type_proto(stored.element, stored.shape)
    inferred = _inferred(model)
    return inferred.value(value.id).declared_type if inferred else TypeProto()


def _restate(transaction: Transaction, values: list[Value]) -> None:
    model = transaction.model
    stale = set(values)
    for graph in {value.graph for value in values}:
        wanted = {name: value for name, value in graph.values_by_name.items() if value in stale}
        wanted |= {value.name: value for value in _body_inputs(graph)}
        for info in value_infos(transaction.draft.body(graph)):
            value = wanted.get(text(info.name))
            found = _inferred_type(model, value) if value else TypeProto()
            if found.WhichOneof("value"):
                denotation = info.type.denotation
                info.type.CopyFrom(found)
                if denotation:
                    info.type.denotation = denotation


def _body_inputs(graph: Graph) -> tuple[Value, ...]:
    """They get no finding of their own, and must agree with the values that are made of them."""
    return graph.inputs if graph.owner else ()


def _unset_negative_sizes(transaction: Transaction, ends: list[Value | None]) -> None:
    """Inner values lose theirs too: onnx's checker would hold those against the sizes that it infers."""
    proto = transaction.draft.proto
    names = {value.name for value in ends if value}
    infos = [info for info in (*proto.graph.input, *proto.graph.output) if text(info.name) in names]
    for body in all_bodies(proto):
        infos += body.value_info if body is proto.graph else value_infos(body)
    for info in infos:
        for shape in shapes_in(info.type):
            for dimension in shape.dim:
                if dimension.dim_value < 0:
                    dimension.ClearField("dim_value")
