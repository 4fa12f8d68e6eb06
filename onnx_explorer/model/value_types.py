"""The types of values, read from `TypeProto` and written as text."""

from typing import NamedTuple, TypeAlias

from onnx import TypeProto

from onnx_explorer.tensors.dtypes import element_name
from onnx_explorer.wording import text

Dim: TypeAlias = int | str | None
Shape: TypeAlias = tuple[Dim, ...]


class ValueType(NamedTuple):
    """`element` and `shape` describe a tensor; `container` is the whole text of any other kind."""

    element: int = 0
    shape: Shape | None = None
    container: str = ""
    sparse: bool = False

    def __str__(self) -> str:
        if self.container:
            return self.container
        shape = "" if self.shape is None else shape_text(self.shape)
        return f"{'sparse ' if self.sparse else ''}{element_name(self.element)}{shape}"


def shape_text(shape: Shape) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def read_type(proto: TypeProto) -> ValueType | None:
    """None if the proto says nothing."""
    kind = proto.WhichOneof("value")
    if kind in ("tensor_type", "sparse_tensor_type"):
        tensor = getattr(proto, kind)
        shape = None
        if tensor.HasField("shape"):
            shape = tuple(
                (dim.dim_value if dim.dim_value >= 0 else None)
                if dim.HasField("dim_value")
                else (None if dim.dim_param in ("", "?") else text(dim.dim_param))
                for dim in tensor.shape.dim
            )
        return ValueType(tensor.elem_type, shape, sparse=kind != "tensor_type")
    if kind == "map_type":
        values = read_type(proto.map_type.value_type) or "?"
        return ValueType(container=f"map<{element_name(proto.map_type.key_type)}, {values}>")
    if kind == "opaque_type":
        return ValueType(container=f"opaque<{text(proto.opaque_type.domain)}.{text(proto.opaque_type.name)}>")
    if kind:
        held = read_type(getattr(proto, kind).elem_type) or "?"
        return ValueType(container=f"{kind.removesuffix('_type')}<{held}>")
    return None
