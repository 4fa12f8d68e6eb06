"""Operators that neither engine gets right, each with a standard one that gives the same shapes."""

from typing import NamedTuple

from onnx import NodeProto, TensorProto, helper

from onnx_explorer.model.schemas import standard_schema
from onnx_explorer.model.value_types import Shape
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Inputs, Known, input_at
from onnx_explorer.shapes.use import Settings, Use

_OPSET = 18


class _StandIn(NamedTuple):
    op_type: str
    inputs: tuple[int, ...] = (0,)  # which of the real node's it takes
    typed_like: int | None = 0  # the input whose element type the outputs have
    element: int = TensorProto.FLOAT  # where there is no such input


_SAME = _StandIn("Identity")
_SAME_AS_FLOAT = _StandIn("Identity", typed_like=None)
_STAND_INS = {
    "": dict.fromkeys(("Affine", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"), _SAME),
    "ai.onnx.ml": {"Imputer": _SAME, "Normalizer": _SAME_AS_FLOAT, "Scaler": _SAME_AS_FLOAT},
    "com.microsoft": {
        **dict.fromkeys(("BiasGelu", "FastGelu", "Gelu", "QuickGelu", "RotaryEmbedding"), _SAME),
        **dict.fromkeys(("QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"), _SAME),
        "DequantizeLinear": _StandIn("Identity", typed_like=1),
        "DynamicQuantizeLSTM": _StandIn("LSTM", (0, 1, 2)),
        "DynamicQuantizeMatMul": _StandIn("MatMul", (0, 1)),
        "FusedConv": _StandIn("Conv", (0, 1)),
        "FusedGemm": _StandIn("Gemm", (0, 1)),
        "FusedMatMul": _StandIn("MatMul", (0, 1)),
        "GatherBlockQuantized": _StandIn("Gather", (0, 1), typed_like=2),
        "GridSample": _StandIn("GridSample", (0, 1)),
        "Inverse": _SAME,
        "MatMulInteger16": _StandIn("MatMul", (0, 1), typed_like=None, element=TensorProto.INT32),
        "MatMulIntegerToFloat": _StandIn("MatMul", (0, 1), typed_like=2),
        "NhwcMaxPool": _StandIn("MaxPool"),
        "QGemm": _StandIn("Gemm", (0, 3), typed_like=8),
        "QLinearAdd": _StandIn("Add", (0, 3)),
        "QLinearAveragePool": _StandIn("AveragePool"),
        "QLinearConv": _StandIn("Conv", (0, 3)),
        "QLinearGlobalAveragePool": _StandIn("GlobalAveragePool"),
        "QLinearMul": _StandIn("Mul", (0, 3)),
        "QuantizeLinear": _StandIn("Identity", typed_like=2, element=TensorProto.UINT8),
        "TransposeMatMul": _StandIn("MatMul", (0, 1)),
        "Trilu": _SAME,
    },
}


class Substitute(NamedTuple):
    """The standard node, its inputs as floats, and the element type that the real node's outputs have."""

    use: Use
    inputs: Inputs
    element: int
    has_channels_last: bool

    def laid_out(self, shape: Shape) -> Shape:
        """The shape of the standard node's data, as the real node has it."""
        if self.has_channels_last:
            return (*shape[:1], *shape[2:], *shape[1:2])
        return shape


def substitute_for(use: Use, inputs: Inputs) -> Substitute | None:
    stand_in = _STAND_INS.get(use.node.domain, {}).get(use.node.op_type)
    if stand_in is None or len(inputs) <= max(stand_in.inputs):
        return None
    schema = standard_schema(stand_in.op_type, "", _OPSET)
    assert schema
    node = NodeProto(
        op_type=stand_in.op_type,
        input=[use.node.input[at] for at in stand_in.inputs],
        output=use.node.output,
        attribute=[each for each in use.node.attribute if each.name in schema.attributes],
    )
    floats = [_as_float(stand_in, inputs, at) for at in stand_in.inputs]
    settings = use.settings()
    has_channels_last = bool(settings.get("channels_last")) or use.node.op_type == "NhwcMaxPool"
    if has_channels_last:
        floats[0] = _with_channels_first(floats[0])
    if stand_in.op_type == "MatMul":
        floats = [_as_multiplied(known, side, settings) for known, side in zip(floats, "AB", strict=True)]
    if stand_in.op_type == "Gather":
        node.attribute.append(helper.make_attribute("axis", settings.get("gather_axis", 0)))
        floats = [_unpacked(inputs[0], settings.get("bits", 4)), Known(TensorProto.INT64, floats[1].shape)]
    standard = Use(node, schema, {"": _OPSET})
    return Substitute(standard, floats, _output_element(stand_in, inputs), has_channels_last)


def _unpacked(table: Known | None, bits: int) -> Known:
    """A GatherBlockQuantized's table as floats. One of uint8 packs several values in each byte of its last axis."""
    if table is None or not table.shape or bits <= 0:
        return Known(TensorProto.FLOAT)
    per_element = 8 // bits if table.element == TensorProto.UINT8 else 1
    return Known(TensorProto.FLOAT, (*table.shape[:-1], sizes.multiply(table.shape[-1], per_element)))


def _with_channels_first(data: Known) -> Known:
    if data.shape is None or len(data.shape) < 2:
        return data
    batch, *spatial, channels = data.shape
    return data._replace(shape=(batch, channels, *spatial))


def _as_multiplied(matrix: Known, side: str, settings: Settings) -> Known:
    """One side of a FusedMatMul after its transposes. With transBatch, the rows are stored before the batch."""
    if matrix.shape is None or len(matrix.shape) < 2:
        return matrix
    if settings.get(f"transBatch{side}"):
        rows, *batch, columns = matrix.shape
    else:
        *batch, rows, columns = matrix.shape
    if settings.get(f"trans{side}"):
        rows, columns = columns, rows
    return matrix._replace(shape=(*batch, rows, columns))


def _as_float(stand_in: _StandIn, inputs: Inputs, position: int) -> Known:
    known = inputs[position]
    # A quantised LSTM's weights are laid out otherwise, and only its input decides the shapes.
    if known is None or (stand_in.op_type == "LSTM" and position > 0):
        return Known(TensorProto.FLOAT)
    return Known(TensorProto.FLOAT, known.shape)


def _output_element(stand_in: _StandIn, inputs: Inputs) -> int:
    if stand_in.typed_like is not None:
        known = input_at(inputs, stand_in.typed_like)
        if known:
            return known.element
    return stand_in.element
