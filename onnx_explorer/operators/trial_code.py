"""An example that ran, as a Python program and as ONNX text. Each gives the trial's outputs again."""

import keyword
import re
from collections.abc import Mapping

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, TypeProto, helper

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import from_proto
from onnx_explorer.formats.text import as_text
from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.model import Source
from onnx_explorer.model.protos import opsets_of
from onnx_explorer.operators.attribute_choices import is_element_type
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example, counting
from onnx_explorer.operators.trial import Trial
from onnx_explorer.operators.trial_model import one_node_model
from onnx_explorer.operators.typed_nesting import bracketed
from onnx_explorer.operators.typed_text import TYPEABLE
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.decode import decode
from onnx_explorer.tensors.dtypes import Array, DType, category, code_of, described
from onnx_explorer.tensors.exact import exact
from onnx_explorer.wording import text

_MOST_WRITTEN = 5000  # elements of one tensor
_LINE = 88
_IMPORTS = {
    "ml_dtypes.": "import ml_dtypes",
    "np.": "import numpy as np",
    "onnx.TensorProto.": "import onnx",
    "ox.": "import onnx_explorer as ox",
}
_NAMES_IN_USE = ("np", "ox", "onnx", "ml_dtypes", "builder", "model", "feeds", "outputs")
_NOT_FINITE = {"NaN": "np.nan", "inf": "np.inf", "-inf": "-np.inf"}


def as_onnx_text(operator: Operator, example: Example, trial: Trial) -> str:
    """Each tensor is an input with its values as its default, so the text runs with no feeds."""
    proto = _typed_model(operator, example, trial)
    notes = []
    tensors = {info.name for info in proto.graph.input if info.type.HasField("tensor_type")}
    for name, data in _feeds(proto, example).items():
        if name in tensors and isinstance(data, np.ndarray):
            _refuse_if_long(data)
            proto.graph.initializer.append(encode(data, name))
        else:
            notes.append(f"# {name} must be fed, since this syntax holds only the values of tensors.\n")
    return "".join(notes) + _text_of(proto)


def as_python(operator: Operator, example: Example, trial: Trial) -> str:
    """It leaves `model`, `feeds` and `outputs`."""
    proto = _typed_model(operator, example, trial)
    feeds = _feeds(proto, example)
    if _suits_builder(proto):
        making = _builder_lines(proto, feeds, trial)
    else:
        making = [f"model = ox.parse({_long_string(_text_of(proto))})"]
    entries = [f'    "{name}": {_data(data, indent=4)},' for name, data in feeds.items()]
    feeding = ["feeds = {", *entries, "}"] if entries else ["feeds = {}"]
    body = "\n".join([*making, "", *feeding, "outputs = ox.run(model, feeds)", "outputs"])
    imports = [line for use, line in _IMPORTS.items() if use in body]
    return "\n".join([*imports, "", body])


# The model.


def _typed_model(operator: Operator, example: Example, trial: Trial) -> ModelProto:
    """The trial's model, with names that are identifiers and with the types that its outputs had."""
    proto = one_node_model(operator, example)
    (node,) = proto.graph.node
    node.ClearField("name")
    for attribute in node.attribute:
        if attribute.HasField("t"):
            attribute.t.ClearField("name")  # It means nothing, and onnx cannot parse one that needs quotes.
    for names in (node.input, node.output):
        names[:] = [_identifier(name) for name in names]
    for info in (*proto.graph.input, *proto.graph.output):
        info.name = _identifier(info.name)
    for info, data in zip(proto.graph.output, (trial.outputs or {}).values(), strict=True):
        info.type.CopyFrom(_type_of(data))
    proto.ir_version = ort_info.ir_version_for(proto)
    return proto


def _identifier(name: str) -> str:
    """`inputs[0]` as `inputs_0`."""
    plain = "_".join(re.findall(r"\w+", name, re.ASCII))
    if keyword.iskeyword(plain) or plain in _NAMES_IN_USE:
        return f"{plain}_"
    return plain


def _type_of(data: object) -> TypeProto:
    """Empty for anything but a tensor, which leaves it to inference."""
    if not isinstance(data, np.ndarray):
        return TypeProto()
    return helper.make_tensor_type_proto(code_of(data.dtype) or 0, data.shape)


def _feeds(proto: ModelProto, example: Example) -> dict[str, object]:
    names = proto.graph.node[0].input
    return {name: data for name, data in zip(names, example.inputs, strict=False) if name}


def _text_of(proto: ModelProto) -> str:
    for info in proto.graph.output:
        if not info.type.ListFields():
            info.ClearField("type")
    try:
        return as_text(from_proto(proto, Source()), "onnxtxt", "the example").strip()
    except Error:
        raise Error("The installed onnx cannot write this example exactly in its text syntax.") from None


def _refuse_if_long(array: Array) -> None:
    if array.size > _MOST_WRITTEN:
        raise Error(f"A tensor has more than {_MOST_WRITTEN:,} values to write out. Choose a smaller shape.")


# Python.


