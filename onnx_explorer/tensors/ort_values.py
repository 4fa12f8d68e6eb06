"""Between NumPy arrays and ONNX Runtime's `OrtValue`.

ONNX Runtime's own conversions give wrong values, with no error, for the other byte order, for
strides and for packed types, and `.numpy()` overruns a packed buffer. So memory is addressed directly.
"""

import re
import sys
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from onnx import NodeProto, TensorProto, TypeProto, helper

from onnx_explorer.errors import Error
from onnx_explorer.ort_info import CPU, onnxruntime, quiet_options
from onnx_explorer.tensors.arrays import encode, is_packed, refuse_copy
from onnx_explorer.tensors.decode import checked_dtype, decode_raw
from onnx_explorer.tensors.dtypes import Array, code_of, dtype_name

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, OrtValue


def is_ort_value(thing: object) -> TypeGuard["OrtValue"]:
    module = sys.modules.get("onnxruntime")
    return module is not None and isinstance(thing, module.OrtValue)


class _Memory:
    """An OrtValue's bytes. An array made from this keeps it, and so the OrtValue, alive."""

    def __init__(self, owner: "OrtValue") -> None:
        self.owner = owner
        shared = getattr(owner, "_numpy_obj", None)
        is_read_only = shared is not None and not shared.flags.writeable
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (owner.tensor_size_in_bytes(),),
            "data": (owner.data_ptr(), is_read_only),
        }


def from_array(array: Array, copy: bool | None = None) -> "OrtValue":
    """An OrtValue of an array as `as_array` gives it. They share memory where they can."""
    code = code_of(array.dtype)
    assert code is not None
    if code == TensorProto.STRING:
        refuse_copy(copy, "ONNX Runtime keeps its own strings")
        # Only a session can make a string tensor.
        return _evaluate(helper.make_node("Constant", [], ["out"], value=encode(array)), {})
    try:
        if is_packed(code):
            refuse_copy(copy, f"ONNX Runtime packs {array.dtype} several to a byte")
            return _packed_copy(array, code)
        if not (array.flags.c_contiguous and array.flags.aligned):
            refuse_copy(copy, "the array is strided or not aligned")
            array = array.copy()
        elif copy:
            array = array.copy()
        ort_value = onnxruntime().OrtValue
        ort_value.ortvalue_from_shape_and_type([], code)  # It raises for a type that the runtime lacks.
        return ort_value.ortvalue_from_numpy_with_onnx_type(array, code)
    except RuntimeError:
        raise Error(
            f"ONNX Runtime has no {dtype_name(array.dtype)} tensors. Convert it with .astype()."
        ) from None


def _packed_copy(array: Array, code: int) -> "OrtValue":
    value = onnxruntime().OrtValue.ortvalue_from_shape_and_type(array.shape, code)
    if array.size:
        np.asarray(_Memory(value))[:] = np.frombuffer(encode(array).raw_data, np.uint8)
    return value


def from_arrays(arrays: list[Array]) -> "OrtValue":
    """An OrtValue that is a sequence of these tensors."""
    if len({array.dtype for array in arrays}) > 1:
        raise Error("The tensors of a sequence must have one element type. Convert them with .astype().")
    feeds = {f"in{i}": from_array(array) for i, array in enumerate(arrays)}
    return _evaluate(helper.make_node("SequenceConstruct", list(feeds), ["out"]), feeds)


def to_python(value: "OrtValue", copy: bool | None = None) -> Any:
    """An array, a list for a sequence, a dict for a map, or None for an empty optional."""
    if not value.has_value():  # Asking anything else of it would crash the process.
        return None
    if value.is_sparse_tensor():
        raise Error("The OrtValue is sparse. Read its parts with .as_sparse_tensor().")
    if not value.is_tensor():
        refuse_copy(copy, "the OrtValue is not a tensor")
        return _session([], {"out": value}).run(None, {"out": value})[0]
    if value.device_name() != "cpu":
        refuse_copy(copy, f"the OrtValue is on {value.device_name()}")
        return value.numpy()
    if value.element_type() == TensorProto.STRING:
        refuse_copy(copy, "ONNX Runtime keeps its own strings")
        try:
            return value.numpy()
        except UnicodeDecodeError:
            raise Error(
                "The OrtValue holds bytes that are not UTF-8, which ONNX Runtime cannot hand over."
            ) from None
    return _numbers_in(value, copy)


def _numbers_in(value: "OrtValue", copy: bool | None) -> Array:
    code = value.element_type()
    shape = tuple(value.shape())
    if 0 in shape:
        return np.empty(shape, checked_dtype("", code))
    memory = np.asarray(_Memory(value))
    if is_packed(code):
        refuse_copy(copy, "its elements are packed several to a byte")
        return decode_raw(memory.tobytes(), code, int(np.prod(shape))).reshape(shape)
    array = memory.view(checked_dtype("", code)).reshape(shape)
    return array.copy() if copy else array


def from_dlpack(tensor: object) -> Array:
    try:
        value = onnxruntime().OrtValue.from_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        raise Error(
            f"Cannot read this tensor: {error}. In PyTorch, call .detach().cpu().contiguous()."
        ) from None
    array: Array = to_python(value)
    return array


def type_from_words(words: str) -> TypeProto:
    """A type from ONNX Runtime's text, such as `seq(map(string,tensor(float)))`."""
    match = re.fullmatch(r"(\w+)\((?:(\w+),)?(.+)\)", words)
    if match is None:
        return helper.make_tensor_type_proto(TensorProto.DataType.Value(words.upper()), None)
    container, key, inner_words = match.groups()
    inner = type_from_words(inner_words)
    if container == "optional":
        return helper.make_optional_type_proto(inner)
    if container == "map":
        return helper.make_map_type_proto(TensorProto.DataType.Value(key.upper()), inner)
    if container == "seq":
        return helper.make_sequence_type_proto(inner)
    return inner


def _session(nodes: list[NodeProto], feeds: dict[str, "OrtValue"]) -> "InferenceSession":
    """Its output is "out". With no nodes, that is its input too."""
    inputs = [
        helper.make_value_info(name, type_from_words(value.data_type())) for name, value in feeds.items()
    ]
    outputs = [helper.make_empty_tensor_value_info("out")] if nodes else inputs
    graph = helper.make_graph(nodes, "convert", inputs, outputs)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    try:
        return onnxruntime().InferenceSession(model.SerializeToString(), quiet_options(), [CPU])
    except Exception as error:  # ONNX Runtime's errors share no base.
        raise Error(
            f"ONNX Runtime cannot hold this value ({error}). Convert its tensors one by one."
        ) from error


def _evaluate(node: NodeProto, feeds: dict[str, "OrtValue"]) -> "OrtValue":
    session = _session([node], feeds)
    (value,) = session.run_with_ort_values(None, feeds)
    value._keeps_alive = session, feeds  # noqa: SLF001  A constant's memory is the session's.
    return value
