"""Find nodes and values by name, operator, idiom, pattern or regular expression.

The rules are data: a list of passes, each a kind of match over prepared entries. The first pass that finds
anything gives the hits. An exported page gets the same list, and frontend/search_passes.js walks it.
An idiom's name or a pattern of operators, as `ox.match` takes them, is tried before the passes.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.idioms.recognition import IDIOM_NAMES
from onnx_explorer.patterns.matching import matches

Hit: TypeAlias = Node | Value | matches.Match

FIELD_END = "\0"  # It separates the fields of an entry, and no query may hold it.
PATTERN_SIGNS = "\\.*+?[]()|^${}"  # A query with none of these is not tried as a pattern.
NOT_A_PATTERN = "No name holds this text, and it is not a regular expression"
# How a pattern of operators looks, even half typed; `.+` means a regex. Python and JavaScript read this alike.
OPERATOR_PATTERN = r"^(?!.*\.\+)([a-z]+\.)*[A-Z][A-Za-z0-9_]* *\([A-Za-z0-9_ .,()+-]*$"
_PATTERN_SECONDS = 3.0


class Match(StrEnum):
    """How a query is held against the text of an entry. All ignore case."""

    WHOLE = "whole"  # The text is the query.
    PART = "part"  # The text holds the query.
    PATTERN = "pattern"  # The query is a regular expression that is found in one of the text's fields.


class Found(NamedTuple):
    """Hits that are not yet in a list: there may be 100,000, of which one page is wanted."""

    hits: Iterable[Hit] = ()
    total: int = 0


class Entries:
    """Texts in lower case, each with what it finds."""

    def __init__(self, texts: list[str], hits: Sequence[Hit]) -> None:
        self.texts = texts
        self.hits = hits

    def matching(self, kind: Match, query: str) -> Found:
        match kind:
            case Match.WHOLE:
                hits = self._hits_by_text.get(query.lower(), [])
                return Found(hits, len(hits))
            case Match.PART:
                words = query.lower()
                return self._chosen([words in text for text in self.texts])
            case Match.PATTERN:
                return self._chosen(self._matching_pattern(query))

    def _chosen(self, is_hit: list[bool]) -> Found:
        positions = np.flatnonzero(np.frombuffer(bytes(is_hit), bool))
        return Found((self.hits[int(position)] for position in positions), len(positions))

    @cached_property
    def _hits_by_text(self) -> dict[str, list[Hit]]:
        by_text = defaultdict(list)
        for text, hit in zip(self.texts, self.hits, strict=True):
            by_text[text].append(hit)
        return by_text

    def _matching_pattern(self, query: str) -> list[bool]:
        import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

        deadline = time.monotonic() + _PATTERN_SECONDS

        def is_found_in(text: str) -> bool:
            for field in text.split(FIELD_END):
                if field and pattern.search(field, timeout=max(0, deadline - time.monotonic())):
                    return True
            return False

        try:
            pattern = regex.compile(query, regex.IGNORECASE)
            return [is_found_in(text) for text in self.texts]
        except (regex.error, RecursionError) as error:
            raise Error(f"{NOT_A_PATTERN}: {error}.") from None
        except TimeoutError:
            raise Error("This regular expression takes too long. Make it simpler.") from None


class Pass(NamedTuple):
    """One attempt to find something. `leaders` says which of its hits goes first, for a query typed exactly so."""

    match: Match
    entries: Entries
    leaders: Mapping[str, Hit] = {}

    def applies_to(self, query: str) -> bool:
        return self.match is not Match.PATTERN or any(sign in query for sign in PATTERN_SIGNS)

    def find(self, query: str) -> Found:
        found = self.entries.matching(self.match, query)
        leader = self.leaders.get(query)
        if leader is None:
            return found
        others = (hit for hit in found.hits if hit is not leader)
        return Found(chain([leader], others), found.total)


class Hits(NamedTuple):
    page: list[Hit]
    total: int
    as_pattern: bool = False


def passes_for(model: Model) -> list[Pass]:
    """A query is an operator if one is called that, else plain text if any name holds it, else a pattern."""
    nodes = list(model.walk())
    values = model.values_by_id.values()
    inputs = [value for value in values if value.origin == "input"]
    weights = [value for value in values if value.origin == "initializer"]
    # A node's outputs are usually named after it, so they are searched only when nothing else matches.
    other_values = [value for value in values if value.origin in ("node", "undefined")]

    operators = Entries([node.op_type.lower() for node in nodes], nodes)
    node_texts = [f"{node.id}{FIELD_END}{node.op_type}".lower() for node in nodes]
    main_names = Entries([*_ids(inputs), *node_texts, *_ids(weights)], [*inputs, *nodes, *weights])
    other_names = Entries(_ids(other_values), other_values)
    return [
        Pass(Match.WHOLE, operators),
        Pass(Match.PART, main_names, leaders=model.nodes_by_id),
        Pass(Match.PART, other_names),
        Pass(Match.PATTERN, main_names),
        Pass(Match.PATTERN, other_names),
    ]


def _ids(values: list[Value]) -> list[str]:
    return [value.id.lower() for value in values]


class Search:
    """A model, made ready to be searched."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.passes = passes_for(model)
        self._last_matches: matches.Matches | None = None  # for its further pages

    def warm_up(self) -> None:
        """Build the look-ups that the first query would otherwise wait for."""
        for match, entries, _ in self.passes:
            if match is Match.WHOLE:
                entries.matching(match, "")

    def find(self, query: str, start: int, count: int) -> Hits:
        """`count` hits from position `start` on."""
        query = query.strip()
        if not query or FIELD_END in query:
            return Hits([], 0)
        found, as_pattern = self._found(query)
        return Hits(list(islice(found.hits, start, start + count)), found.total, as_pattern)

    def _found(self, query: str) -> tuple[Found, bool]:
        """Also whether the query was read as a regular expression."""
        if query in IDIOM_NAMES and (found := self._matching(query)).total:
            return found, False
        for each in self.passes:
            if each.match is not Match.PATTERN and (found := each.find(query)).total:
                return found, False
        for idiom in IDIOM_NAMES:
            if idiom.lower() == query.lower():
                return self._matching(idiom), False
        if re.match(OPERATOR_PATTERN, query):
            return self._matching(query), False
        as_pattern = False
        for each in self.passes:
            if each.match is Match.PATTERN and each.applies_to(query):
                as_pattern = True
                if (found := each.find(query)).total:
                    return found, True
        return Found(), as_pattern

    def _matching(self, pattern: str) -> Found:
        if self._last_matches is None or self._last_matches.pattern != pattern:
            self._last_matches = matches.match(self.model, pattern)
        return Found(self._last_matches, len(self._last_matches))
