"""Faults of a model that onnx's evaluator would pass over, to give numbers that mean nothing. This runs in the worker."""

import re
from collections.abc import Iterator

from onnx import GraphProto, ModelProto, helper, shape_inference

from onnx_explorer.model import usage
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx
from onnx_explorer.model.protos import all_bodies, value_infos
from onnx_explorer.model.schemas import Schema, standard_schema

# A schema gives the values that an attribute may have only in prose. These are by name, for all operators.
_ONE_WORD = {
    *("activation", "aggregate_function", "approximate", "auto_pad", "case_change_action", "cast_to"),
    *("coordinate_transformation_mode", "direction", "keep_aspect_ratio_policy", "kernel_type", "map_form"),
    *("mode", "nearest_mode", "norm", "padding_mode", "pixel_format", "post_transform", "reduction"),
    *("round_mode", "update_rule"),
}
_SWITCHES = {
    *("align_corners", "allowzero", "antialias", "ceil_mode", "center_point_box", "count_include_pad"),
    *("exclude_outside", "exclusive", "fmod", "input_forget", "interleaved", "inverse", "is_causal"),
    *("keepdims", "largest", "layout", "noop_with_empty_axes", "onesided", "periodic", "reverse"),
    *("select_last_index", "sorted", "storage_order", "training_mode"),
}
_LEAST = {
    **dict.fromkeys(("blocksize", "dilations", "group", "hidden_size", "kernel_shape", "num_groups"), 1),
    **dict.fromkeys(("max_gram_length", "min_gram_length", "p", "size", "strides"), 1),
    **dict.fromkeys(("batch_axis", "max_skip_count", "num_heads", "time_axis"), 0),
}


def structural_faults(model: Model) -> Iterator[str]:
    """Each as a sentence. Types and shapes are left to `type_conflict`."""
    for graph in model.graphs:
        for value in graph.values:
            if graph.values_by_name.get(value.name, value) is not value:
                yield f"The value {value.name!r} is defined more than once."
    for node in model.walk():
        schema = standard_schema(node.op_type, node.domain, node.opset)
        if schema and not node.callee:
            yield from (f"At {node.id!r}: {each.message}" for each in usage.misuses(node.proto, schema))
            yield from (f"At {node.id!r}: {each}" for each in _wrong_settings(node, schema))


def _wrong_settings(node: Node, schema: Schema) -> Iterator[str]:
    for name in node.attributes.keys() & schema.attributes.keys():
        if name not in _ONE_WORD and name not in _SWITCHES and name not in _LEAST:
            continue
        setting = node.attributes[name]
        if not _is_allowed(name, setting, schema.attributes[name].description):
            yield f"{node.op_type} does not allow {name} = {setting!r} in opset {node.opset}."
    pads_itself = node.attributes.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER", "VALID")
    if pads_itself and any(node.ints_attribute("pads")):
        yield f"{node.op_type} does not allow pads together with auto_pad."


def _is_allowed(name: str, setting: object, description: str) -> bool:
    if name in _ONE_WORD:
        return not isinstance(setting, str) or setting in ("", *re.findall(r"\w+", description))
    if name in _SWITCHES:
        return setting in (0, 1)
    numbers = setting if isinstance(setting, list) else [setting]
    return all(each >= _LEAST[name] for each in numbers if isinstance(each, int))


def type_conflict(model: Model) -> str | None:
    """What onnx's strict inference holds against a model whose nodes are in order."""
    proto = for_onnx(model)
    _remove_what_onnx_misjudges(proto)
    try:
        shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)
    except Exception as error:  # noqa: BLE001  It raises whatever C++ did.
        return str(error).strip().partition("\n")[0]
    return None


def _remove_what_onnx_misjudges(proto: ModelProto) -> None:
    """It takes -1 for a size, and a sparse weight for no tensor."""
    for body in all_bodies(proto):
        for info in value_infos(body):
            for dimension in info.type.tensor_type.shape.dim:
                if dimension.dim_value < 0:
                    dimension.ClearField("dim_value")
        while isinstance(body, GraphProto) and body.sparse_initializer:
            sparse = body.sparse_initializer.pop()
            values = sparse.values
            body.value_info.append(helper.make_tensor_value_info(values.name, values.data_type, sparse.dims))