def _suits_builder(proto: ModelProto) -> bool:
    """A body, or the type of a sequence, is shorter as text."""
    values = (*proto.graph.input, *proto.graph.output)
    kinds = {kind_of(attribute) for attribute in proto.graph.node[0].attribute}
    return all(info.type.HasField("tensor_type") for info in values) and kinds <= {*TYPEABLE, "TENSOR"}


def _builder_lines(proto: ModelProto, feeds: Mapping[str, object], trial: Trial) -> list[str]:
    (node,) = proto.graph.node
    opsets = opsets_of(proto.opset_import)
    lines = [f"builder = ox.Builder(opset={opsets['']})"]
    for name, data in feeds.items():
        array = np.asarray(data)
        lines.append(f'{name} = builder.input("{name}", {_dtype(array.dtype)}, {list(array.shape)})')
    arguments = [name or "None" for name in node.input]
    arguments += [_keyword_argument(attribute) for attribute in node.attribute]
    if len(node.output) > 1:
        arguments.append(f"outputs={len(node.output)}")
    domain = f'domain("{node.domain}", {opsets[node.domain]})' if node.domain else "op"
    lines.append(_call(f"{', '.join(node.output)} = builder.{domain}.{node.op_type}", arguments))
    for name, data, inferred in zip(node.output, (trial.outputs or {}).values(), trial.inferred, strict=True):
        stated = ""
        if inferred != described(data):
            stated = f", dtype={_dtype(data.dtype)}, shape={list(data.shape)}"
        lines.append(f'builder.output({name}, "{name}"{stated})')
    return [*lines, "model = builder.build()"]


def _call(function: str, arguments: list[str]) -> str:
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= _LINE:
        return line
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def _keyword_argument(attribute: AttributeProto) -> str:
    kind = kind_of(attribute)
    if kind == "TENSOR":
        value = _array(decode(attribute.t), indent=4)
    elif kind.endswith("S"):
        value = f"[{', '.join(map(_attribute_item, items_of(attribute)))}]"
    elif kind == "INT" and is_element_type(attribute.name) and attribute.i in TensorProto.DataType.values():
        value = f"onnx.TensorProto.{TensorProto.DataType.Name(attribute.i)}"
    else:
        (value,) = map(_attribute_item, items_of(attribute))
    if keyword.iskeyword(attribute.name) or not attribute.name.isidentifier():
        return f"**{{{attribute.name!r}: {value}}}"
    return f"{attribute.name}={value}"


def _attribute_item(item: bytes | float | int) -> str:
    if isinstance(item, bytes):
        return _element(text(item))
    if isinstance(item, float):
        return _element(np.float32(item))
    return str(item)


def _data(data: object, indent: int) -> str:
    if isinstance(data, np.ndarray):
        return _array(data, indent)
    if isinstance(data, list):
        return f"[{', '.join(_data(each, indent) for each in data)}]"
    if isinstance(data, Mapping):
        return "{" + ", ".join(f"{_element(key)}: {_element(each)}" for key, each in data.items()) + "}"
    return _element(data)


def _array(array: Array, indent: int) -> str:
    dtype, shape = _dtype(array.dtype), list(array.shape)
    if not array.size:
        return f"np.zeros({shape}, {dtype})"
    if array.size > 8 and category(array.dtype) in ("float", "int", "bool"):
        if array.tobytes() == array.flat[:1].tobytes() * array.size:
            return f"np.full({shape}, {_element(array.flat[0])}, {dtype})"
        if np.array_equal(array, counting(*shape).astype(array.dtype)):
            return f"np.arange(1, {array.size + 1}).astype({dtype}).reshape({shape})"
    _refuse_if_long(array)
    items = [_element(each) for each in array.flat]
    line = f"np.array({bracketed(items, array.shape)}, {dtype})"
    if len(line) <= _LINE - 2 * indent or array.ndim < 2:
        return line
    margin = " " * (indent + 4)
    rows = bracketed(items, array.shape)
    if category(array.dtype) != "string":
        rows = re.sub(r"(?<=\],) (\[+)", lambda row: f"\n{margin}{row[1].rjust(array.ndim)}", rows)
    return f"np.array(\n{margin}{rows},\n{margin}{dtype},\n{' ' * indent})"


def _element(element: object) -> str:
    if isinstance(element, str):
        written = repr(str(element))
        return written if '"' in element or "'" in element else f'"{written[1:-1]}"'
    digits = exact(element)
    if digits == "-0.0":
        return digits
    return _NOT_FINITE.get(digits, digits.removesuffix(".0"))


def _dtype(dtype: DType) -> str:
    if category(dtype) == "string":
        return "object"
    if dtype.type.__module__ == "ml_dtypes":
        return f"ml_dtypes.{dtype.name}"
    return f'"{dtype.name}"'


def _long_string(words: str) -> str:
    """Between triple quotes, which nothing in it can end."""
    escaped = words.replace("\\", "\\\\").replace("'", "\\'").replace("\r", "\\r").replace("\0", "\\0")
    return f"'''\n{escaped}\n'''"
