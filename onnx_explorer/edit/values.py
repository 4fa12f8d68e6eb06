"""Edits of names, shapes and weights."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import GraphProto, helper

from onnx_explorer.edit.common import with_fresh_shapes
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.formats.convert import to_tensor_proto
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.dimensions import Shapes, input_shapes, resized
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_bodies, keep
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.shapes.known import shapes_in
from onnx_explorer.tensors.dtypes import element_name
from onnx_explorer.wording import suggestion, text


def rename(model: ModelSource, names: Mapping[str, str]) -> Model:
    """Rename nodes and values, given by id, and dimensions, given by name. Names can be swapped."""
    model = load(model)
    draft = Draft(model)
    if not isinstance(names, Mapping) or not all(isinstance(new, str) and new for new in names.values()):
        raise Error('names maps each id to a new name that is not empty, such as {"input.1": "image"}.')
    infos = [
        i
        for body in all_bodies(draft.proto)
        for i in (*body.value_info, *body.input, *body.output)
        if not isinstance(i, str)
    ]
    dims = [
        dim for info in infos for shape in shapes_in(info.type) for dim in shape.dim if dim.dim_param in names
    ]
    for old in (
        names.keys() - model.nodes_by_id.keys() - model.values_by_id.keys() - {dim.dim_param for dim in dims}
    ):
        raise NotFoundError(
            f"The model has no node, value or dimension {old!r}.{suggestion(old, [*model.values_by_id, *model.nodes_by_id])}"
        )
    for dim in dims:
        dim.dim_param = names[dim.dim_param]
    by_graph: dict[Graph, dict[str, str]] = {}
    for old, new in names.items():
        if value := model.values_by_id.get(old):
            by_graph.setdefault(value.graph, {})[value.name] = new
        if node := model.nodes_by_id.get(old):
            draft.node(node).name = new
    merged: Counter[str] = Counter()  # An input and a weight of one name would become one value.
    for graph, changes in by_graph.items():
        rename_values(draft.body(graph), changes)
        names_after = [
            changes.get(name, name) for name in {v.name for v in (*graph.inputs, *graph.initializers)}
        ]
        merged += Counter(names_after) - Counter(set(names_after))
    result = draft.finish()
    for name in merged + (_clashes(result) - _clashes(model)):
        raise Error(f"The name {name!r} is already in use there. Choose another, or rename its holder too.")
    return result


def _clashes(model: Model) -> Counter[str]:
    """The names that two nodes of a graph share, or two values of which one can see the other."""
    found: Counter[str] = Counter()
    for graph in model.graphs:
        outer = list(graph.enclosing())[1:]
        found += Counter(node.name for node in graph.nodes if node.name) - Counter(
            {node.name for node in graph.nodes}
        )
        found.update(
            v.name
            for v in graph.values
            if graph.values_by_name[v.name] is not v or any(v.name in g.values_by_name for g in outer)
        )
    return found


def set_input_shapes(model: ModelSource, shapes: Shapes) -> Model:
    """Give inputs new shapes or dimensions sizes, and infer the outputs' again.

    A name makes a size dynamic: `{"x": ["batch", 3, 224, 224]}`. If the graph cannot take the
    new shapes, the result's `findings` say where.
    """
    model = load(model)
    before, after, draft = input_shapes(model), resized(model, shapes, any_rank=True), Draft(model)
    for info in draft.proto.graph.input:
        if (shape := after.get(text(info.name))) != before.get(text(info.name)):
            info.type.tensor_type.shape.CopyFrom(helper.make_tensor_type_proto(0, shape).tensor_type.shape)
    return with_fresh_shapes(draft)


def replace_weight(model: ModelSource, weight: str | Value, values: Any) -> Model:
    """Give an initializer or a Constant's output new values of the same element type. The shape may change."""
    model = load(model)
    old, draft = model.value(weight), Draft(model)
    before = old.stated_type
    if not old.is_constant or before is None:
        raise Error(
            f"{old.id!r} is not a weight or constant. Choose one of model.initializers, or a Constant's output."
        )
    if (
        isinstance(values, int | float | list | tuple)
        and old.dtype is not None
        and old.dtype.kind == np.asarray(values).dtype.kind.replace("i", old.dtype.kind)
    ):
        values = np.array(values, old.dtype)
    tensor = to_tensor_proto(values, old.name)
    if tensor.data_type != before.element:
        wanted = element_name(before.element)
        raise Error(
            f"{old.id!r} is {wanted}, and the new values are {element_name(tensor.data_type)}. "
            f"Convert them with .astype({wanted!r})."
        )
    draft.lift(tensor)
    body = draft.body(old.graph)
    if old.producer:
        node = draft.node(old.producer)
        del node.attribute[:]
        node.attribute.append(helper.make_attribute("value", tensor))
    else:
        assert isinstance(body, GraphProto)
        keep(
            body.sparse_initializer, (text(each.values.name) != old.name for each in body.sparse_initializer)
        )
        (
            next((each for each in body.initializer if text(each.name) == old.name), None)
            or body.initializer.add()
        ).CopyFrom(tensor)
        for info in (each for each in body.input if text(each.name) == old.name):
            info.type.CopyFrom(helper.make_tensor_type_proto(tensor.data_type, list(tensor.dims)))
    may_be_a_size = len(tensor.dims) <= 1 and sum(tensor.dims) <= 64
    return with_fresh_shapes(draft) if may_be_a_size or tuple(tensor.dims) != before.shape else draft.finish()
