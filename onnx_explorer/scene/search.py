"""Find nodes and values by name, operator or regular expression."""

import itertools
import time
from typing import NamedTuple

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model

_PATTERN_SECONDS = 3.0
_PATTERN_SIGNS = frozenset("\\.*+?[]()|^${}")
_END = "\0"
_MOST_BESIDE = 10**7


class Hits(NamedTuple):
    page: list[Node | Value]
    total: int
    as_pattern: bool = False


class Search:
    """A query is an operator if one is called that, else plain text if any name holds it, else a pattern."""

    def __init__(self, model: Model) -> None:
        nodes = list(model.walk())
        self._by_operator: dict[str, list[Node]] = {}
        for node in nodes:
            self._by_operator.setdefault(node.op_type.lower(), []).append(node)
        self._by_id = model.nodes_by_id
        values = model.values_by_id.values()
        # A node's outputs are usually named after it, so they are searched only when nothing else matches.
        self._tiers = (
            _Names(
                [
                    *(v for v in values if v.origin == "input"),
                    *nodes,
                    *(v for v in values if v.origin == "initializer"),
                ]
            ),
            _Names([value for value in values if value.origin in ("node", "undefined")]),
        )

    def find(self, query: str, start: int, count: int) -> Hits:
        query = query.strip()
        if not query or _END in query:
            return Hits([], 0)
        if nodes := self._by_operator.get(query.lower()):
            return Hits([*nodes[start : start + count]], len(nodes))
        if part := self._by_id.get(query):
            others = [
                each
                for each in self._tiers[0].containing(query.lower(), 0, _MOST_BESIDE).page
                if each is not part
            ]
            return Hits([part, *others][start : start + count], len(others) + 1)
        for names in self._tiers:
            if (hits := names.containing(query.lower(), start, count)).total:
                return hits
        if _PATTERN_SIGNS.isdisjoint(query):
            return Hits([], 0)
        found = self._tiers[0].matching(query) or self._tiers[1].matching(query)
        return Hits(found[start : start + count], len(found), as_pattern=True)


class _Names:
    def __init__(self, parts: list[Node | Value]) -> None:
        self._parts = parts
        self._lines = [f"{part.id}{_END}{getattr(part, 'op_type', '')}".lower() for part in parts]

    def containing(self, words: str, start: int, count: int) -> Hits:
        mask = np.frombuffer(bytes([words in line for line in self._lines]), bool)
        found = np.flatnonzero(mask)
        return Hits([self._parts[index] for index in found[start : start + count]], len(found))

    def matching(self, query: str) -> list[Node | Value]:
        import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

        deadline = time.monotonic() + _PATTERN_SECONDS
        try:
            search = regex.compile(query, regex.IGNORECASE).search
            mask = [
                any(
                    search(field, timeout=max(0, deadline - time.monotonic()))
                    for field in line.split(_END)
                    if field
                )
                for line in self._lines
            ]
        except (regex.error, RecursionError) as error:
            raise Error(f"No name holds this text, and it is not a regular expression: {error}.") from None
        except TimeoutError:
            raise Error("This regular expression takes too long. Make it simpler.") from None
        return list(itertools.compress(self._parts, mask))
