"""The attributes that take one of a few values. Schemas say which only in prose."""

import re

from onnx import AttributeProto, TensorProto, helper

from onnx_explorer.model.schemas import Schema, allowed_types, kind_wanted
from onnx_explorer.tensors.dtypes import dtype_name, dtype_of
from onnx_explorer.wording import text

_SCATTER_REDUCTIONS = "none add mul max min mean"
_CACHE_QUANTISATION = "NONE PER_TENSOR PER_CHANNEL"
# By `attribute`, or by `Operator.attribute` where operators differ. Each has the words of all versions.
_WORDS = {
    "activation_type": "none relu gelu silu swiglu identity relu2 relu_squared geglu",
    "aggregate_function": "SUM AVERAGE MIN MAX",
    "approximate": "none tanh",
    "attention_mode": "selected_only local_plus_selected",
    "auto_pad": "NOTSET SAME_UPPER SAME_LOWER VALID",
    "beta_activation": "none sigmoid",
    "case_change_action": "NONE LOWER UPPER",
    "cast_to": "TO_FLOAT TO_STRING TO_INT64",
    "coordinate_transformation_mode": "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
    "asymmetric tf_half_pixel_for_nn tf_crop_and_resize output_half_pixel",
    "direction": "forward reverse bidirectional LEFT RIGHT",
    "gate_activation": "none softplus qwen",
    "k_quant_type": _CACHE_QUANTISATION,
    "keep_aspect_ratio_policy": "stretch not_larger not_smaller",
    "kernel_type": "LINEAR POLY RBF SIGMOID",
    "kv_cache_layout": "SEPARATE LATENT",
    "map_form": "DENSE SPARSE",
    "nearest_mode": "round_prefer_floor round_prefer_ceil floor ceil",
    "norm": "MAX L1 L2",
    "padding_mode": "zeros border reflection",
    "pixel_format": "RGB BGR Grayscale",
    "policy_mode": "qsa csa append_range append_indices",
    "post_transform": "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT",
    "reduction": "none sum mean",
    "round_mode": "up down nearest",
    "selected_kv_source": "main auxiliary",
    "update_rule": "linear gated delta gated_delta",
    "v_quant_type": _CACHE_QUANTISATION,
    "CDist.metric": "euclidean sqeuclidean",  # ONNX Runtime has no others.
    "CausalConvWithState.activation": "none silu swish",
    "CropAndResize.mode": "bilinear nearest",
    "DepthToSpace.mode": "DCR CRD",
    "FusedConv.activation": "Relu Tanh Sigmoid LeakyRelu Clip HardSigmoid",
    "GatedRMSNorm.activation": "silu swish sigmoid",
    "GemmFloat8.activation": "NONE RELU GELU",
    "GridSample.mode": "linear nearest cubic",
    "Momentum.mode": "standard nesterov",
    "Pad.mode": "constant reflect edge wrap",
    "Resize.mode": "nearest linear cubic",
    "RoiAlign.mode": "avg max",
    "ScatterElements.reduction": _SCATTER_REDUCTIONS,
    "ScatterND.reduction": _SCATTER_REDUCTIONS,
    "SpaceToDepth.mode": "DCR CRD",
    "TensorScatter.mode": "linear circular",
    "TfIdfVectorizer.mode": "TF IDF TFIDF",
    "Upsample.mode": "nearest linear",
}
_OLD_GRID_SAMPLE_MODES = ("bilinear", "nearest", "bicubic")

_SWITCHES = frozenset(
    (
        *("align_corners", "allowzero", "antialias", "broadcast", "ceil_mode", "center_point_box"),
        *("channels_last", "count_include_pad", "detect_negative", "detect_positive", "do_rotary"),
        *("exclude_outside", "exclusive", "fmod", "input_as_shape", "input_forget", "interleaved"),
        *("inverse", "is_case_sensitive", "is_causal", "keepdims", "largest", "layout"),
        *("linear_before_reset", "new_axis", "noop_with_empty_axes", "onesided", "periodic", "reverse"),
        *("rotary_interleaved", "saturate", "select_last_index", "sorted", "storage_order"),
        *("training_mode", "transA", "transB", "transBatchA", "transBatchB", "unidirectional", "upper"),
    )
)
_NUMBERS = {"qk_matmul_output_mode": ("0", "1", "2", "3"), "LpNormalization.p": ("1", "2")}
_PRECISIONS = ("stash_type", "softmax_precision")
_ELEMENT_TYPES = ("to", "dtype", "output_dtype", "output_datatype", *_PRECISIONS)


def choices_of(name: str, schema: Schema) -> tuple[str, ...]:
    """What may be chosen for an attribute, as text. Empty if it is free."""
    kind = kind_wanted(schema.attributes[name])
    if kind == "STRING":
        return _words(name, schema)
    if kind != "INT":
        return ()
    if is_element_type(name):
        return _allowed_element_types(name, schema)
    if name in _SWITCHES:
        return ("0", "1")
    return _NUMBERS.get(f"{schema.name}.{name}") or _NUMBERS.get(name, ())


def _words(name: str, schema: Schema) -> tuple[str, ...]:
    """Those that this version's description mentions, if it has one."""
    declared = schema.attributes[name]
    if schema.name == "GridSample" and declared.default_value.s == b"bilinear":
        return _OLD_GRID_SAMPLE_MODES
    words = (_WORDS.get(f"{schema.name}.{name}") or _WORDS.get(name, "")).split()
    mentioned = {*re.findall(r"\w+", declared.description), text(declared.default_value.s)}
    if not declared.description:
        return tuple(words)
    return tuple(word for word in words if word in mentioned)


def _allowed_element_types(name: str, schema: Schema) -> tuple[str, ...]:
    """Those that an output may have, unless the attribute is the precision of the work in between."""
    if name in _PRECISIONS:
        return ("float32", "float16", "float64", "bfloat16")
    allowed = " ".join(each for formal in schema.outputs for each in allowed_types(schema, formal)).upper()
    return tuple(
        shown for shown, code in element_types().items() if f"({TensorProto.DataType.Name(code)})" in allowed
    )


def is_element_type(name: str) -> bool:
    """Whether an integer attribute of this name holds a `TensorProto.DataType`."""
    return name in _ELEMENT_TYPES


def element_types() -> dict[str, int]:
    """The `TensorProto.DataType` of each element type, by the name that we show."""
    dtypes = {code: dtype_of(code) for code in sorted(helper.get_all_tensor_dtypes())}
    return {dtype_name(dtype): code for code, dtype in dtypes.items() if dtype is not None}


def unlisted_word(attribute: AttributeProto, schema: Schema) -> str | None:
    """A sentence on a word that is none of its attribute's choices."""
    if attribute.type != AttributeProto.STRING or attribute.name not in schema.attributes:
        return None
    choices, word = choices_of(attribute.name, schema), text(attribute.s)
    if not choices or word in choices:
        return None
    return (
        f"This version of {schema.name} has no {attribute.name} {word!r}. Choose from {', '.join(choices)}."
    )
