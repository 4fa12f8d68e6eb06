"""Find the nodes that only quantise, dequantise or change a float's width, and the node that each serves."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field

from onnx import TensorProto

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.element_types import ElementTypes

_INTEGER_PRODUCTS = ("MatMulInteger", "ConvInteger")
_QUANTISING = ("QuantizeLinear", "DequantizeLinear")
_CONVERTING = frozenset((*_QUANTISING, "DynamicQuantizeLinear", "Cast"))
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)
# What a quantiser does with a scale that is measured during the run: it joins two, and rounds a bias to it.
_SCALE_ARITHMETIC = ("Mul", "Div", "Floor", "Round", "Cast", "Reshape", "Unsqueeze")


@dataclass
class Wrappers:
    """Each wrapper with the node that it serves. One `before` several nodes serves the first of them."""

    before: dict[Node, Node] = field(default_factory=dict)  # The last to run comes first.
    after: dict[Node, Node] = field(default_factory=dict)


def rescaling_of(product: Node) -> list[Node]:
    """The nodes that make real numbers of an integer product: perhaps a bias's Add, then a Cast and a Mul."""
    chain = [product]
    while len(chain) <= 3 and chain[-1].op_type != "Mul":
        result = chain[-1].first_output
        if result is None or len(result.consumers) != 1:
            return []
        chain.append(result.consumers[0])
    if [node.op_type for node in chain[1:]] in (["Cast", "Mul"], ["Add", "Cast", "Mul"]):
        return chain[1:]
    return []


def wrappers_in(
    order: Sequence[Node], plumbing: Set[Node], is_fixed: Callable[[Value], bool], elements: ElementTypes
) -> Wrappers:
    """`order` is one graph's nodes as they run. Those in `plumbing` need none of the input's data."""
    if not any(node.op_type in _CONVERTING and node not in plumbing for node in order):
        return Wrappers()
    finder = _Finder(order, plumbing, is_fixed, elements)
    candidates = [node for node in order if node not in plumbing and not node.inner_graphs]
    for node in candidates:
        finder.note_if_measuring(node)
    for node in candidates:
        finder.note_if_converting(node)
    finder.find_users()
    return finder.found


class _Finder:
    def __init__(
        self,
        order: Sequence[Node],
        plumbing: Set[Node],
        is_fixed: Callable[[Value], bool],
        elements: ElementTypes,
    ) -> None:
        self.found = Wrappers()
        self._plumbing = plumbing
        self._is_fixed = is_fixed
        self._elements = elements
        self._place = {node: place for place, node in enumerate(order)}
        # A value that leaves the graph, or enters an inner one, needs an edge of its own.
        self._exposed = set(order[0].graph.outputs)
        self._exposed.update(value for node in order if node.inner_graphs for value in node.needs)
        self._on_way_out = set(self._exposed)  # also what is only converted into one of those
        for node in reversed(order):
            if self._is_converter(node) and not self._on_way_out.isdisjoint(node.makes):
                self._on_way_out.update(node.needs[:1])
        self._leading: set[Node] = set()  # the wrappers that wait for a user
        self._measured_by: dict[Value, Node] = {}  # each dynamic scale, and what is made from it

    def note_if_measuring(self, node: Node) -> None:
        """Dynamic quantisation, and the arithmetic on its scale."""
        if node.op_type == "DynamicQuantizeLinear":
            self._leading.add(node)
            self._measured_by.update({value: node for value in node.outputs[1:] if value})
        elif measurer := self._measurer_behind(node):
            self._leading.add(node)
            self._measured_by.update(dict.fromkeys(node.makes, measurer))

    def note_if_converting(self, node: Node) -> None:
        if node in self.found.after or node in self._leading:
            return
        if node.op_type in _INTEGER_PRODUCTS:
            self._note_rescaling(node)
        elif self._is_converter(node):
            maker = self._maker_served(node)
            if maker:
                self.found.after[node] = maker
            else:
                self._leading.add(node)

    def find_users(self) -> None:
        """A wrapper that serves no real node stands for itself, and so do those before it."""
        before, after = self.found.before, self.found.after
        for node in sorted(self._leading, key=self._place.__getitem__, reverse=True):
            users = [user for value in node.makes for user in value.consumers if user not in self._plumbing]
            served = [before.get(user) or after.get(user, user) for user in users]
            if not served or not self._exposed.isdisjoint(node.makes):
                continue
            if all(each in self._place and each not in self._leading for each in served):
                before[node] = min(served, key=self._place.__getitem__)

    def _is_converter(self, node: Node) -> bool:
        """Whether its output stands for the same numbers as its first input."""
        if node.op_type in _QUANTISING:
            return True
        if node.op_type != "Cast" or node.domain or node.int_attribute("to", 0) not in _FLOATS:
            return False
        return self._elements.of(node.input_at(0)) in _FLOATS

    def _measurer_behind(self, node: Node) -> Node | None:
        """The DynamicQuantizeLinear whose scale is all that the node works on, besides constants."""
        if not self._measured_by or node.op_type not in _SCALE_ARITHMETIC:
            return None
        measurers = [self._measured_by.get(value) for value in node.needs if not self._is_fixed(value)]
        if measurers and all(measurers):
            return max(filter(None, measurers), key=self._place.__getitem__)
        return None

    def _note_rescaling(self, product: Node) -> None:
        """All that the chain takes must be ready when the product runs, since they become one box."""
        chain = rescaling_of(product)
        own = {value for node in (product, *chain) for value in node.makes}
        measurers = {value.producer for value in product.needs}
        if any(node not in self._place or node in self._plumbing or node.inner_graphs for node in chain):
            return
        for value in (value for node in chain for value in node.needs):
            is_own_scale = value in self._measured_by and self._measured_by[value] in measurers
            if not (value in own or is_own_scale or self._is_fixed(value)):
                return
        if chain and product.op_type == "ConvInteger":
            chain += self._bias_after(chain[-1])
        self.found.after.update(dict.fromkeys(chain, product))

    def _bias_after(self, rescaling: Node) -> list[Node]:
        """ConvInteger takes no bias, so a quantiser reshapes the Conv's own and adds it at the end."""
        result = rescaling.first_output
        if result is None or len(result.consumers) != 1 or result in self._exposed:
            return []
        (user,) = result.consumers
        if user.op_type != "Add" or user not in self._place or user.inner_graphs:
            return []
        biases = [value.producer for value in user.needs if self._is_fixed(value)]
        return [user] if any(maker and maker.op_type == "Reshape" for maker in biases) else []

    def _maker_served(self, node: Node) -> Node | None:
        """The node whose result this one finishes. None if it rather prepares the input of its users."""
        data = node.input_at(0)
        maker = data.producer if data else None
        if maker is None or maker not in self._place or maker in self._leading or maker in self._plumbing:
            return None
        if maker.inner_graphs or self._place[maker] >= self._place[node]:
            return None
        if not all(map(self._is_fixed, node.needs[1:])):
            return None
        ends_integers = node.op_type == "DequantizeLinear" and maker.op_type != "QuantizeLinear"
        if node.op_type == "QuantizeLinear" or ends_integers or not self._on_way_out.isdisjoint(node.makes):
            return self.found.after.get(maker, maker)
        return None
