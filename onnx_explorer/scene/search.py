"""Find nodes, values and groups by name, title, operator, idiom, pattern or regular expression.

The rules are data: a list of passes, each a kind of match over prepared entries. The first pass that finds
anything gives the hits. An exported page gets the same list, and frontend/search_passes.js walks it.
An idiom's name or a pattern of operators, as `ox.match` takes them, is tried before the passes.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.patterns.idioms.recognition import IDIOM_NAMES
from onnx_explorer.patterns.matching import matches
from onnx_explorer.scene.outline import Outline
from onnx_explorer.scene.search_texts import NamedBox, SearchTexts
from onnx_explorer.steps import Steps

Hit: TypeAlias = Node | Value | NamedBox | matches.Match

FIELD_END = "\0"  # It separates the fields of an entry, and no query may hold it.
PATTERN_SIGNS = "\\.*+?[]()|^${}"  # A query with none of these is not tried as a pattern.
NOT_A_PATTERN = "No name holds this text, and it is not a regular expression"
# How a pattern of operators looks, even half typed; `.+` means a regex. Python and JavaScript read this alike.
OPERATOR_PATTERN = r"^(?!.*\.\+)([a-z]+\.)*[A-Z][A-Za-z0-9_]* *\([A-Za-z0-9_ .,()+-]*$"
PLAIN_SIGNS = {"×": "x", "–": "-", "−": "-"}  # Titles have signs that keyboards lack.
_PATTERN_SECONDS = 3.0


def plain(text: str) -> str:
    for sign, typed in PLAIN_SIGNS.items():
        text = text.replace(sign, typed)
    return text


class Match(StrEnum):
    """How a query is held against the text of an entry. All ignore case."""

    WHOLE = "whole"  # The text is the query.
    PART = "part"  # The text holds the query.
    WORDS = "words"  # The text holds each word of the query, in any order.
    PATTERN = "pattern"  # The query is a regular expression that is found in one of the text's fields.


class Found(NamedTuple):
    """Hits that are not yet in a list: there may be 100,000, of which one page is wanted."""

    hits: Iterable[Hit] = ()
    total: int = 0
    match: Match | None = None  # None for an idiom, or a pattern of operators


class Entries:
    """Plain texts in lower case, each with what it finds. A text's first field is the title of its box."""

    def __init__(self, texts: list[str], hits: Sequence[Hit]) -> None:
        self.texts = texts
        self.hits = hits
        self._titles = [text.partition(FIELD_END)[0] for text in texts]

    def matching(self, kind: Match, query: str) -> Found:
        match kind:
            case Match.WHOLE:
                hits = self._hits_by_text.get(query.lower(), [])
                return Found(hits, len(hits), kind)
            case Match.PART | Match.WORDS:
                positions = self._holding(_words(kind, query))
            case Match.PATTERN:
                positions = self._matching_pattern(query)
        return Found((self.hits[position] for position in positions), len(positions), kind)

    def _holding(self, words: list[str]) -> list[int]:
        """The more of the words a title holds, the earlier it comes."""
        texts, titles = self.texts, self._titles
        first, *others = words
        positions = [position for position, text in enumerate(texts) if first in text]
        for word in others:
            positions = [position for position in positions if word in texts[position]]
        in_title = Counter(position for word in words for position in positions if word in titles[position])
        leading = sorted(sorted(in_title), key=in_title.__getitem__, reverse=True)
        return leading + [position for position in positions if position not in in_title]

    @cached_property
    def _hits_by_text(self) -> dict[str, list[Hit]]:
        by_text = defaultdict(list)
        for text, hit in zip(self.texts, self.hits, strict=True):
            by_text[text].append(hit)
        return by_text

    def _matching_pattern(self, query: str) -> list[int]:
        return [
            position for position, part in enumerate(_parts_matched(query, self.texts)) if part is not None
        ]


def _words(kind: Match, query: str) -> list[str]:
    if kind is Match.WORDS:
        return list(dict.fromkeys(query.lower().split()))
    return [query.lower()]


