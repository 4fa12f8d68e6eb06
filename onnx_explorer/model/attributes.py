"""Attributes as Python values, and the typed getter."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto

from onnx_explorer.tensors.decode import decode_string
from onnx_explorer.wording import text

# The field that holds each kind. A kind whose name ends in S is a list.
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
    return next((_KINDS[f.name] for f, _ in attribute.ListFields() if f.name in _KINDS), "UNDEFINED")


def items_of(attribute: AttributeProto) -> Any:
    """The attribute's raw contents as a sequence, with one item unless its kind is a list."""
    kind = kind_of(attribute)
    if kind not in FIELDS:
        return []
    held = getattr(attribute, FIELDS[kind])
    return held if kind.endswith("S") else [held]


def python_value(attribute: AttributeProto, convert: Callable[[Any, int], Any]) -> Any:
    """`convert` gets each tensor, graph or type, with its position."""
    if attribute.ref_attr_name:
        return AttributeReference(text(attribute.ref_attr_name))
    kind = kind_of(attribute)
    items = list(items_of(attribute))
    if kind.startswith("STRING"):
        items = [decode_string(item) for item in items]
    elif not kind.startswith(("INT", "FLOAT")):
        items = [convert(item, position) for position, item in enumerate(items)]
    return items if kind.endswith("S") else next(iter(items), None)


def resolved(
    node: NodeProto, call: Mapping[str, AttributeProto | None], with_bodies: bool = True
) -> Iterator[AttributeProto]:
    """A node's attributes, with each reference replaced by what the function's call gives for it."""
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            if with_bodies or not attribute.HasField("g"):
                yield attribute
        elif given := call.get(text(attribute.ref_attr_name)):
            renamed = AttributeProto()
            renamed.CopyFrom(given)
            renamed.name = text(attribute.name)
            yield renamed


def _saturated(numbers: list[int]) -> list[np.int32]:
    limits = np.iinfo(np.int32)
    return list(np.array(numbers, np.int64).clip(limits.min, limits.max).astype(np.int32))


def _only_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode()


def _as_bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


# For each type that can be asked for: its name, the kinds that can give it, and the conversion.
GETTERS: dict[object, tuple[str, tuple[str, ...], Callable[[Any], Any]]] = {
    int: ("int", ("INT",), int),
    float: ("float", ("FLOAT",), float),
    str: ("str", ("STRING",), _only_text),
    bytes: ("bytes", ("STRING",), _as_bytes),
    list[int]: ("list[int]", ("INTS",), list),
    list[np.int32]: ("list[numpy.int32]", ("INTS",), _saturated),
    list[float]: ("list[float]", ("FLOATS",), list),
    list[str]: ("list[str]", ("STRINGS",), lambda values: [_only_text(each) for each in values]),
    list[bytes]: ("list[bytes]", ("STRINGS",), lambda values: [_as_bytes(each) for each in values]),
    np.ndarray: ("numpy.ndarray", ("TENSOR", "SPARSE_TENSOR"), np.asarray),
}


class Attributes(Mapping[str, Any]):
    """Name to value. A value is decoded when it is asked for, so a tensor stays on disk until then."""

    def __init__(self, protos: Mapping[str, AttributeProto], decode: Callable[[AttributeProto], Any]) -> None:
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
            return f"<{kind.lower()}>" if "TENSOR" in kind else repr(self[name])

        return "{" + ", ".join(f"{name!r}: {brief(name)}" for name in self) + "}"
