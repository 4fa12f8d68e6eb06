"""How the data of two matched parts differs, in words: the attributes of nodes, and the values of weights."""

from collections.abc import Iterator
from typing import NamedTuple

from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.model.attributes import is_list, items_of, kind_of
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.value_types import shape_text
from onnx_explorer.tensors.difference import difference
from onnx_explorer.tensors.dtypes import dtype_name
from onnx_explorer.tensors.exact import exact, exact_list
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import shorten

_MOST_SHOWN_ELEMENTS = 8


def attribute_changes(a: Node, b: Node) -> Iterator[str]:
    """One that is written on only one side is compared with the other's default."""
    if _are_written_alike(a, b):
        return
    of_a, of_b = a.attributes_in_force(), b.attributes_in_force()
    for name in a.written_attributes() | b.written_attributes():
        before, after = _as_text(a, of_a.get(name)), _as_text(b, of_b.get(name))
        if before != after:
            yield f"{name}: {_brief(before)} → {_brief(after)}"


def _are_written_alike(a: Node, b: Node) -> bool:
    """A quick test. It cannot vouch for a tensor, whose data may be outside the node."""
    written = a.proto.attribute
    if not written:
        return not b.proto.attribute
    return written == b.proto.attribute and not any(each.HasField("t") or each.tensors for each in written)


def _as_text(node: Node, attribute: AttributeProto | None) -> list[str] | str | None:
    """An attribute as exact text, which makes NaN equal to itself."""
    if attribute is None:
        return None
    if attribute.ref_attr_name:
        return f"@{attribute.ref_attr_name}"
    items = [_item_text(node, item) for item in items_of(attribute)]
    if is_list(kind_of(attribute)):
        return items
    return "".join(items)


def _item_text(node: Node, item: object) -> str:
    if isinstance(item, TensorProto | SparseTensorProto):
        array = node.graph.weights.tensor(item).numpy()
        return f"{dtype_name(array.dtype)}{list(array.shape)} {' '.join(exact_list(array))}"
    if isinstance(item, GraphProto):
        return "a graph"  # Bodies are compared as graphs.
    if isinstance(item, float):
        return f"{item:.9g}"  # enough to tell any two float32 apart
    return exact(item)


def _brief(content: list[str] | str | None) -> str:
    if isinstance(content, list):
        content = f"[{', '.join(content[:40])}]"
    return shorten(content or "not set", 80)


class WeightChange(NamedTuple):
    message: str
    amount: float | None = None  # ‖b − a‖ / ‖a‖, where that has a meaning


def weight_change(a: Value, b: Value) -> WeightChange | None:
    """None if the two weights have the same type, shape and elements."""
    try:
        if _are_stored_alike(a, b):
            return None
        return _tensor_change(a.tensor(), b.tensor())
    except Error as error:
        return WeightChange(f"it could not be compared. {error}")


def _are_stored_alike(a: Value, b: Value) -> bool:
    """A quick test: whether they are equal protos, or the very same bytes of one file."""
    of_a, of_b = a.constant, b.constant
    if not (isinstance(of_a, TensorProto) and isinstance(of_b, TensorProto)):
        return False
    if of_a.data_type != of_b.data_type or of_a.dims != of_b.dims:
        return False
    payload = a.graph.weights.payload(of_a)
    if payload != b.graph.weights.payload(of_b):
        return False
    return payload is not None or of_a == of_b


def _tensor_change(a: Tensor, b: Tensor) -> WeightChange | None:
    if a.shape != b.shape:
        return WeightChange(_types_text(a, b))
    found = difference(a, b)
    parts = []
    if a.dtype != b.dtype:
        parts.append(_types_text(a, b))
    if found.changed and a.size <= _MOST_SHOWN_ELEMENTS:
        parts.append(f"{_brief(exact_list(a.numpy()))} → {_brief(exact_list(b.numpy()))}")
    elif found.changed:
        parts.append(
            f"{found.changed:,} of {a.size:,} elements differ, "
            f"by at most {found.absolute:.4g} and by {found.relative:.2%} in norm"
        )
    if not parts:
        return None
    return WeightChange("; ".join(parts), found.relative)


def _types_text(a: Tensor, b: Tensor) -> str:
    return " → ".join(dtype_name(each.dtype) + shape_text(each.shape) for each in (a, b))
