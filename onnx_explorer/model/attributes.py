"""Attributes as Python values, and the typed getter."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TypeProto, numpy_helper

from onnx_explorer.errors import Error
from onnx_explorer.model.protos import AnyTensorProto
from onnx_explorer.tensors.decode import decode_string
from onnx_explorer.wording import text

# The field that holds each kind.
FIELDS = {
    "FLOAT": "f",
    "INT": "i",
    "STRING": "s",
    "TENSOR": "t",
    "GRAPH": "g",
    "SPARSE_TENSOR": "sparse_tensor",
    "TYPE_PROTO": "tp",
    "FLOATS": "floats",
    "INTS": "ints",
    "STRINGS": "strings",
    "TENSORS": "tensors",
    "GRAPHS": "graphs",
    "SPARSE_TENSORS": "sparse_tensors",
    "TYPE_PROTOS": "type_protos",
}
_KINDS = {field: kind for kind, field in FIELDS.items()}
_CONSTANT_ELEMENTS = {"FLOAT": "float32", "INT": "int64", "STRING": "object"}

# Inside a function: what its call gives for each of the function's attributes.
CallAttributes: TypeAlias = Mapping[str, AttributeProto | None]


@dataclass(frozen=True)
class AttributeReference:
    """Inside a function: the value that each call gives to the function's attribute `name`."""

    name: str

    def __str__(self) -> str:
        return f"@{self.name}"


def kind_of(attribute: AttributeProto) -> str:
    """The declared kind; for files too old to declare one, the kind of the field that is set."""
    if attribute.type:
        return str(AttributeProto.AttributeType.Name(attribute.type))
    for field, _ in attribute.ListFields():
        if field.name in _KINDS:
            return _KINDS[field.name]
    return "UNDEFINED"


def is_list(kind: str) -> bool:
    """Whether a kind holds a list, as INTS does."""
    return kind.endswith("S")


def items_of(attribute: AttributeProto) -> Sequence[Any]:
    """The attribute's raw contents as a sequence, with one item unless its kind is a list."""
    kind = kind_of(attribute)
    if kind not in FIELDS:
        return []
    held = getattr(attribute, FIELDS[kind])
    return held if is_list(kind) else [held]


def python_value(
    attribute: AttributeProto, convert: Callable[[AnyTensorProto | GraphProto | TypeProto, int], object]
) -> object:
    """An attribute as numbers, strings or lists of them. `convert` gets each tensor, graph or type, with its position."""
    if attribute.ref_attr_name:
        return AttributeReference(text(attribute.ref_attr_name))
    kind = kind_of(attribute)
    items = list(items_of(attribute))
    if kind.startswith("STRING"):
        items = [decode_string(item) for item in items]
    elif not kind.startswith(("INT", "FLOAT")):
        items = [convert(item, position) for position, item in enumerate(items)]
    if is_list(kind):
        return items
    return next(iter(items), None)


def resolved(node: NodeProto, call: CallAttributes, with_bodies: bool = True) -> Iterator[AttributeProto]:
    """A node's attributes, with each reference replaced by what the function's call gives for it."""
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            if with_bodies or not attribute.HasField("g"):
                yield attribute
            continue
        given = call.get(text(attribute.ref_attr_name))
        if given is not None:
            renamed = AttributeProto()
            renamed.CopyFrom(given)
            renamed.name = text(attribute.name)
            yield renamed


def constant_tensor(node: NodeProto) -> AnyTensorProto | None:
    """What a Constant node gives, whichever attribute holds it. None if it is malformed, or a reference."""
    if len(node.attribute) != 1 or node.attribute[0].ref_attr_name:
        return None
    attribute = node.attribute[0]
    kind = kind_of(attribute)
    if kind == "TENSOR":
        return attribute.t
    if kind == "SPARSE_TENSOR":
        return attribute.sparse_tensor
    element = _CONSTANT_ELEMENTS.get(kind.removesuffix("S"))
    if element is None:
        return None
    array = np.array(list(items_of(attribute)), element)
    if not is_list(kind):
        array = array.reshape(())
    return numpy_helper.from_array(array)


