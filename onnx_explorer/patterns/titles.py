"""What to call a group that has no name: by what it holds."""

from collections import Counter
from enum import Enum

from onnx_explorer.model.graph import Value
from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.partition.part import Part

_PLAIN_FAMILIES = ("movement", "arithmetic", "quantisation", "other")
_ONE_LAYER = 200  # nodes; past this, a block is not named after a kind of layer
_MOST_OPERATORS = 3  # in one title


class _Layer(Enum):
    """The kinds of layer that are told from their operators. `{}` is for the number of convolutions."""

    ATTENTION = "attention"
    FEED_FORWARD = "feed-forward"
    NORMALISATION = "normalisation"
    RESIDUAL = "{} Conv, residual"
    CONCATENATED = "{} Conv, concatenated"


_TRANSFORMER_HALVES = {_Layer.ATTENTION, _Layer.FEED_FORWARD}
_JOINS = {"Add": _Layer.RESIDUAL, "Sum": _Layer.RESIDUAL, "Concat": _Layer.CONCATENATED}


def title_of(part: Part, takes: list[Value]) -> str:
    """`takes` are the values that enter the part. A run of equal blocks gets the title of one of them."""
    if not part.repeats and _only_prepares_an_input(part, takes):
        return f"prepare {takes[0].name}"
    while part.repeats and part.parts:
        part = part.parts[0]
    if len(part.units) == 1:
        return part.units[0].node.op_type
    return _by_inner_parts(part.parts or []) or _by_layer(part.units) or _by_operators(part.units)


def _only_prepares_an_input(part: Part, takes: list[Value]) -> bool:
    takes_one_input = len({value.name for value in takes}) == 1 and takes[0].origin == "input"
    return takes_one_input and all(family_of(unit.node) in _PLAIN_FAMILIES for unit in part.units)


def _by_inner_parts(parts: list[Part]) -> str:
    """The first and last of the named ones, or the two halves of a transformer's layer."""
    names = [part.name for part in parts if part.name and len(part.units) > 1]
    if len(names) > 1:
        return f"{names[0]} … {names[-1]}"
    found = [_layer_of(part.units) for part in parts]
    layers = [layer for layer in found if layer and layer is not _Layer.NORMALISATION]
    if len(layers) == 2 and _TRANSFORMER_HALVES.issuperset(layers):
        return " + ".join(layer.value for layer in layers)
    return ""


def _by_layer(units: list[Unit]) -> str:
    layer = _layer_of(units)
    if layer:
        return layer.value.format(_count_convolutions(units))
    return ""


def _layer_of(units: list[Unit]) -> _Layer | None:
    if not 2 < len(units) <= _ONE_LAYER:
        return None
    operators = Counter(unit.node.op_type for unit in units)
    linear = [unit for unit in units if family_of(unit.node) == "linear"]
    products = sum("MatMul" in unit.node.op_type or "Gemm" in unit.node.op_type for unit in linear)
    all_have_weights = all(unit.weights for unit in linear)
    if operators["Softmax"] == 1 and products >= 2 and not all_have_weights:
        return _Layer.ATTENTION
    if not operators["Softmax"] and products in (2, 3) and products == len(linear) and all_have_weights:
        return _Layer.FEED_FORWARD
    if not linear and operators["ReduceMean"] and operators["Sqrt"]:
        return _Layer.NORMALISATION
    # A block of convolutions is told by where its branches meet, among its last three nodes.
    joins = [unit.node.op_type for unit in units[-3:] if len(unit.takes) > 1]
    if joins and _count_convolutions(linear) > 1:
        return _JOINS.get(joins[-1])
    return None


def _count_convolutions(units: list[Unit]) -> int:
    return sum("Conv" in unit.node.op_type and family_of(unit.node) == "linear" for unit in units)


def _by_operators(units: list[Unit]) -> str:
    """Its heaviest operators, or where it starts and ends."""
    examples = {unit.node.op_type: unit.node for unit in units}
    counts = Counter(unit.node.op_type for unit in units)
    telling = [name for name in counts if family_of(examples[name]) not in _PLAIN_FAMILIES]
    if not telling:
        return f"{units[0].node.op_type} … {units[-1].node.op_type}"
    heaviest_first = sorted(telling, key=lambda name: (family_of(examples[name]) != "linear", -counts[name]))
    chosen = heaviest_first[:_MOST_OPERATORS]
    return " · ".join(name.replace("Normalization", "Norm") for name in telling if name in chosen)
