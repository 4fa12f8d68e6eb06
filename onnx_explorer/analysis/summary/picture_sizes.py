"""Usual sizes for the open dimensions of pictures, whose cost at 1 × 1 would say nothing."""

from onnx_explorer.model.dimensions import InputShapes, NamedShape
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import next_values, reachable

_USUAL_SIDES = {2: 224, 3: 64}  # of a picture and of a volume
_USUAL_CHANNELS = 3
_MOST_CHANNELS = 4
# What has been through one of these is no longer the picture that was fed.
_ENDS_A_PICTURE = ("Conv", "MatMul", "Gemm", "Attention", "Einsum", "Shape")


def picture_sizes(model: Model, shapes: InputShapes) -> dict[str, int]:
    """For the sides and channels of each input that leads to a convolution."""
    sizes: dict[str, int] = {}
    for value in model.inputs:
        shape = shapes.get(value.name, ())
        if len(shape) in (3, 4, 5) and any(isinstance(size, str) for size in shape):
            sizes = _sizes_for(value, shape) | sizes
    return sizes


def _sizes_for(value: Value, shape: NamedShape) -> dict[str, int]:
    convolution = _first_convolution(value)
    if convolution is None:
        return {}
    weight = _weight_shape(convolution)
    side_count = len(weight[2:] or convolution.ints_attribute("kernel_shape") or shape[2:])
    if side_count not in _USUAL_SIDES or len(shape) <= side_count:
        return {}
    batch, picture = shape[: -side_count - 1], shape[-side_count - 1 :]
    if _has_channels_last(value, picture):
        *sides, channels = picture
    else:
        channels, *sides = picture
    sizes = {side: _USUAL_SIDES[side_count] for side in sides if isinstance(side, str)}
    if isinstance(channels, str) and batch:
        sizes[channels] = weight[1] * convolution.int_attribute("group", 1) if weight[2:] else _USUAL_CHANNELS
    return {name: size for name, size in sizes.items() if name not in batch and size > 0}


def _first_convolution(picture: Value) -> Node | None:
    def step(value: Value) -> list[Value]:
        return [each for each in next_values(value) if not _ends_a_picture(each.producer)]

    users = (user for value in reachable([picture], step) for user in value.consumers)
    return next((user for user in users if "Conv" in user.op_type), None)


def _ends_a_picture(node: Node | None) -> bool:
    return node is not None and any(word in node.op_type for word in _ENDS_A_PICTURE)


def _weight_shape(convolution: Node) -> list[int]:
    """As `[outputs, inputs of a group, *kernel]`. Empty if it is not stored."""
    weight = convolution.input_at(3 if convolution.op_type == "QLinearConv" else 1)
    if weight and weight.producer and weight.producer.op_type in ("DequantizeLinear", "Cast"):
        weight = weight.producer.input_at(0)
    if weight is None or weight.constant is None:
        return []
    dims = list(weight.constant.dims)
    if convolution.op_type == "ConvTranspose" and len(dims) > 2:
        dims[:2] = dims[1], dims[0] // max(1, convolution.int_attribute("group", 1))
    return dims


def _has_channels_last(value: Value, picture: NamedShape) -> bool:
    def is_few(size: int | str) -> bool:
        return isinstance(size, int) and size <= _MOST_CHANNELS

    if is_few(picture[0]) or is_few(picture[-1]):
        return not is_few(picture[0])
    return any(user.ints_attribute("perm")[:2] == [0, len(picture)] for user in value.consumers)