def _saturated(numbers: list[int]) -> list[np.int32]:
    limits = np.iinfo(np.int32)
    return list(np.array(numbers, np.int64).clip(limits.min, limits.max).astype(np.int32))


def _only_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode()


def _as_bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


class Getter(NamedTuple):
    """Reads an attribute as one Python type, which attributes of these `kinds` can give."""

    type_name: str
    kinds: tuple[str, ...]
    convert: Callable[[Any], object]

    def read(
        self, proto: AttributeProto | None, decode: Callable[[AttributeProto], object], subject: str
    ) -> object:
        """The attribute's value. `subject` names it in an error."""
        if proto is None:
            raise Error(
                f"{subject} is not set and has no fixed default. Test `name in node.attributes` first."
            )
        if proto.ref_attr_name:
            raise Error(
                f"{subject} is a reference to the function's attribute {text(proto.ref_attr_name)!r}, "
                f"not {self.type_name}. Read that attribute from a node that calls the function."
            )
        actual = kind_of(proto)
        if actual not in self.kinds:
            raise Error(
                f"{subject} is {actual}, but {self.type_name} ({self.kinds[0]}) was asked for. {_what_to_ask_for(actual)}"
            )
        try:
            return self.convert(decode(proto))
        except UnicodeDecodeError:
            raise Error(
                f"{subject} holds bytes that are not UTF-8, so not {self.type_name}. Ask for bytes."
            ) from None


_GETTERS: dict[object, Getter] = {
    int: Getter("int", ("INT",), int),
    float: Getter("float", ("FLOAT",), float),
    str: Getter("str", ("STRING",), _only_text),
    bytes: Getter("bytes", ("STRING",), _as_bytes),
    list[int]: Getter("list[int]", ("INTS",), list),
    list[np.int32]: Getter("list[numpy.int32]", ("INTS",), _saturated),
    list[float]: Getter("list[float]", ("FLOATS",), list),
    list[str]: Getter("list[str]", ("STRINGS",), lambda values: [_only_text(each) for each in values]),
    list[bytes]: Getter("list[bytes]", ("STRINGS",), lambda values: [_as_bytes(each) for each in values]),
    np.ndarray: Getter("numpy.ndarray", ("TENSOR", "SPARSE_TENSOR"), np.asarray),
}


def _what_to_ask_for(kind: str) -> str:
    for getter in _GETTERS.values():
        if kind in getter.kinds:
            return f"Ask for {getter.type_name}."
    return "Leave the kind out."


def checked_getter(kind: object) -> Getter:
    for known, getter in _GETTERS.items():  # No look-up: what a user passes may not be hashable.
        if kind == known:
            return getter
    names = ", ".join(getter.type_name for getter in _GETTERS.values())
    raise Error(f"{kind!r} is not a kind that an attribute can have. Use one of: {names}.")


class Attributes(Mapping[str, Any]):
    """Name to value. A value is decoded when it is asked for, so a tensor stays on disk until then."""

    def __init__(
        self, protos: Mapping[str, AttributeProto], decode: Callable[[AttributeProto], object]
    ) -> None:
        self._protos = protos
        self._decode = decode

    def __getitem__(self, name: str) -> Any:
        return self._decode(self._protos[name])

    def __contains__(self, name: object) -> bool:
        return name in self._protos

    def __iter__(self) -> Iterator[str]:
        return iter(self._protos)

    def __len__(self) -> int:
        return len(self._protos)

    def __repr__(self) -> str:
        def brief(name: str) -> str:
            kind = kind_of(self._protos[name])
            if "TENSOR" in kind:
                return f"<{kind.lower()}>"
            return repr(self[name])

        return "{" + ", ".join(f"{name!r}: {brief(name)}" for name in self) + "}"
