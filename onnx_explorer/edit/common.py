"""What the edits and the builder share."""

from collections.abc import Set
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto

from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import keep, nested
from onnx_explorer.shapes.infer import with_inferred
from onnx_explorer.wording import text


def with_fresh_shapes(draft: Draft) -> Model:
    """For an edit that may change shapes. Only the outputs' are stored, unless the model stored more."""
    model = draft.finish()
    inferred = with_inferred(model, input_shapes(model))
    result = Draft(model, inferred.skeleton)
    for old, new in zip(
        *(nested([each.graph, *each.functions]) for each in (model.skeleton, result.proto)), strict=True
    ):
        if not old.value_info:
            del new.value_info[:]
    for old_info, info in zip(model.skeleton.graph.input, result.proto.graph.input, strict=True):
        info.CopyFrom(old_info)
    invented = {
        size for name, shape in input_shapes(model).items() for size in shape if isinstance(size, str)
    }
    invented -= {size for value in model.inputs for size in value.shape or ()}
    for info in (*result.proto.graph.output, *result.proto.graph.value_info) if invented else ():
        for dim in info.type.tensor_type.shape.dim:
            if any(name in dim.dim_param for name in invented):
                dim.ClearField("dim_param")
    return result.finish(tuple(each for each in inferred.findings if each.code.endswith("conflict")))


def replace_attribute(node: NodeProto, name: str, attribute: AttributeProto | None) -> None:
    at = next((at for at, each in enumerate(node.attribute) if text(each.name) == name), len(node.attribute))
    del node.attribute[at : at + 1]
    if attribute is not None:
        node.attribute.insert(at, attribute)


def keep_only(body: Any, graph: Graph, nodes: Set[Node], values: Set[Value]) -> None:
    """Drop the other nodes and weights from `body`, a copy of the graph's proto."""
    keep(body.node, (node in nodes for node in graph.nodes))
    names = {value.name for value in values} | {value.name for node in nodes for value in node.makes}
    keep(body.value_info, (text(info.name) in names for info in body.value_info))
    if isinstance(body, GraphProto):
        unused = {value.name for value in graph.initializers} - names
        keep(body.initializer, (text(each.name) not in unused for each in body.initializer))
        keep(
            body.sparse_initializer,
            (text(each.values.name) not in unused for each in body.sparse_initializer),
        )
        if graph.owner is None:
            keep(body.input, (text(info.name) not in unused for info in body.input))
