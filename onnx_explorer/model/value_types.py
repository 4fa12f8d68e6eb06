"""The types of values, read from `TypeProto` and written as text."""

from typing import NamedTuple, TypeAlias

from onnx import TensorShapeProto, TypeProto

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
        words = element_name(self.element)
        if self.shape is not None:
            words += shape_text(self.shape)
        return f"sparse {words}" if self.sparse else words


def shape_text(shape: Shape) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def read_type(proto: TypeProto) -> ValueType | None:
    """The type that a proto states. None if it says nothing."""
    kind = proto.WhichOneof("value")
    if kind is None:
        return None
    if kind in ("tensor_type", "sparse_tensor_type"):
        tensor = getattr(proto, kind)
        shape = None
        if tensor.HasField("shape"):
            shape = tuple([_read_size(dim) for dim in tensor.shape.dim])
        return ValueType(tensor.elem_type, shape, sparse=kind == "sparse_tensor_type")
    if kind == "map_type":
        values = read_type(proto.map_type.value_type) or "?"
        return ValueType(container=f"map<{element_name(proto.map_type.key_type)}, {values}>")
    if kind == "opaque_type":
        return ValueType(container=f"opaque<{text(proto.opaque_type.domain)}.{text(proto.opaque_type.name)}>")
    held = read_type(getattr(proto, kind).elem_type) or "?"
    return ValueType(container=f"{kind.removesuffix('_type')}<{held}>")


def _read_size(dim: TensorShapeProto.Dimension) -> Dim:
    """Exporters also write -1 or "?" for a size that is unknown."""
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    if dim.dim_param in ("", "?"):
        return None
    return text(dim.dim_param)
