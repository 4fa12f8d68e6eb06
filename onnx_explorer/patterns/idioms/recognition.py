"""Find the idioms of a graph."""

from collections.abc import Iterable, Sequence

from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.traversal import running_order
from onnx_explorer.patterns.idioms.attention import attention_at
from onnx_explorer.patterns.idioms.by_behaviour import idiom_from
from onnx_explorer.patterns.idioms.heads import heads_of_operator, heads_of_query
from onnx_explorer.patterns.idioms.idiom import IDIOM_NAMES, Idiom
from onnx_explorer.patterns.idioms.operands import (
    data_entering,
    float_attribute,
    is_fixed,
    is_relu6,
    only_converts,
    operands,
    operator_of,
    readers,
    unconverted,
)
from onnx_explorer.patterns.idioms.rotary import nodes_of, rotation_at
from onnx_explorer.wording import plural

__all__ = ["IDIOM_NAMES", "Idiom", "idiom_of_operator", "idioms_among", "idioms_in"]

_OPERATORS = {
    "LayerNormalization": "LayerNorm",
    "SkipLayerNormalization": "LayerNorm",
    "RMSNormalization": "RMSNorm",
    "SimplifiedLayerNormalization": "RMSNorm",
    "SkipSimplifiedLayerNormalization": "RMSNorm",
    "Gelu": "GELU",
    "FastGelu": "GELU",
    "BiasGelu": "GELU",
    "Swish": "SiLU",
    "QuickGelu": "SiLU",
    "HardSwish": "HardSwish",
    "RotaryEmbedding": "RotaryEmbedding",
    "Attention": "Attention",
    "QAttention": "Attention",
    "MultiHeadAttention": "Attention",
    "GroupQueryAttention": "Attention",
}
_DEFAULT_ALPHAS = {"Swish": 1.0, "QuickGelu": 1.702}
# An idiom of one input cannot be spelt without one of these.
_TELLING = frozenset(
    ("ReduceMean", "GlobalAveragePool", "Erf", "Tanh", "Exp", "Sigmoid", "HardSigmoid", "Clip", "Min")
)
_FURTHEST_SOURCE = 16  # nodes before the telling one, with conversions
_BEFORE_TELLING = frozenset(("Add", "Sum", "Sub", "Mul", "Div", "Pow", "Neg", "Max", "Relu", "Transpose"))


def idioms_in(graph: Graph) -> list[Idiom]:
    """Those of this graph alone, without its bodies, in running order. No two share a node."""
    return idioms_among(running_order(graph))


def idioms_among(nodes: Sequence[Node]) -> list[Idiom]:
    """Those that lie wholly among some nodes of one graph, which are given in running order."""
    return _Search(nodes).run() if nodes else []


def idiom_of_operator(node: Node) -> Idiom | None:
    """The idiom that one node is by itself."""
    name = _OPERATORS.get(node.op_type)
    if name is None or not operator_of(node):
        return None
    if name == "SiLU" and float_attribute(node, "alpha", _DEFAULT_ALPHAS[node.op_type]) != 1:
        return None
    detail = _heads(heads_of_operator(node)) if name == "Attention" else ""
    return Idiom(name, (node,), tuple(data_entering([node])), tuple(node.makes), detail)


def _heads(count: int | None) -> str:
    return plural(count, "head") if count else ""


class _Search:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._places = {node: place for place, node in enumerate(nodes)}
        self._free = set(nodes)
        self._kept = set(nodes[0].graph.outputs)
        self._tried: set[Value] = set()
        self._unrotated: dict[Value, Value] = {}
        self._found: list[Idiom] = []

    def run(self) -> list[Idiom]:
        for node in self._nodes:
            operator = node.op_type.removeprefix("QLinear")
            if node not in self._free:
                continue
            if operator in _TELLING or is_relu6(node):
                self._try_sources_of(node)
            elif operator == "Concat":
                self._claim(self._rotary(node))
            elif operator == "Softmax":
                self._claim(self._attention(node))
            elif operator in _OPERATORS:
                self._claim(idiom_of_operator(node))
        return sorted(self._found, key=lambda idiom: self._places[idiom.nodes[-1]])

    def _claim(self, idiom: Idiom | None) -> None:
        if idiom and self._free.issuperset(idiom.nodes):
            self._free.difference_update(idiom.nodes)
            self._found.append(idiom)

    def _try_sources_of(self, telling: Node) -> None:
        """Every such idiom uses its input twice, so only a value with two uses can be its source."""
        node: Node | None = telling
        for _ in range(_FURTHEST_SOURCE):
            if node is None or telling not in self._free:
                return
            value = next((each for each in operands(node) if not is_fixed(each)), None)
            if value is None:
                return
            if len(value.consumers) > 1 and value not in self._tried:
                self._tried.add(value)
                self._claim(idiom_from(value, self._free, self._kept))
            node = value.producer
            if node and operator_of(node) not in _BEFORE_TELLING and not only_converts(node):
                return

    def _rotary(self, concat: Node) -> Idiom | None:
        rotation = rotation_at(concat)
        if rotation is None:
            return None
        nodes = self._in_order(nodes_of(rotation))
        if not nodes or self._leaving(nodes) not in ([], [rotation.result]):
            return None
        self._unrotated[rotation.result] = rotation.source
        inputs = sorted(data_entering(nodes), key=lambda value: _rank(unconverted(value), rotation[:3]))
        return Idiom("RotaryEmbedding", nodes, tuple(inputs), (rotation.result,))

    def _attention(self, softmax: Node) -> Idiom | None:
        found = attention_at(softmax, self._free, self._kept)
        nodes = self._in_order(found.nodes) if found else ()
        if found is None or not nodes:
            return None
        inputs = dict.fromkeys([*found.sources, *data_entering(nodes)])
        outputs = dict.fromkeys([found.result, *self._leaving(nodes)])
        heads = None
        if found.scoring.op_type != "Einsum":
            heads = heads_of_query(operands(found.scoring)[0], self._unrotated)
        return Idiom("Attention", nodes, tuple(inputs), tuple(outputs), _heads(heads))

    def _in_order(self, nodes: Iterable[Node]) -> tuple[Node, ...]:
        """Nothing, unless all of them are free."""
        if not self._free.issuperset(nodes):
            return ()
        return tuple(sorted(nodes, key=self._places.__getitem__))

    def _leaving(self, nodes: Sequence[Node]) -> list[Value]:
        inside = set(nodes)
        made = [value for node in nodes for value in node.makes]
        return [value for value in made if value in self._kept or not inside.issuperset(readers(value))]


def _rank(value: Value, order: Sequence[Value]) -> int:
    return order.index(value) if value in order else len(order)
