"""What onnx's evaluator accepts and then ignores or gets wrong, and `mended_operators.py` does not mend."""

from collections.abc import Iterator

from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.classifier_gaps import classifier_gap

_BROADCASTING = ("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less")
_RECURRENT = ("RNN", "GRU", "LSTM")
_SEQUENCE_LENS = 4  # the position of that input
_LSTM_GATES = ["Sigmoid", "Tanh", "Tanh"]
_GRU_GATES = ["Sigmoid", "Tanh"]
_NOT_PROBIT = ("NONE", "SOFTMAX", "SOFTMAX_ZERO", "LOGISTIC")

# By operator and attribute: the only settings, besides none, for which its result is right.
_RIGHT_ONLY_FOR: dict[str, dict[str, tuple[object, ...]]] = {
    **{name: {"axis": ()} for name in _BROADCASTING},  # They had it before opset 7.
    "BatchNormalization": {"spatial": (1,)},
    "CastLike": {"round_mode": ("up",)},
    "GRU": {"clip": (), "activations": (_GRU_GATES, 2 * _GRU_GATES)},
    "LSTM": {"clip": (), "activations": (_LSTM_GATES, 2 * _LSTM_GATES), "input_forget": (0,)},
    "LinearClassifier": {"post_transform": _NOT_PROBIT},
    "MaxPool": {"auto_pad": ("", "NOTSET", "VALID", "SAME_UPPER")},
    "Normalizer": {"norm": ("L1", "L2")},
    "RNN": {"clip": ()},
    "SVMClassifier": {"prob_a": ([],)},
    "TreeEnsemble": {"post_transform": (0,), "aggregate_function": (0, 1)},
    "TreeEnsembleClassifier": {"post_transform": _NOT_PROBIT, "base_values_as_tensor": ()},
    "TreeEnsembleRegressor": {"base_values_as_tensor": ()},
}


def gaps(model: Model) -> Iterator[str]:
    """Each as a sentence."""
    for node in model.walk():
        if node.domain in ("", "ai.onnx.ml"):
            for gap in _gaps_at(node):
                yield f"It does not honour {gap} of {node.op_type} at {node.id!r}, so its result would be wrong."


def _gaps_at(node: Node) -> Iterator[str]:
    for name, right in _RIGHT_ONLY_FOR.get(node.op_type, {}).items():
        if name in node.attributes and node.attributes[name] not in right:
            setting = node.attributes[name]
            yield f"{name} = {setting!r}" if isinstance(setting, str | int | float) else name
    if node.op_type in _RECURRENT and node.input_at(_SEQUENCE_LENS):
        yield "the input sequence_lens"
    if node.op_type == "RoiAlign" and "coordinate_transformation_mode" not in node.default_attributes():
        yield f"the coordinates in opset {node.opset}"
    if node.op_type == "Normalizer" and "norm" not in node.attributes:
        yield "the default norm"
    if (
        node.op_type == "StringSplit"
        and "maxsplit" in node.attributes
        and not node.attributes.get("delimiter")
    ):
        yield "maxsplit without a delimiter"  # It leaves white space at the end.
    if gap := classifier_gap(node):
        yield gap
