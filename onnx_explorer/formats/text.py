"""Models as text: ONNX's own syntax, protobuf's text format and JSON."""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

import onnx
from google.protobuf import json_format, text_format, unknown_fields
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.formats.diagnose import lookalike
from onnx_explorer.formats.syntax_errors import syntax_error
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.model import Model
from onnx_explorer.model.printing import printed, printer_rounds
from onnx_explorer.model.protos import all_bodies, all_tensors, domain_of
from onnx_explorer.model.schemas import newest_version
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.decode import decode
from onnx_explorer.tensors.storage import Span, Store
from onnx_explorer.wording import byte_size, listing, shorten

Form: TypeAlias = Literal["onnxtxt", "textproto", "json"]

FORMS: dict[str, Form] = {
    ".onnxtxt": "onnxtxt",
    ".onnxtext": "onnxtxt",
    ".json": "json",
    ".onnxjson": "json",
    ".textproto": "textproto",
    ".txtpb": "textproto",
    ".prototxt": "textproto",
    ".pbtxt": "textproto",
}
MOST_TEXT_BYTES = 512_000_000
_MOST_DEPTH = 100
_REMARKS = (".doc_string", ".metadata_props", ".denotation")  # fields that nothing computes with


def read_text(name: str, store: Store, form: Form) -> ModelProto:
    if store.size > MOST_TEXT_BYTES:
        raise Error(
            f"{name} is {byte_size(store.size)}, and text is read up to {byte_size(MOST_TEXT_BYTES)}. Use an .onnx file."
        )
    words = _decoded(Span.whole(store).read())
    if words is None:
        raise Error(f"{name} is not UTF-8 text. Save it as UTF-8, or name it .onnx if it is a binary model.")
    try:
        return parse_text(words, form, name)
    except Error as error:
        raise lookalike(name, store) or error from None


def _decoded(data: bytes) -> str | None:
    """None if it is not text."""
    if b"\0" in data:
        return None
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def parse_text(words: str, form: Form, name: str) -> ModelProto:
    words = re.sub(r"\r\n?", "\n", words.removeprefix("\ufeff"))
    if not words.strip():
        raise Error(f"{name} is empty. Write a model in it.")
    try:
        if form == "onnxtxt":
            return _with_defaults(_parse_onnx_syntax(words, name))
        if form == "json":
            return json_format.Parse(words, ModelProto(), max_recursion_depth=_MOST_DEPTH)
        return text_format.Parse(words, ModelProto())
    except (json_format.ParseError, text_format.ParseError, ValueError, TypeError) as error:
        reason = shorten(str(error).splitlines()[0].rstrip("."), 300)
        raise Error(
            f"{name} is not a model in {form} form: {reason}. Correct it, or check that it is the right file."
        ) from None
    except (CrashError, DecodeError, RecursionError):
        raise Error(
            f"{name} nests graphs or types past protobuf's limit of about 30 levels. Flatten it."
        ) from None


def _parse_onnx_syntax(words: str, name: str) -> ModelProto:
    """In the worker, since the parser recurses in C++."""
    return ModelProto.FromString(worker.call(_parse_to_bytes, words, name))


def _parse_to_bytes(words: str, name: str) -> bytes:
    words = words.encode(errors="replace").decode()  # C++ cannot take a lone surrogate.
    try:
        succeeded, message, data = onnx.onnx_cpp2py_export.parser.parse_model(words)
    except IndexError:  # It is C++'s out_of_range.
        raise Error(
            f"{name} has a number that is too large or too small for onnx's parser. Use one that its type holds."
        ) from None
    if not succeeded:
        raise syntax_error(message.decode(errors="replace"), words, name)
    return bytes(data)


def _with_defaults(proto: ModelProto) -> ModelProto:
    """Text with no header gets versions that the installed ONNX Runtime runs."""
    if not proto.opset_import:
        domains = {"", *(domain_of(node.domain) for body in all_bodies(proto) for node in body.node)}
        for domain in sorted(domains):
            proto.opset_import.add(domain=domain, version=newest_version(domain))
    for function in proto.functions:
        if not function.opset_import:
            function.opset_import.extend(proto.opset_import)
    if not proto.HasField("ir_version"):
        proto.ir_version = ort_info.ir_version_for(proto)
    return proto


def as_text(model: Model, form: Form, name: str) -> str:
    """A model's text file. Raises where the form cannot hold all that it computes with; warns of lost remarks."""
    proto = model.to_proto()
    try:
        words = _written(proto, form)
        lost = _lost_fields(proto, words, form, name)
    except (Error, ValueError, TypeError):
        lost = ["some of its names, attributes or tensors"]
    needed = [each for each in lost if not each.endswith(_REMARKS)]
    if needed:
        others = ".onnx or .textproto" if form == "onnxtxt" else ".onnx"
        advice = f"Save as {others}; to_text() gives a view to read."
        if form == "onnxtxt" and printer_rounds():
            advice += f" onnx {onnx.__version__} rounds floats in this syntax, and a newer onnx does not."
        raise Error(f"{name} cannot hold {listing(needed)}, so nothing was written. {advice}")
    if lost:
        message = f"{name} is written without {listing(lost)}, which its syntax cannot hold."
        warnings.warn(message, stacklevel=4)  # at the call of ox.save
    return words


def _written(proto: ModelProto, form: Form) -> str:
    if form == "onnxtxt":
        return printed(proto) + "\n"
    if form == "json":
        return json_format.MessageToJson(proto, preserving_proto_field_name=True)
    return text_format.MessageToString(proto, as_utf8=True)


def _lost_fields(proto: ModelProto, words: str, form: Form, name: str) -> list[str]:
    """The paths of the fields that differ when the text is read back. It may change `proto`."""
    if form == "onnxtxt":
        read_back = _parse_onnx_syntax(words, name)
        # This syntax keeps a tensor's values, not the field that they were in.
        _encode_tensors_alike(proto)
        _encode_tensors_alike(read_back)
    else:
        read_back = parse_text(words, form, name)
    return list(dict.fromkeys(_differences(proto, read_back, "model")))


def _encode_tensors_alike(proto: ModelProto) -> None:
    for tensor in all_tensors(proto):
        plain = encode(decode(tensor))
        for field, _ in tensor.ListFields():
            if field.name.endswith("_data") or field.name == "data_location":
                tensor.ClearField(field.name)
        plain.ClearField("dims")
        tensor.MergeFrom(plain)


def _differences(a: Message, b: Message, path: str) -> Iterator[str]:
    """The fields that differ. One that is set to its default counts as unset."""
    if a.SerializeToString() == b.SerializeToString():
        return
    if unknown_fields.UnknownFieldSet(a):
        yield "fields that the installed onnx does not know"
    set_fields = [field.name for field, _ in (*a.ListFields(), *b.ListFields())]
    for name in dict.fromkeys(set_fields):
        place = f"{path}.{name}"
        if place.endswith((".t.name", ".tensors.name")):
            continue  # The name of an attribute's tensor means nothing.
        left, right = _items_in(a, name), _items_in(b, name)
        if len(left) != len(right):
            yield place
        for x, y in zip(left, right, strict=False):
            if isinstance(x, Message) and isinstance(y, Message):
                yield from _differences(x, y, place)
            elif repr(x) != repr(y):  # As text, NaN equals itself.
                yield place


def _items_in(message: Message, field: str) -> Sequence[object]:
    held: Sequence[object] = getattr(message, field)
    if isinstance(held, Message | str | bytes | int | float):
        return [held]
    return held