def _parts_matched(query: str, texts: list[str]) -> list[str | None]:
    """What a regular expression finds first in each text."""
    import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

    deadline = time.monotonic() + _PATTERN_SECONDS

    def part_of(text: str) -> str | None:
        for field in filter(None, text.split(FIELD_END)):
            found = pattern.search(field, timeout=max(0, deadline - time.monotonic()))
            if found:
                return str(found[0])
        return None

    try:
        pattern = regex.compile(query, regex.IGNORECASE)
        return [part_of(text) for text in texts]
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
        if self.match is Match.WORDS:
            return len(query.split()) > 1
        return self.match is not Match.PATTERN or any(sign in query for sign in PATTERN_SIGNS)

    def find(self, query: str) -> Found:
        found = self.entries.matching(self.match, plain(query))
        leader = self.leaders.get(query)
        if leader is None:
            return found
        others = (hit for hit in found.hits if hit != leader)
        return found._replace(hits=chain([leader], others))


class Hits(NamedTuple):
    page: list[Hit]
    total: int
    match: Match | None = None

    @property
    def as_pattern(self) -> bool:
        return self.match is Match.PATTERN


class Search:
    """A picture's model, made ready to be searched."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.model = outline.model
        self.texts = SearchTexts(outline)
        self._last_matches: matches.Matches | None = None  # for its further pages

    @cached_property
    def passes(self) -> list[Pass]:
        """A query is an operator if one is called that, else text that something holds, else words, else a pattern."""
        model = self.model
        nodes = list(model.walk())
        values = model.values_by_id.values()
        outputs = dict.fromkeys(value for value in model.outputs if value.origin == "node")
        ends = [*(value for value in values if value.origin == "input"), *outputs]
        weights = [value for value in values if value.origin == "initializer"]
        # A node's outputs are usually named after it, so they are searched only when nothing else matches.
        inner = [value for value in values if value.origin in ("node", "undefined") and value not in outputs]
        with collector_paused():
            boxes = self.texts.boxes()
            operators = Entries([node.op_type.lower() for node in nodes], nodes)
            main_names = self._entries([*boxes, *ends, *nodes, *weights])
            other_names = self._entries(inner)
        by_id: dict[str, Hit] = {box.id: box for box in boxes}
        by_id.update((value.id, value) for value in (*ends, *weights))
        by_id.update(model.nodes_by_id)
        return [
            Pass(Match.WHOLE, operators),
            Pass(Match.PART, main_names, leaders=by_id),
            Pass(Match.PART, other_names),
            Pass(Match.WORDS, main_names),
            Pass(Match.WORDS, other_names),
            Pass(Match.PATTERN, main_names),
            Pass(Match.PATTERN, other_names),
        ]

    def _entries(self, things: Sequence[Node | Value | NamedBox]) -> Entries:
        return Entries([self._text_of(thing) for thing in things], things)

    def _text_of(self, thing: Node | Value | NamedBox) -> str:
        texts = self.texts.of(thing)
        return plain(FIELD_END.join((texts.title, texts.id, *texts.others))).lower()

    def warming_up(self) -> Steps[None]:
        """Build the look-ups that the first query would otherwise wait for."""
        yield from self.texts.preparing()
        for match, entries, _ in self.passes:
            if match is Match.WHOLE:
                entries.matching(match, "")

    def find(self, query: str, start: int, count: int) -> Hits:
        """`count` hits from position `start` on."""
        query = query.strip()
        if not query or FIELD_END in query:
            return Hits([], 0)
        found = self._found(query)
        return Hits(list(islice(found.hits, start, start + count)), found.total, found.match)

    def matched(self, query: str, kind: Match | None, hit: Hit) -> list[str]:
        """The parts of a hit's texts that the query found, plain and in lower case."""
        if kind is None or isinstance(hit, matches.Match):
            return []
        query = plain(query.strip())
        if kind is Match.PATTERN:
            return [part for part in _parts_matched(query, [self._text_of(hit)]) if part]
        return _words(kind, query)

    def _found(self, query: str) -> Found:
        if query in IDIOM_NAMES and (found := self._matching(query)).total:
            return found
        tried = [each for each in self.passes if each.applies_to(query)]
        for each in tried:
            if each.match is not Match.PATTERN and (found := each.find(query)).total:
                return found
        for idiom in IDIOM_NAMES:
            if idiom.lower() == query.lower():
                return self._matching(idiom)
        if re.match(OPERATOR_PATTERN, query):
            return self._matching(query)
        found = Found()
        for each in tried:
            if each.match is Match.PATTERN and (found := each.find(query)).total:
                break
        return found

    def _matching(self, pattern: str) -> Found:
        if self._last_matches is None or self._last_matches.pattern != pattern:
            self._last_matches = matches.match(self.model, pattern)
        return Found(self._last_matches, len(self._last_matches))
