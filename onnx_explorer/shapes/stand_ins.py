"""Operators that neither engine gets right, each with a standard one that gives the same shapes."""

from typing import NamedTuple

from onnx import NodeProto, TensorProto

from onnx_explorer.model.schemas import standard_schema
from onnx_explorer.shapes.known import Known
from onnx_explorer.shapes.library_rules import Inputs, Use

_OPSET = 18


class _StandIn(NamedTuple):
    op_type: str
    inputs: tuple[int, ...] = (0,)  # which of the real node's it takes
    typed_like: int | None = 0  # the input whose element type the outputs have
    element: int = TensorProto.FLOAT  # otherwise


_SAME, _SAME_AS_FLOAT = _StandIn("Identity"), _StandIn("Identity", typed_like=None)
_STAND_INS = {
    "": dict.fromkeys(("Affine", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"), _SAME),
    "ai.onnx.ml": {"Imputer": _SAME, "Normalizer": _SAME_AS_FLOAT, "Scaler": _SAME_AS_FLOAT},
    "com.microsoft": {
        "DequantizeLinear": _StandIn("Identity", typed_like=1),
        "DynamicQuantizeLSTM": _StandIn("LSTM", (0, 1, 2)),
        "DynamicQuantizeMatMul": _StandIn("MatMul", (0, 1)),
        "FusedConv": _StandIn("Conv", (0, 1)),
        "FusedGemm": _StandIn("Gemm", (0, 1)),
        "GridSample": _StandIn("GridSample", (0, 1)),
        "Inverse": _SAME,
        "MatMulInteger16": _StandIn("MatMul", (0, 1), None, TensorProto.INT32),
        "MatMulIntegerToFloat": _StandIn("MatMul", (0, 1), 2),
        "QGemm": _StandIn("Gemm", (0, 3), 8),
        "QuantizeLinear": _StandIn("Identity", (0,), 2, TensorProto.UINT8),
        "Trilu": _SAME,
    },
}


def stand_in(use: Use, inputs: Inputs) -> tuple[Use, Inputs, int] | None:
    """The standard node, its inputs as floats, and the element type that the real outputs have."""
    found = _STAND_INS.get(use.node.domain, {}).get(use.node.op_type)
    schema = found and standard_schema(found.op_type, "", _OPSET)
    if not found or not schema or len(inputs) <= max(found.inputs):
        return None
    attributes = [each for each in use.node.attribute if each.name in schema.attributes]
    node = NodeProto(
        op_type=found.op_type,
        input=[use.node.input[at] for at in found.inputs],
        output=use.node.output,
        attribute=attributes,
    )
    # A quantised LSTM's weights are laid out otherwise, and only its input decides the shapes.
    shapes = [
        each.shape if each and (at == 0 or found.op_type != "LSTM") else None
        for at, each in enumerate(inputs)
    ]
    model = (
        inputs[found.typed_like] if found.typed_like is not None and found.typed_like < len(inputs) else None
    )
    floats = [Known(TensorProto.FLOAT, shapes[at]) for at in found.inputs]
    return Use(node, schema, {"": _OPSET}), floats, model.element if model else found.element
