"""A search for the browser: one page of hits from a kernel, or the whole of its rules for an exported page."""

from onnx_explorer.model.graph import Node
from onnx_explorer.patterns.idioms.recognition import IDIOM_NAMES
from onnx_explorer.patterns.matching.matches import Match, match
from onnx_explorer.render.json_data import JsonObject
from onnx_explorer.render.page import name_of
from onnx_explorer.scene.search import (
    FIELD_END,
    NOT_A_PATTERN,
    OPERATOR_PATTERN,
    PATTERN_SIGNS,
    Entries,
    Hit,
    Pass,
    Search,
)
from onnx_explorer.wording import shorten

_HITS_PER_PAGE = 50


def hits_json(search: Search, query: str, start: int) -> JsonObject:
    hits = search.find(query, start, _HITS_PER_PAGE)
    return {"hits": [_row(hit) for hit in hits.page], "total": hits.total, "asPattern": hits.as_pattern}


def _row(hit: Hit) -> JsonObject:
    """`target` has the arguments of the command that selects it. A match is selected by its last node."""
    if isinstance(hit, Match):
        row = _row(hit.nodes[-1]) | {"kind": shorten(hit.name, 40)}
        if len(hit.nodes) > 1:
            row["nodes"] = [node.id for node in hit.nodes]
        return row
    if isinstance(hit, Node):
        return {"target": {"node": hit.id}, "kind": shorten(hit.op_type, 40), "name": name_of(hit)}
    return {"target": {"value": hit.id}, "kind": "value", "name": name_of(hit)}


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

    return {
        "rows": [_row(hit) for hit in hits],
        "tables": [table_json(entries) for entries in tables],
        "passes": [pass_json(each) for each in search.passes],
        "idioms": [(name, [_row(each) for each in match(search.model, name)]) for name in IDIOM_NAMES],
        "operatorPattern": OPERATOR_PATTERN,
        "perPage": _HITS_PER_PAGE,
        "fieldEnd": FIELD_END,
        "patternSigns": PATTERN_SIGNS,
        "notAPattern": NOT_A_PATTERN,
    }
