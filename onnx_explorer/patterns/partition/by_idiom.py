"""Make one part of each spelt-out idiom."""

from collections import Counter
from collections.abc import Hashable, Iterable

from onnx_explorer.model.graph import Node
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.idioms.idiom import Idiom
from onnx_explorer.patterns.idioms.recognition import idioms_among
from onnx_explorer.patterns.partition.convex import convex_pieces
from onnx_explorer.patterns.partition.part import UNSCOPED, Part, feeders_of

_SMALL_PART = 24  # units; a larger part is searched when it is opened
_MOST_SEARCHED = 3000  # units; more are divided by their structure first


def idioms_of_units(units: list[Unit]) -> dict[Idiom, list[Unit]]:
    """The idioms among some units, each with its own."""
    unit_of = {unit.node: unit for unit in units}
    nodes: list[Node] = []
    for unit in units:
        nodes += [*unit.folded, unit.node]
    return {
        idiom: [unit_of[node] for node in idiom.nodes if node in unit_of] for idiom in idioms_among(nodes)
    }


def with_idioms(parts: list[Part], may_be_one: bool) -> list[Part]:
    """Unless `may_be_one`, an idiom that is all of these parts does not wrap them again."""
    searched = [unit for part in parts if len(part.units) <= _SMALL_PART for unit in part.units]
    if len(searched) > _MOST_SEARCHED:
        return parts
    total = sum(len(part.units) for part in parts)
    part_of = {unit: part for part in parts for unit in part.units}
    idiom_of: dict[Unit, Idiom] = {}
    for idiom, units in idioms_of_units(searched).items():
        if len(units) < 2 or (len(units) == total and not may_be_one):
            continue
        first = part_of[units[0]]
        if any(part_of[unit] is not first for unit in units):
            idiom_of.update(dict.fromkeys(units, idiom))
        elif len(units) == len(first.units):
            first.idiom, first.parts = idiom, _each_alone(first.units)
    if not idiom_of:
        return parts
    return _joined_by_idiom(parts, idiom_of)


def _joined_by_idiom(parts: list[Part], idiom_of: dict[Unit, Idiom]) -> list[Part]:
    pieces = []
    for part in parts:
        is_shared = len(part.units) > 1 and any(unit in idiom_of for unit in part.units)
        pieces += _each_alone(part.units) if is_shared else [part]
    labels: list[Hashable] = [idiom_of.get(piece.units[0], piece) for piece in pieces]
    sizes = Counter(idiom_of.values())
    joined = []
    for indices in convex_pieces(labels, feeders_of([piece.units for piece in pieces])):
        inner = [pieces[index] for index in indices]
        idiom = idiom_of.get(inner[0].units[0])
        if idiom and len(inner) == sizes[idiom]:
            joined.append(Part("", [piece.units[0] for piece in inner], UNSCOPED, inner, idiom=idiom))
        else:  # It is no idiom, or data leaves the idiom and comes back.
            joined += inner
    return joined


def _each_alone(units: Iterable[Unit]) -> list[Part]:
    return [Part("", [unit], UNSCOPED) for unit in units]
