"""`ox.op`: look up one operator, or all of them."""

from collections.abc import Iterator, Mapping
from typing import overload

import onnx
from onnx import defs

from onnx_explorer.display import Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.model import usage
from onnx_explorer.model.protos import domain_of
from onnx_explorer.model.schemas import find_schema, operator_names
from onnx_explorer.operators.definition import Operator
from onnx_explorer.wording import plural, suggestion


class Catalogue(Shown, Mapping[str, Operator]):
    """The newest version of every operator, by `domain.Name`, or by name alone in the default domain."""

    INTERFACE = ("keys", "values", "items", "get")

    def __init__(self, opset: int | None = None) -> None:
        """`opset` is that of the default domain."""
        self._operators: dict[str, Operator] = {}
        for domain, names in operator_names().items():
            version = None if domain else opset
            for name in names:
                if schema := find_schema(name, domain, version):
                    self._operators[f"{domain}.{name}".removeprefix(".")] = Operator(schema)

    def __getitem__(self, name: str) -> Operator:
        return self._operators[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._operators)

    def __len__(self) -> int:
        return len(self._operators)

    def __repr__(self) -> str:
        return f"<{plural(len(self), 'operator')}. Search them with ox.explore(ox.op()).>"


@overload
def op(name: str, opset: int | None = None, *, domain: str | None = None) -> Operator: ...
@overload
def op(name: None = None, opset: int | None = None, *, domain: str | None = None) -> Catalogue: ...
def op(
    name: str | None = None, opset: int | None = None, *, domain: str | None = None
) -> Operator | Catalogue:
    """An operator's definition at an opset (the newest if None). With no name, all operators.

    The domain is needed only where two share a name, and can also lead the name: "com.microsoft.Attention".
    """
    if opset is not None and (not isinstance(opset, int) or opset < 1):
        raise Error(f"opset={opset!r} will not do. Give a whole number from 1 up.")
    if name is None:
        return Catalogue(opset)
    if not isinstance(name, str):
        raise Error(f'An operator is named by text, such as "Conv", not by {type(name).__name__}.')
    prefix, _, name = name.strip().replace("::", ".").rpartition(".")
    domain = prefix or domain
    domain = _first_domain_with(name) if domain is None else domain_of(domain)
    return _definition(name, domain, opset)


def _first_domain_with(name: str) -> str:
    for domain, names in operator_names().items():
        if name in names:
            return domain
    known = [each for names in operator_names().values() for each in names]
    raise NotFoundError(
        f"There is no operator {name!r}.{suggestion(name, known)} "
        f"ox.explore(ox.op()) lists all that onnx {onnx.__version__} has; a newer operator needs a newer onnx."
    )


def _definition(name: str, domain: str, opset: int | None) -> Operator:
    schema = None
    if name in operator_names().get(domain, ()):
        _check_opset_exists(domain, opset)
        schema = find_schema(name, domain, opset)
    if schema is None:
        misuse = usage.unknown_operator(name, domain, opset)
        raise NotFoundError(f"{misuse.message} {misuse.hint}")
    return Operator(schema, opset)


def _check_opset_exists(domain: str, opset: int | None) -> None:
    opset_ranges = defs.C.schema_version_map()
    if opset is None or domain not in opset_ranges:
        return
    _oldest, newest = opset_ranges[domain]
    if opset > newest:
        raise Error(
            f"The installed onnx defines {domain or 'ai.onnx'} up to opset {newest}. Upgrade onnx, or use that one."
        )
