"""Edits of names, shapes and weights."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from onnx import GraphProto, ModelProto, TensorProto, TensorShapeProto, helper

from onnx_explorer.arguments import checked_text
from onnx_explorer.edit.freeing.baked_sizes import with_input_shapes
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.formats.convert import to_tensor_proto
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.dimensions import resized
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, id_of
from onnx_explorer.model.protos import all_bodies, value_infos
from onnx_explorer.model.size_expressions import operands, renamed_size
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes.known import shapes_in
from onnx_explorer.tensors.arrays import as_array, typed_literal
from onnx_explorer.tensors.dtypes import category, element_name
from onnx_explorer.wording import suggestion, text

# The keys of a mapping are invariant, so with a plain union a dict of text alone would not type-check.
Renamed = TypeVar("Renamed", bound=str | Node | Value)
Resized = TypeVar("Resized", bound=str | Value)

_LONGEST_SIZES = 64  # A vector that is no longer may be a shape, or the scales of a Resize.


def rename(model: ModelSource, names: Mapping[Renamed, str]) -> Model:
    """Rename nodes and values, given as themselves or by id, and dimensions, given by name. Names can be swapped."""
    model = load(model)
    if not isinstance(names, Mapping) or not all(isinstance(new, str) and new for new in names.values()):
        raise Error('names maps each id to a new name that is not empty, such as {"input.1": "image"}.')
    transaction = Transaction(model)
    dimensions = _named_dimensions(transaction.draft.proto)
    written = {text(dimension.dim_param) for dimension in dimensions}
    dimension_names = written.union(*map(operands, written))
    new_dimensions: dict[str, str] = {}
    for old, new in names.items():
        checked_text(new, "A new name")
        parts = _parts_meant(model, old)
        if isinstance(old, str) and old in dimension_names:
            new_dimensions[old] = new
        elif not parts:
            hint = suggestion(id_of(old), [*model.values_by_id, *model.nodes_by_id, *dimension_names])
            raise NotFoundError(f"The model has no node, value or dimension {old!r}.{hint}")
        for part in parts:
            transaction.rename(part, new)
    for dimension in dimensions:
        before = text(dimension.dim_param)
        after = renamed_size(before, new_dimensions)
        if after != before:
            dimension.dim_param = after
    return transaction.commit(infer_shapes=False).model


def _parts_meant(model: Model, given: str | Node | Value) -> list[Node | Value]:
    """An id that a node and a value share means both."""
    if isinstance(given, Node | Value):
        return [model.part(given)]
    found = model.nodes_by_id.get(id_of(given)), model.values_by_id.get(given)
    return [part for part in found if part]


def _named_dimensions(proto: ModelProto) -> list[TensorShapeProto.Dimension]:
    shapes = [
        shape for body in all_bodies(proto) for info in value_infos(body) for shape in shapes_in(info.type)
    ]
    return [dimension for shape in shapes for dimension in shape.dim if dimension.dim_param]


def set_input_shapes(model: ModelSource, shapes: Mapping[Resized, int | Sequence[Dim]]) -> Model:
    """Give inputs new shapes or dimensions sizes, and infer the outputs' again.

    A name makes a size dynamic: `{"x": ["batch", 3, 224, 224]}`. Where a fixed size changes, the constants
    that hold it are rewritten, and the result is run against the original. Its `findings` say where the
    graph cannot take the new shapes, what was guessed, and what could not be checked.
    """
    model = load(model)
    wanted = _by_name(model, shapes)
    after = resized(model, wanted, any_rank=True)
    given = [shape for shape in (wanted or {}).values() if isinstance(shape, list | tuple)]
    named = {size for shape in given for size in shape if isinstance(size, str)}
    return with_input_shapes(model, after, named)


def _by_name(
    model: Model, shapes: Mapping[Resized, int | Sequence[Dim]]
) -> Mapping[str, int | Sequence[Dim]]:
    if not isinstance(shapes, Mapping):
        return shapes  # for `resized` to refuse
    return {model.value(key).name if isinstance(key, Value) else key: shape for key, shape in shapes.items()}


def replace_weight(model: ModelSource, weight: str | Value, values: object) -> Model:
    """Give an initializer or a Constant's output new values of the same element type. The shape may change."""
    model = load(model)
    old = model.value(weight)
    before = old.stated_type
    if not old.is_constant or before is None:
        raise Error(
            f"{old.id!r} is not a weight or constant. Choose one of model.initializers, or a Constant's output."
        )
    tensor = to_tensor_proto(_typed_if_literal(values, old), old.name)
    if tensor.data_type != before.element:
        wanted = element_name(before.element)
        raise Error(
            f"{old.id!r} is {wanted}, and the new values are {element_name(tensor.data_type)}. "
            f"Convert them with .astype({wanted!r})."
        )
    transaction = Transaction(model)
    transaction.set_weight(old, tensor)
    _restate_input(transaction, old, tensor)
    may_be_sizes = len(tensor.dims) <= 1 and sum(tensor.dims) <= _LONGEST_SIZES
    return transaction.commit(infer_shapes=may_be_sizes or tuple(tensor.dims) != before.shape).model


def _typed_if_literal(values: object, weight: Value) -> object:
    """Python's whole numbers take any weight's type, and its other numbers a type of their own kind."""
    if weight.dtype is None or not isinstance(values, int | float | complex | list | tuple):
        return values
    array = as_array(values, None)
    if category(array.dtype) in ("int", category(weight.dtype)) or not array.size:
        return typed_literal(array, weight.dtype, f"The new value of {weight.id!r}")
    return array


def _restate_input(transaction: Transaction, weight: Value, tensor: TensorProto) -> None:
    """An initializer may be the default of an input, which then takes the new shape too."""
    body = transaction.draft.body(weight.graph)
    if weight.origin != "initializer" or not isinstance(body, GraphProto):
        return
    for info in body.input:
        if text(info.name) == weight.name:
            info.type.CopyFrom(helper.make_tensor_type_proto(tensor.data_type, list(tensor.dims)))
