"""The parts of a quantised model: QDQ pairs, stored integers, and the operators that compute on them."""

from collections.abc import Iterator, Mapping

from onnx_explorer.debug.harm.counterparts import Counterparts
from onnx_explorer.debug.harm.parts import Form, Part, bytes_to_restore, weights_between
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import between, upstream
from onnx_explorer.patterns.wrappers import rescaling_of

_FORMS: dict[str, Form] = {
    **dict.fromkeys(("MatMulInteger", "ConvInteger", "MatMulIntegerToFloat"), "dynamic"),
    **dict.fromkeys(("DynamicQuantizeMatMul", "DynamicQuantizeLSTM"), "dynamic"),
    **dict.fromkeys(("QAttention", "QEmbedLayerNormalization"), "dynamic"),
    **dict.fromkeys(("MatMulNBits", "MatMulBnb4", "MatMulFpQ4", "GatherBlockQuantized", "QMoE"), "blocks"),
}
_MOST_STEPS = 4  # from an operator to a value that the reference has too
_MOST_NODES = 32  # in the reference, for one operator. More means that the borders are matched wrongly.


def quantised_parts(model: Model, others: Counterparts) -> Iterator[Part | Node]:
    """A node stands for a part that could not be matched."""
    for node in model.walk():
        if others.fixed.issuperset(node.makes):
            continue
        form = _form_of(node, others)
        if form:
            yield _operator(node, form, others) or node
        elif node.op_type == "QuantizeLinear":
            if any(user.op_type == "DequantizeLinear" for user in _users(node)):
                yield _activation(node, others) or node
        elif any(_is_dequantised_weight(value, others) for value in node.needs if value in node.inputs):
            yield _weights(node, others) or _operator(node, "qdq", others) or node


def _users(node: Node) -> tuple[Node, ...]:
    return node.first_output.consumers if node.first_output else ()


def _form_of(node: Node, others: Counterparts) -> Form | None:
    """None unless the node itself computes on quantised numbers."""
    if node.op_type.startswith("QLinear") or node.op_type == "QGemm":
        return "qoperator"
    is_look_up = node.op_type == "Gather" and node.input_at(0) in others.fixed
    if is_look_up and any(user.op_type == "DequantizeLinear" for user in _users(node)):
        return "dynamic"
    return _FORMS.get(node.op_type)


def _is_dequantised_weight(value: Value | None, others: Counterparts) -> bool:
    if value is None or value not in others.fixed:
        return False
    return any(node.op_type == "DequantizeLinear" for node in upstream([value]).nodes)


def _activation(quantiser: Node, others: Counterparts) -> Part | None:
    source = quantiser.input_at(0)
    start = others.of(source)
    end = others.pairs.get(quantiser.makes[0])
    if source is None or start is None or end is None:
        return None
    dequantisers = [node for node in _users(quantiser) if node.op_type == "DequantizeLinear"]
    ends = {node.makes[0]: end for node in dequantisers}
    starts = {source: start}
    if not _is_closed(ends, starts, others):
        return None
    direct = (others.twin(node) for node in source.consumers if node.op_type != "QuantizeLinear")
    spared = frozenset(filter(None, direct))
    makers = [source.producer] if source.producer else []
    around = dict.fromkeys(filter(None, (start.producer, end.producer, *end.consumers)))
    nodes = (quantiser, *dequantisers, *makers)
    return Part(end.id, "activation", "qdq", 0, ends, starts, nodes, tuple(around), spared)


def _weights(node: Node, others: Counterparts) -> Part | None:
    """The dequantised weights of a node that is otherwise as in the reference."""
    twin = others.twin(node)
    if twin is None or _settings(twin) != _settings(node):
        return None
    ends = {}
    for value, full in zip(node.inputs, twin.inputs, strict=False):
        if value and _is_dequantised_weight(value, others):
            if full is None or full not in others.fixed:
                return None
            ends[value] = full
    name = weights_between(ends.values(), ())[0].id
    return Part(name, "weight", "qdq", bytes_to_restore(ends, {}), ends, {}, (node,), (twin,))


def _settings(node: Node) -> tuple[int, int]:
    """Those that say how a weight is laid out."""
    return node.int_attribute("transA", 0), node.int_attribute("transB", 0)


def _operator(node: Node, form: Form, others: Counterparts) -> Part | None:
    """The node with what quantises its input and rescales its result, against whatever the reference has there."""
    chain = _up_to_matched_result(node, others)
    ends = {value: full for value in chain[-1].makes if (full := others.of(value))}
    if not ends:
        return None
    cuts = _Cuts(chain, others)
    reached = upstream(ends, until=cuts).values
    starts = {
        value: full
        for value in sorted(reached, key=lambda each: each.id)
        if value in cuts and (full := others.of(value))
    }
    if not _is_closed(ends, starts, others):
        return None
    inside = [each for end in ends.values() for each in between(end, {*starts.values()})]
    computing = tuple(dict.fromkeys(each for each in inside if not others.fixed.issuperset(each.makes)))
    weights = weights_between(ends.values(), starts.values())
    size = bytes_to_restore(ends, starts)
    if weights and (size or form != "qoperator"):
        return Part(weights[0].id, "weight", form, size, ends, starts, tuple(chain), computing)
    return Part(next(iter(ends.values())).id, "activation", form, 0, ends, starts, tuple(chain), computing)


def _up_to_matched_result(node: Node, others: Counterparts) -> list[Node]:
    chain = [node]
    if node.op_type.endswith("Integer"):
        chain += rescaling_of(node)
    for _ in range(_MOST_STEPS):
        users = _users(chain[-1])
        if len(users) != 1 or not _goes_on(chain[-1], users[0], others):
            break
        chain.append(users[0])
    return chain


def _goes_on(last: Node, user: Node, others: Counterparts) -> bool:
    """Whether the only user of a result still belongs to the same operator of the reference."""
    if user.op_type == "DequantizeLinear":
        return last.op_type == "Gather"
    found = [others.of(value) for value in last.makes]
    if not any(found):
        return True
    # A Conv or Gemm adds its bias itself, and its integer form leaves that to the next node.
    return user.op_type == "Add" and others.of(user.first_output) is found[0]


class _Cuts:
    """The matched values at which an operator's own nodes begin."""

    def __init__(self, chain: list[Node], others: Counterparts) -> None:
        self._chain = chain
        self._others = others

    def __contains__(self, value: object) -> bool:
        if not isinstance(value, Value) or value.producer in self._chain or _is_measured(value):
            return False
        return self._others.of(value) is not None


def _is_measured(value: Value) -> bool:
    """Whether it comes from quantising an input on the fly: its integers, its scale, or a product of scales."""
    node = value.producer
    if node is None:
        return False
    makers = [node, *(each.producer for each in node.needs if node.op_type == "Mul")]
    return any(each and each.op_type == "DynamicQuantizeLinear" for each in makers)


def _is_closed(ends: Mapping[Value, Value], starts: Mapping[Value, Value], others: Counterparts) -> bool:
    """Whether each side computes its ends from its starts and its weights alone, in a few nodes."""
    for last, first in ((ends.keys(), set(starts)), (ends.values(), set(starts.values()))):
        computed = upstream(last, until=first).values - first - others.fixed
        if len(computed) > _MOST_NODES or any(value.producer is None for value in computed):
            return False
    return True
