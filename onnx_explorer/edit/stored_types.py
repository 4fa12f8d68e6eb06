"""The types that an edited model stores: those of its new ends, and fresh ones after a change of shape."""

from onnx import GraphProto

from onnx_explorer.edit.changes import End
from onnx_explorer.edit.kept_types import restore_stated
from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import typed_info
from onnx_explorer.shapes.infer import Types, with_inferred
from onnx_explorer.shapes.known import Known


def new_end(value: Value, types: Types) -> End:
    """A value as an input or output of the model, with its inferred type, or else what is declared of it."""
    known, declared = types.known(value), Known.of_type(value.declared_type)
    if not known.is_typed:
        known = declared
    elif known.element and known.shape is None:
        known = known._replace(shape=declared.shape)
    if not known.is_typed:
        raise Error(
            f"The type of {value.id!r} cannot be inferred, so the model cannot be cut there. "
            "ox.infer_shapes(model).findings say why."
        )
    return End(value, typed_info(value.name, known.type_proto()))


def with_fresh_shapes(model: Model, unedited: Model | None = None) -> Model:
    """The model with its outputs' shapes inferred again, and its inner ones where it stored any.

    Its `findings` say where the shapes conflict. Given the model before the edit, which has the same inputs,
    a declaration that still holds stays.
    """
    shapes = input_shapes(model)
    inferred = with_inferred(model, shapes)
    draft = Draft(model, inferred.skeleton)
    for graph in model.graphs:
        if not graph.proto.value_info:
            del draft.body(graph).value_info[:]
    for info, declared in zip(draft.proto.graph.input, model.skeleton.graph.input, strict=True):
        info.CopyFrom(declared)
    # Inference gives each anonymous dimension of an input a name, which the model does not declare.
    declared_sizes = {size for value in model.inputs for size in value.shape or ()}
    invented = [name for name in dimension_names(shapes) if name not in declared_sizes]
    if invented:
        _forget_dimensions(draft.proto.graph, invented)
    if unedited:
        restore_stated(draft, unedited)
    return draft.finish().with_findings([each for each in inferred.findings if each.is_conflict])


def _forget_dimensions(graph: GraphProto, names: list[str]) -> None:
    for info in (*graph.output, *graph.value_info):
        for dim in info.type.tensor_type.shape.dim:
            if any(name in dim.dim_param for name in names):
                dim.ClearField("dim_param")
