"""What to call a group that has no name: by what it holds."""

from collections import Counter

from onnx_explorer.patterns.families import family_of
from onnx_explorer.patterns.folding import Unit
from onnx_explorer.patterns.outline import Item
from onnx_explorer.patterns.parts import Part

_PLAIN_FAMILIES = ("movement", "arithmetic", "quantisation", "other")
_ONE_LAYER = 200  # nodes; past this, a block is not named after a kind of layer


def group_title(item: Item) -> str:
    if item.node:
        return item.node.op_type
    if item.part and item.part.repeats:
        return f"{item.name or _title(item.part)} × {item.part.repeats:,}"
    if item.name or not item.part:
        return item.name
    sources = {value.name for value in item.takes}
    is_preparation = len(sources) == 1 and item.takes[0].origin == "input"
    if is_preparation and all(family_of(unit.node) in _PLAIN_FAMILIES for unit in item.units):
        return f"prepare {sources.pop()}"
    return _title(item.part)


def _title(part: Part) -> str:
    if part.repeats and part.parts:
        return _title(part.parts[0])
    if len(part.units) == 1:
        return part.units[0].node.op_type
    named = [each.name for each in part.parts or () if each.name and len(each.units) > 1]
    if len(named) > 1:
        return f"{named[0]} … {named[-1]}"
    kinds = [
        kind for each in part.parts or () if (kind := _kind_of_layer(each.units)) not in ("", "normalisation")
    ]
    if len(kinds) == 2 and "Conv" not in "".join(kinds):
        return " + ".join(kinds)
    return _kind_of_layer(part.units) or _main_operators(part.units)


def _kind_of_layer(units: list[Unit]) -> str:
    if not 2 < len(units) <= _ONE_LAYER:
        return ""
    linear = [unit for unit in units if family_of(unit.node) == "linear"]
    operators = Counter(unit.node.op_type for unit in units)
    products = sum("MatMul" in unit.node.op_type or "Gemm" in unit.node.op_type for unit in linear)
    if operators["Softmax"] == 1 and products >= 2 and any(not unit.weights for unit in linear):
        return "attention"
    if (
        2 <= products == len(linear) <= 3
        and all(unit.weights for unit in linear)
        and not operators["Softmax"]
    ):
        return "feed-forward"
    if not linear and operators["ReduceMean"] and operators["Sqrt"]:
        return "normalisation"
    convolutions = sum("Conv" in unit.node.op_type for unit in linear)
    join = next((u.node.op_type for u in units[:-4:-1] if len(u.takes) > 1), None)
    if convolutions > 1 and join in ("Add", "Sum", "Concat"):
        return f"{convolutions} Conv, {'concatenated' if join == 'Concat' else 'residual'}"
    return ""


def _main_operators(units: list[Unit]) -> str:
    """Its heaviest operators, or where it starts and ends."""
    examples = {unit.node.op_type: unit.node for unit in units}
    counts = Counter(unit.node.op_type for unit in units)
    telling = [name for name in counts if family_of(examples[name]) not in _PLAIN_FAMILIES]
    if not telling:
        return f"{units[0].node.op_type} … {units[-1].node.op_type}"
    chosen = sorted(telling, key=lambda name: (family_of(examples[name]) != "linear", -counts[name]))[:3]
    return " · ".join(name.replace("Normalization", "Norm") for name in telling if name in chosen)
