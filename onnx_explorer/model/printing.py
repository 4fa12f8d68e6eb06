"""A model in ONNX's text syntax, and any part of one in protobuf's."""

import math
import re
from typing import Any

import onnx
from google.protobuf import text_format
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


def printed(proto: ModelProto) -> str:
    try:
        return _with_function_docs(worker.call(_print, proto.SerializeToString()), proto)
    except (CrashError, RuntimeError):
        raise Error("onnx cannot print this model. It is probably malformed: run ox.check.") from None


def _with_function_docs(words: str, proto: ModelProto) -> str:
    """onnx's parser reads a function's doc string, and its printer leaves it out."""
    docs = (text(each.doc_string).replace("\\", "\\\\").replace('"', '\\"') for each in proto.functions)
    return re.sub(
        r"(?<=\n<\n)(?=  domain: )",
        lambda _: f'  doc_string: "{doc}",\n' if (doc := next(docs, "")) else "",
        words,
    )


def _print(data: bytes) -> str:
    try:
        return onnx.printer.to_text(ModelProto.FromString(data))
    except UnicodeDecodeError as error:
        return text(error.object)  # It had printed everything; bytes that are not text become escapes.


def model_text(skeleton: ModelProto, weights: Weights, all_weights: bool | None) -> str:
    proto, left_out = copy_of(skeleton), 0
    tensors = list(all_tensors(proto))
    if all_weights is None:
        all_weights = sum(math.prod(each.dims) for each in tensors) <= MOST_PRINTED_ELEMENTS
    for tensor in tensors:
        try:
            if all_weights or math.prod(tensor.dims) <= _ALWAYS_PRINTED:
                weights.embed(tensor)
                decode(tensor)  # The printer trusts a payload to fit its dimensions.
                continue
        except Error:
            pass
        _leave_out(tensor)
        left_out += 1
    notes = [f"# The values of {plural(left_out, 'tensor')} are left out."] * bool(left_out)
    for body in all_bodies(proto):
        for sparse in body.sparse_initializer if isinstance(body, GraphProto) else ():
            notes.append(
                f"# {text(sparse.values.name)!r} is a sparse initializer, which this syntax cannot hold."
            )
            body.value_info.append(
                helper.make_sparse_tensor_value_info(
                    text(sparse.values.name), sparse.values.data_type, list(sparse.dims)
                )
            )
    words = printed(proto)
    if re.search(r"= \.\.\.[,>\s]", words):
        notes.append(
            "# onnx prints complex and packed values as ..., which it cannot parse. Save as .textproto."
        )
    return "\n".join([*notes, words])


def _leave_out(tensor: TensorProto) -> None:
    if is_external(tensor):
        return
    forget_payload(tensor)
    for field, _ in tensor.ListFields():
        if field.name.endswith("_data"):
            tensor.ClearField(field.name)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="left out")


def protobuf_text(message: Any) -> str:
    """The start of a message's fields. Data that stays on disk is said to."""

    def tensor(part: Any, _indent: int, _as_one_line: bool) -> str | None:
        if not (isinstance(part, TensorProto) and is_lifted(part)):
            return None
        return f"name: {text(part.name)!r}  data_type: {part.data_type}  dims: {list(part.dims)}  # data not shown"

    out = _Bounded()
    try:
        text_format.PrintMessage(
            message, out, as_utf8=True, use_short_repeated_primitives=True, message_formatter=tensor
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
