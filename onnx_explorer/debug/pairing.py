"""Which value of one side of a comparison stands for which of the other."""

import re
from collections.abc import Iterable, Mapping

from onnx_explorer.analysis.matching import Matching
from onnx_explorer.edit.extract import border_of
from onnx_explorer.model.cutting import constant_values
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.groups import groups_of
from onnx_explorer.model.model import Model
from onnx_explorer.model.order import run_order

# What ONNX Runtime's quantiser adds to the name of the value that it quantises.
_QUANTISED = re.compile(r"(_quantized|_(De)?[Qq]uantizeLinear_(Input|Output))+$")
_REQUANTISING = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_HEAVY = re.compile("Conv|MatMul|Gemm|LSTM|GRU|Attention|Einsum|Gather")


def computed_values(model: Model) -> list[Value]:
    """What nodes make from the inputs, in running order. Constants have their errors put down to their users."""
    values: list[Value] = []
    for graph in model._index.graphs:
        order = run_order(graph)[0]
        constants = constant_values(order) - set(model.outputs)
        values += [value for node in order for value in node.outputs if value and value not in constants]
    return values


def paired_values(a: Model, b: Model) -> dict[Value, Value]:
    """From `b`'s values to `a`'s: by name, unless structure shows that numbered names have shifted, then by structure."""
    by_structure = {theirs: ours for ours, theirs in Matching(a, b).values.items()}
    has_shifted = any(
        theirs.id != ours.id
        and theirs.id in a._index.values
        and theirs.id[-1:].isdigit()
        and "/" not in theirs.id
        for theirs, ours in by_structure.items()
    )
    pairs: dict[Value, Value] = {
        theirs: by_structure[theirs] for theirs in b.inputs if theirs in by_structure
    }
    for value in computed_values(b):
        node = value.producer
        assert node
        named = (
            None
            if has_shifted and value not in b.outputs
            else a._index.values.get(value.id) or a._index.values.get(_QUANTISED.sub("", value.id))
        )
        # The MatMulInteger that is named like a MatMul's output still lacks its scale.
        if named and named.id != value.id and node.op_type.endswith("Integer"):
            named = None
        source = node.inputs[0] if node.op_type in _REQUANTISING and value is node.outputs[0] else None
        if found := named or (pairs.get(source) if source else None) or by_structure.get(value):
            pairs[value] = found
    # Quantisers drop a Relu or Clip where the range of the integers does the same.
    matched = set(pairs.values())
    for theirs, ours in pairs.items():
        users = ours._consumers
        is_dropped = (
            len(users) == 1 and users[0].op_type in ("Relu", "Clip") and users[0].outputs[0] not in matched
        )
        if (
            is_dropped
            and theirs.producer
            and re.match("QLinear|QGemm|(Deq|Q)uantizeLinear", theirs.producer.op_type)
        ):
            pairs[theirs] = users[0].outputs[0] or ours
    ends = {*b.inputs, *b.outputs}
    return {
        theirs: ours for theirs, ours in pairs.items() if theirs in ends or not _is_only_quantised(theirs)
    }


def _is_only_quantised(value: Value) -> bool:
    return bool(value._consumers) and all(
        user.op_type == "QuantizeLinear" and user.inputs[0] is value for user in value._consumers
    )


def is_cut(value: Value) -> bool:
    """Whether a region can end here. Integers on their way to a DequantizeLinear or a scale are inside one."""
    node = value.producer
    is_passing = bool(value._consumers) and all(
        user.op_type == "DequantizeLinear" for user in value._consumers
    )
    return node is not None and node.op_type != "DynamicQuantizeLinear" and not is_passing


def named_values(model: Model, keys: Iterable[str], names: Mapping[str, str]) -> dict[Value, str]:
    """The value that each key means: by `names`, as an id, or as a module path such as `encoder.layer.0`."""
    index, found = model._index, {}
    groups = None
    for key in keys:
        name = names.get(key, key)
        value = index.values.get(name) or (
            next(iter(node.outputs), None) if (node := index.nodes.get(name)) else None
        )
        if value is None:
            groups = groups or {_dotted(path): nodes for path, nodes in groups_of(model).items()}
            leaving = border_of(model, groups[_dotted(name)])[1] if _dotted(name) in groups else []
            value = leaving[-1] if leaving else None
        if value:
            found[value] = key
    return found


def _dotted(path: str) -> str:
    """PyTorch's exporter writes the module `layer1.0` as `layer1/layer1.0`."""
    parts = path.strip("/").split("/")
    return ".".join(
        part for part, after in zip(parts, [*parts[1:], ""], strict=True) if not after.startswith(f"{part}.")
    )


def region_of(value: Value, cuts: Mapping[Value, object]) -> list[Node]:
    """The nodes between a value and the matched values before it, leaving out those that only prepare weights."""
    nodes: dict[Node, None] = {}
    pending = [value]
    while pending:
        node = pending.pop().producer
        if node and node not in nodes and node.op_type != "Constant":
            nodes[node] = None
            pending += [each for each in node._needs() if each not in cuts]
    return list(nodes)[::-1]


def main_node(nodes: list[Node]) -> Node:
    """The one that a reader would call the region by."""
    return max(
        reversed(nodes),
        key=lambda node: (
            bool(_HEAVY.search(node.op_type)) and node.op_type != "Gather",
            bool(_HEAVY.search(node.op_type)),
            node.op_type not in _REQUANTISING,
        ),
    )
