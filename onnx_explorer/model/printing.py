"""A model in ONNX's text syntax, and any part of one in protobuf's."""

import functools
import math
import re

import onnx
from google.protobuf import text_format
from google.protobuf.message import Message
from onnx import GraphProto, ModelProto, TensorProto, helper

from onnx_explorer.errors import Error
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.protos import all_bodies, all_tensors, copy_of
from onnx_explorer.model.weights import Weights, forget_payload, is_external, is_lifted
from onnx_explorer.tensors.decode import decode
from onnx_explorer.wording import plural, shorten, text

MOST_PRINTED_ELEMENTS = 200_000
_ALWAYS_PRINTED = 64
_LONGEST_DUMP = 12_000
_START_OF_FUNCTION_HEADER = re.compile(r"(?<=\n<\n)(?=  domain: )")


def printed(proto: ModelProto) -> str:
    """The whole model in ONNX's text syntax."""
    try:
        return _with_function_docs(worker.call(_print, proto.SerializeToString()), proto)
    except (CrashError, RuntimeError):
        raise Error("onnx cannot print this model. It is probably malformed: run ox.check.") from None


@functools.cache
def printer_rounds() -> bool:
    """Whether the installed onnx prints a float to six digits, as 1.20 does."""
    seven_digits = helper.make_tensor("w", TensorProto.FLOAT, [1], [1234567.0])
    return "1.23457e" in onnx.printer.to_text(helper.make_graph([], "probe", [], [], [seven_digits]))


def _with_function_docs(words: str, proto: ModelProto) -> str:
    """onnx's parser reads a function's doc string, and its printer leaves it out."""
    docs = (text(function.doc_string) for function in proto.functions)

    def next_doc_line(_: re.Match[str]) -> str:
        escaped = next(docs, "").replace("\\", "\\\\").replace('"', '\\"')
        return f'  doc_string: "{escaped}",\n' if escaped else ""

    return _START_OF_FUNCTION_HEADER.sub(next_doc_line, words)


def _print(data: bytes) -> str:
    try:
        return onnx.printer.to_text(ModelProto.FromString(data))
    except UnicodeDecodeError as error:
        return text(error.object)  # It had printed everything; bytes that are not text become escapes.


def model_text(skeleton: ModelProto, weights: Weights, all_weights: bool | None) -> str:
    """A model to read, led by comments on what is left out. With None, `all_weights` depends on their size."""
    proto = copy_of(skeleton)
    tensors = list(all_tensors(proto))
    if all_weights is None:
        all_weights = sum(math.prod(each.dims) for each in tensors) <= MOST_PRINTED_ELEMENTS
    left_out = 0
    for tensor in tensors:
        is_wanted = all_weights or math.prod(tensor.dims) <= _ALWAYS_PRINTED
        if not is_wanted or not _embed_if_sound(tensor, weights):
            _leave_out(tensor)
            left_out += 1
    notes = []
    if left_out:
        notes.append(f"# The values of {plural(left_out, 'tensor')} are left out.")
    sparse_names = _declare_sparse_initializers(proto)
    notes += [f"# {name!r} is a sparse initializer, which this syntax cannot hold." for name in sparse_names]
    words = printed(proto)
    if re.search(r"= \.\.\.[,>\s]", words):
        notes.append(
            "# onnx prints complex and packed values as ..., which it cannot parse. Save as .textproto."
        )
    if printer_rounds() and re.search(r"\d\.\d|\de[-+]\d", words):
        notes.append(f"# onnx {onnx.__version__} rounds floats to six digits. Upgrade onnx for exact ones.")
    return "\n".join([*notes, words])


def _embed_if_sound(tensor: TensorProto, weights: Weights) -> bool:
    """Put a tensor's data in it. Returns whether it can be printed."""
    try:
        weights.embed(tensor)
        decode(tensor)  # The printer trusts a payload to fit its dimensions.
    except Error:
        return False
    return True


def _declare_sparse_initializers(proto: ModelProto) -> list[str]:
    """State their types, so that at least those are printed. Returns their names."""
    names = []
    for body in all_bodies(proto):
        if not isinstance(body, GraphProto):
            continue
        for sparse in body.sparse_initializer:
            name = text(sparse.values.name)
            info = helper.make_sparse_tensor_value_info(name, sparse.values.data_type, list(sparse.dims))
            body.value_info.append(info)
            names.append(name)
    return names


def _leave_out(tensor: TensorProto) -> None:
    if is_external(tensor):
        return
    forget_payload(tensor)
    for field, _ in tensor.ListFields():
        if field.name.endswith("_data"):
            tensor.ClearField(field.name)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="left out")


def protobuf_text(message: Message) -> str:
    """The start of a message's fields. Data that stays on disk is said to."""

    def lifted_tensor_text(part: Message, _indent: int, _as_one_line: bool) -> str | None:
        if not (isinstance(part, TensorProto) and is_lifted(part)):
            return None
        return f"name: {text(part.name)!r}  data_type: {part.data_type}  dims: {list(part.dims)}  # data not shown"

    out = _Bounded()
    try:
        text_format.PrintMessage(
            message,
            out,
            as_utf8=True,
            use_short_repeated_primitives=True,
            message_formatter=lifted_tensor_text,
        )
    except BufferError:
        return shorten(out.text, _LONGEST_DUMP)
    return out.text


class _Bounded:
    """A file that stops its writer once it is full."""

    text = ""

    def write(self, words: str | bytes) -> None:
        self.text += text(words)
        if len(self.text) > _LONGEST_DUMP:
            raise BufferError
