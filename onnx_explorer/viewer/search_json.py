"""A search for the browser: one page of hits from a kernel, or the whole of its rules for an exported page."""

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.idioms.recognition import IDIOM_NAMES
from onnx_explorer.patterns.matching.matches import Match, match
from onnx_explorer.render.json_data import JsonObject
from onnx_explorer.scene.metrics import printable
from onnx_explorer.scene.outline import Item, Outline
from onnx_explorer.scene.search import (
    FIELD_END,
    NOT_A_PATTERN,
    OPERATOR_PATTERN,
    PATTERN_SIGNS,
    PLAIN_SIGNS,
    Entries,
    Hit,
    Pass,
    Search,
)
from onnx_explorer.scene.search_texts import NamedBox
from onnx_explorer.wording import shorten

_HITS_PER_PAGE = 50
_MOST_SKIPPED = 500  # on the way to the first hit inside the focus
_LONGEST_TEXT = 2000


def hits_json(search: Search, query: str, start: int, focus: Item) -> JsonObject:
    """`nearest` is the position of the first hit that can be shown without stepping out of the focus."""
    is_stepped_in = focus is not search.outline.root
    hits = search.find(query, start, _MOST_SKIPPED if is_stepped_in and not start else _HITS_PER_PAGE)
    rows = [
        _row(search, hit) | {"matched": search.matched(query, hits.match, hit)}
        for hit in hits.page[:_HITS_PER_PAGE]
    ]
    nearest = 0
    if is_stepped_in and not start:
        inside = (at for at, hit in enumerate(hits.page) if _is_inside(search.outline, hit, focus))
        nearest = next(inside, 0)
    return {"hits": rows, "total": hits.total, "asPattern": hits.as_pattern, "nearest": nearest}


def _is_inside(outline: Outline, hit: Hit, focus: Item) -> bool:
    if isinstance(hit, NamedBox):
        box = outline.named(hit.id)
    else:
        box = outline.box_of(hit.nodes[-1] if isinstance(hit, Match) else hit, focus)
    return box is not None and focus in box.ancestors()


def _row(search: Search, hit: Hit) -> JsonObject:
    """`target` has the arguments of the command that selects it. A match is selected by its last node."""
    if isinstance(hit, Match):
        row = _row(search, hit.nodes[-1]) | {"kind": shorten(hit.name, 40)}
        if len(hit.nodes) > 1:
            row["nodes"] = [node.id for node in hit.nodes]
        return row
    texts = search.texts.of(hit)
    field = {Node: "node", Value: "value", NamedBox: "group"}[type(hit)]
    return {
        "target": {field: hit.id},
        "kind": _shown(texts.title or field),
        "name": _shown(texts.id),
        "others": [_shown(text) for text in texts.others],
    }


def _shown(text: str) -> str:
    return printable(text[:_LONGEST_TEXT])


def rules_json(search: Search) -> JsonObject:
    """`Rules` in frontend/search_passes.js. What passes share is sent once, and referred to by its position."""
    tables = list(dict.fromkeys(each.entries for each in search.passes))
    hits = dict.fromkeys(hit for entries in tables for hit in entries.hits)
    row_of = {hit: position for position, hit in enumerate(hits)}

    def table_json(entries: Entries) -> JsonObject:
        return {"texts": entries.texts, "rows": [row_of[hit] for hit in entries.hits]}

    def pass_json(each: Pass) -> JsonObject:
        leaders = [(query, row_of[hit]) for query, hit in each.leaders.items()]
        return {"match": each.match.value, "table": tables.index(each.entries), "leaders": leaders}

    boxes = [search.outline.named(hit.id) for hit in hits if isinstance(hit, NamedBox)]
    return {
        "groups": [(box.group_id or box.name, box.key) for box in boxes if box],
        "twins": [[box.key for box in twins] for twins in search.outline.twins()],
        "rows": [_row(search, hit) for hit in hits],
        "tables": [table_json(entries) for entries in tables],
        "passes": [pass_json(each) for each in search.passes],
        "idioms": [
            (name, [_row(search, each) for each in match(search.model, name)]) for name in IDIOM_NAMES
        ],
        "operatorPattern": OPERATOR_PATTERN,
        "perPage": _HITS_PER_PAGE,
        "mostSkipped": _MOST_SKIPPED,
        "plainSigns": list(PLAIN_SIGNS.items()),
        "fieldEnd": FIELD_END,
        "patternSigns": PATTERN_SIGNS,
        "notAPattern": NOT_A_PATTERN,
    }
