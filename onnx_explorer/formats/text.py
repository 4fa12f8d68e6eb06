"""Models as text: ONNX's own syntax, protobuf's text format and JSON."""

import re
import warnings
from collections.abc import Iterator
from typing import Literal, TypeAlias

import onnx
from google.protobuf import json_format, text_format, unknown_fields
from google.protobuf.message import DecodeError, Message
from onnx import ModelProto

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.formats.diagnose import lookalike
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.model import Model
from onnx_explorer.model.printing import printed
from onnx_explorer.model.protos import all_bodies, all_tensors, domain_of
from onnx_explorer.model.schemas import newest_version
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.decode import decode
from onnx_explorer.tensors.storage import Span, Store
from onnx_explorer.wording import byte_size, listing, shorten

Form: TypeAlias = Literal["onnxtxt", "textproto", "json"]

FORMS: dict[str, Form] = {".onnxtxt": "onnxtxt", ".onnxtext": "onnxtxt", ".json": "json", ".onnxjson": "json"}
FORMS |= dict.fromkeys((".textproto", ".txtpb", ".prototxt", ".pbtxt"), "textproto")
MOST_TEXT_BYTES = 512_000_000
_MOST_DEPTH = 100
_REMARKS = (".doc_string", ".metadata_props", ".denotation")
_POSITION = re.compile(r"line: (\d+) column: (\d+)\)\]\nError context: .*\n((?s:.*))")
_NOT_ASCII = {
    "\u00a0": "a no-break space",
    "“": "a curly quote",
    "”": "a curly quote",
    "−": "a typographic minus",
}


def read_text(name: str, store: Store, form: Form) -> ModelProto:
    if store.size > MOST_TEXT_BYTES:
        raise Error(
            f"{name} is {byte_size(store.size)}, and text is read up to {byte_size(MOST_TEXT_BYTES)}. Use an .onnx file."
        )
    try:
        words = Span(store, 0, store.size).read().decode("utf-8-sig")
    except UnicodeDecodeError:
        words = "\0"
    if "\0" in words:
        raise Error(f"{name} is not UTF-8 text. Save it as UTF-8, or name it .onnx if it is a binary model.")
    try:
        return parse_text(words, form, name)
    except Error as error:
        raise lookalike(name, store) or error from None


def parse_text(words: str, form: Form, name: str) -> ModelProto:
    words = re.sub(r"\r\n?", "\n", words.removeprefix("\ufeff"))
    if not words.strip():
        raise Error(f"{name} is empty. Write a model in it.")
    try:
        if form == "onnxtxt":
            return _with_defaults(ModelProto.FromString(worker.call(_parse, words, name)))
        if form == "json":
            return json_format.Parse(words, ModelProto(), max_recursion_depth=_MOST_DEPTH)
        return text_format.Parse(words, ModelProto())
    except (json_format.ParseError, text_format.ParseError, ValueError, TypeError) as error:
        raise Error(
            f"{name} is not a model in {form} form: {shorten(str(error).splitlines()[0].rstrip('.'), 300)}. "
            "Correct it, or check that it is the right file."
        ) from None
    except (CrashError, DecodeError, RecursionError):
        raise Error(
            f"{name} nests graphs or types past protobuf's limit of about 30 levels. Flatten it."
        ) from None


def _parse(words: str, name: str) -> bytes:
    """In the worker, since the parser recurses in C++."""
    succeeded, message, data = onnx.onnx_cpp2py_export.parser.parse_model(
        words.encode(errors="replace").decode()
    )
    if succeeded:
        return bytes(data)
    match = _POSITION.search(message.decode(errors="replace"))
    if match is None:
        raise Error(f"Cannot parse {name}: {message.decode(errors='replace')}")
    if "recursion depth" in match[3]:
        raise Error(f"Line {match[1]} of {name} nests graphs or types too deeply. Flatten it.")
    number, lines = int(match[1]), words.split("\n")
    line = lines[min(number, len(lines)) - 1]
    column = len(
        line.encode(errors="replace")[: int(match[2]) - 1].decode(errors="ignore")
    )  # It counts bytes.
    start = max(0, column - 60)
    odd = next((f" The line has {what}: retype it." for sign, what in _NOT_ASCII.items() if sign in line), "")
    pointer = re.sub(r"[^\t]", " ", line[start:column]) + "^"
    raise Error(
        f"Cannot parse {name} at line {number}, column {column + 1}: {shorten(match[3].strip(), 300)}{odd}\n"
        f"    {line[start : column + 40]}\n    {pointer}"
    )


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
    """Raises where the form cannot hold all that the model computes with, and warns of lost remarks."""
    proto = model.to_proto()
    try:
        if form == "onnxtxt":
            words = printed(proto) + "\n"
            back = ModelProto.FromString(worker.call(_parse, words, name))
        else:
            words = (
                json_format.MessageToJson(proto, preserving_proto_field_name=True)
                if form == "json"
                else text_format.MessageToString(proto, as_utf8=True)
            )
            back = parse_text(words, form, name)
        if form == "onnxtxt":
            proto, back = _by_value(proto), _by_value(back)
        differences = dict.fromkeys(_differences(proto, back, "model"))
        remarks = [each for each in differences if each.endswith(_REMARKS)]
        lost = listing(each for each in differences if each not in remarks)
    except (Error, ValueError, TypeError):
        lost = "some of its names, attributes or tensors"
    if lost:
        others = ".onnx or .textproto" if form == "onnxtxt" else ".onnx"
        raise Error(
            f"{name} cannot hold {lost}, so nothing was written. Save as {others}; to_text() gives a view to read."
        )
    if remarks:
        warnings.warn(
            f"{name} is written without {listing(remarks)}, which its syntax cannot hold.", stacklevel=3
        )
    return words


def _by_value(proto: ModelProto) -> ModelProto:
    """ONNX's syntax keeps a tensor's values, not the field that they were in."""
    for tensor in all_tensors(proto):
        plain = encode(decode(tensor))
        for field, _ in tensor.ListFields():
            if field.name.endswith("_data") or field.name == "data_location":
                tensor.ClearField(field.name)
        plain.ClearField("dims")
        tensor.MergeFrom(plain)
    return proto


def _differences(a: Message, b: Message, path: str) -> Iterator[str]:
    """The fields that differ. One that is set to its default counts as unset."""
    if a.SerializeToString() == b.SerializeToString():
        return
    if unknown_fields.UnknownFieldSet(a):
        yield "fields that the installed onnx does not know"
    for name in dict.fromkeys(field.name for each in (a, b) for field, _ in each.ListFields()):
        left, right, place = getattr(a, name), getattr(b, name), f"{path}.{name}"
        if isinstance(left, Message | str | bytes | int | float):
            left, right = [left], [right]
        if place.endswith((".t.name", ".tensors.name")):
            continue  # The name of an attribute's tensor means nothing.
        if len(left) != len(right):
            yield place
        for x, y in zip(left, right, strict=False):
            yield from _differences(x, y, place) if isinstance(x, Message) else [place] * (repr(x) != repr(y))
