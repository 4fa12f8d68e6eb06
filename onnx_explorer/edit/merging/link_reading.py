"""Read `merge`'s `links`, in the forms in which people write them."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from onnx_explorer.arguments import one_or_several
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model, id_of
from onnx_explorer.wording import listing, suggestion, text

# As a user gives them: a value of the first model to one or several inputs of the second, or pairs of them.
GivenLinks: TypeAlias = (
    Mapping[Any, str | Value | Iterable[str | Value]] | Iterable[tuple[str | Value, str | Value]]
)

# From the name of an input of the second model to that of the first model's value which feeds it.
Links: TypeAlias = dict[str, str]


def read_links(first: Model, second: Model, given: GivenLinks) -> Links:
    inputs = {text(info.name) for info in second.skeleton.graph.input}
    links: Links = {}
    for source, target in _pairs(given):
        is_known = source in first.values_by_id and target in inputs
        if not is_known and target in first.graph.values_by_name and source in inputs:
            raise Error(
                f"The link from {source!r} to {target!r} is the wrong way round. "
                f"Write the first model's output first: {{{target!r}: {source!r}}}."
            )
        name = _source(first, source).name
        if target not in inputs:
            raise _not_found("second", "input", target, second.inputs)
        if links.setdefault(target, name) != name:
            raise Error(f"Input {target!r} is linked to both {links[target]!r} and {name!r}. Keep one.")
    return links


def _pairs(given: object) -> list[tuple[str, str]]:
    entries = one_or_several(given.items() if isinstance(given, Mapping) else given)
    pairs = []
    for entry in entries:
        if not isinstance(entry, tuple | list) or len(entry) != 2 or not one_or_several(entry[1]):
            raise Error(
                'links maps outputs of the first model to inputs of the second, such as {"features": "x"}.'
            )
        pairs += [(id_of(entry[0]), id_of(target)) for target in one_or_several(entry[1])]
    return pairs


def _source(first: Model, wanted: str) -> Value:
    value = first.values_by_id.get(wanted)
    if value is None:
        raise _not_found("first", "output", wanted, first.outputs)
    if not value.graph.is_main:
        raise Error(
            f"{wanted!r} is inside a body or function, where the second model cannot see it. "
            "Link a value of the main graph."
        )
    return value


def _not_found(role: str, kind: str, wanted: str, ends: Iterable[Value]) -> Error:
    names = [value.name for value in ends]
    return NotFoundError(
        f"The {role} model has no {kind} {wanted!r}.{suggestion(wanted, names)} "
        f"Its {kind}s: {listing(map(repr, names)) or 'none'}."
    )
