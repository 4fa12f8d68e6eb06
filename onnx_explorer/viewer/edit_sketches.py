"""The nodes that an edit will leave, without the inference that the edit itself waits for.

A sketch is only painted. The edit's own result then takes its place.
"""

from collections.abc import Sequence

from onnx import helper

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.edit.extract import cut
from onnx_explorer.edit.stored_types import new_end
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.model.dimensions import Shapes, input_shapes, resized
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_bodies
from onnx_explorer.shapes.infer import Types


def with_attribute(model: Model, node: Node, name: str, value: object) -> Model:
    transaction = Transaction(model)
    transaction.set_attribute(node, name, None if value is None else make_attribute(name, value, node.schema))
    return _with_shapes_unknown(transaction)


def with_shapes(model: Model, shapes: Shapes) -> Model:
    before, after = input_shapes(model), resized(model, shapes, any_rank=True)
    transaction = Transaction(model)
    for value, info in transaction.inputs:
        shape = after.get(value.name)
        if shape != before.get(value.name):
            info.type.CopyFrom(helper.make_tensor_type_proto(info.type.tensor_type.elem_type, shape))
    return _with_shapes_unknown(transaction)


def bypassed(model: Model, node: Node, result: Value, source: Value) -> Model:
    transaction = Transaction(model)
    transaction.rewire(result, source)
    transaction.remove(node)
    return _with_shapes_unknown(transaction)


def without(model: Model, types: Types, node: Node) -> Model:
    """For a node of the main graph that makes no output."""
    transaction = Transaction(model)
    transaction.remove(node)
    transaction.inputs += [new_end(value, types) for value in node.makes if value.consumers]
    return transaction.commit(infer_shapes=False).model


def between(model: Model, types: Types, given: Sequence[Value], wanted: Sequence[Value]) -> Model:
    """For values of the main graph."""
    return cut(model, list(given), list(wanted), types)


def _with_shapes_unknown(transaction: Transaction) -> Model:
    """The stored shapes may no longer be true, so none is left to be shown."""
    for body in all_bodies(transaction.draft.proto):
        del body.value_info[:]
    for _value, info in transaction.outputs:
        for dimension in info.type.tensor_type.shape.dim:
            dimension.Clear()
    return transaction.commit(infer_shapes=False).model
