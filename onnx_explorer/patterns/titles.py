"""What to call a group that has no name: by what it holds."""

from collections import Counter
from typing import NamedTuple

from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.families import Family, family_of
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.idioms.idiom import ACTIVATIONS, NORMS, Idiom
from onnx_explorer.patterns.partition.by_idiom import idioms_of_units
from onnx_explorer.patterns.partition.gathering import title_of_gathered
from onnx_explorer.patterns.partition.part import Part
from onnx_explorer.patterns.precision import operator_words, plain_operator

_PLAIN_FAMILIES = ("movement", "arithmetic", "quantisation", "other")
_ONE_LAYER = 200  # nodes; past this, a block is not named after a kind of layer
_MOST_OPERATORS = 3  # in one title
_JOINS = {"Add": "residual", "Sum": "residual", "Concat": "concatenated"}
_IDIOM_FAMILIES: dict[str, Family] = {"Attention": "linear", "RotaryEmbedding": "arithmetic"}
_IDIOM_FAMILIES |= dict.fromkeys(NORMS, "normalisation")
_IDIOM_FAMILIES |= dict.fromkeys(ACTIVATIONS, "activation")


class _Step(NamedTuple):
    """An operator as its author would count them: a node, or all the nodes of an idiom."""

    words: str
    family: Family
    unit: Unit  # its last


def title_of(part: Part, takes: list[Value]) -> str:
    """`takes` are the values that enter the part. A run of blocks gets the title of the first."""
    is_run = bool(part.repeats)
    while part.repeats and part.parts:
        part = part.parts[0]
    if part.idiom:
        return part.idiom.title
    if len(part.units) == 1:
        return operator_words(part.units[0].node)
    if part.is_gathered and (by_modules := title_of_gathered(part)):
        return by_modules
    if by_names := _by_inner_names(part.parts or []):
        return by_names
    if len(part.units) > _ONE_LAYER:
        steps = _steps(part.units, {})
        return _as_preparation(steps, takes) or _by_operators(steps)
    idioms = idioms_of_units(part.units)
    steps = _steps(part.units, idioms)
    if len(steps) == 1:
        return next(iter(idioms)).title
    if not is_run and (preparation := _as_preparation(steps, takes)):
        return preparation
    return _as_transformer(steps) or _as_convolutions(steps) or _by_operators(steps)


def _steps(units: list[Unit], idioms: dict[Idiom, list[Unit]]) -> list[_Step]:
    inside = {unit for own in idioms.values() for unit in own}
    ends = {own[-1]: idiom for idiom, own in idioms.items() if own}
    steps = []
    for unit in units:
        if idiom := ends.get(unit):
            steps.append(_Step(idiom.name, _IDIOM_FAMILIES[idiom.name], unit))
        elif unit not in inside:
            steps.append(_Step(operator_words(unit.node), family_of(unit.node), unit))
    return steps


def _as_preparation(steps: list[_Step], takes: list[Value]) -> str:
    takes_one_input = len({value.name for value in takes}) == 1 and takes[0].origin == "input"
    if takes_one_input and all(step.family in _PLAIN_FAMILIES for step in steps):
        return f"prepare {takes[0].name}"
    return ""


def _by_inner_names(parts: list[Part]) -> str:
    """The first and last of the named ones."""
    names = [part.name for part in parts if part.name and len(part.units) > 1]
    return f"{names[0]} … {names[-1]}" if len(names) > 1 else ""


def _as_transformer(steps: list[_Step]) -> str:
    """A transformer's layer, or one of its halves."""
    linear = [step for step in steps if step.family == "linear"]
    attentions = [index for index, step in enumerate(linear) if step.words == "Attention"]
    if len(attentions) > 2:
        return ""
    if attentions:
        title = "attention" if len(attentions) == 1 else "2 attentions"
        is_layer = [bool(step.unit.weights) and step.words != "Attention" for step in linear]
        # Each attention has up to three projections before it, and one after.
        has_more = sum(is_layer[attentions[-1] :]) > 1 or sum(is_layer[: attentions[0]]) > 4
        return f"{title} + feed-forward" if has_more else title
    are_dense = all(step.words in ("MatMul", "Gemm") and step.unit.weights for step in linear)
    if (
        len(steps) > 2
        and len(linear) in (2, 3)
        and are_dense
        and all(step.words != "Softmax" for step in steps)
    ):
        return "feed-forward"
    return ""


def _as_convolutions(steps: list[_Step]) -> str:
    """A block of convolutions is told by where its branches meet, among its last three steps."""
    count = sum("Conv" in step.words and step.family == "linear" for step in steps)
    meeting = [step for step in steps[-3:] if len(step.unit.takes) > 1 and step.words not in _IDIOM_FAMILIES]
    join = _JOINS.get(plain_operator(meeting[-1].unit.node)) if meeting else None
    return f"{count} Conv, {join}" if join and count > 1 else ""


def _by_operators(steps: list[_Step]) -> str:
    """Its heaviest operators, or where it starts and ends."""
    families = {step.words: step.family for step in steps}
    counts = Counter(step.words for step in steps)
    telling = [
        words for words in counts if families[words] not in _PLAIN_FAMILIES or words in _IDIOM_FAMILIES
    ]
    if not telling or (len(telling) == 1 and telling[0] in _IDIOM_FAMILIES):  # It is more than that idiom.
        return f"{steps[0].words} … {steps[-1].words}"
    heaviest_first = sorted(telling, key=lambda words: (families[words] != "linear", -counts[words]))
    chosen = heaviest_first[:_MOST_OPERATORS]
    return " · ".join(words for words in telling if words in chosen)
