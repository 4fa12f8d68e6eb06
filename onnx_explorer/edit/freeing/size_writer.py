"""Write a plan's rewrites into a transaction."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from onnx_explorer.edit.freeing.size_plan import (
    COUNTING,
    SAME,
    TRIANGLE,
    NewAttribute,
    NewOperator,
    NewSizes,
    NodePlan,
    Plan,
    Stretch,
)
from onnx_explorer.edit.freeing.size_tracks import Formula
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.model.graph import Node, Value

_INTEGER_CONSTANT_OPSET = 9


def write_plan(transaction: Transaction, plan: Plan, as_numbers: bool) -> None:
    """`as_numbers` writes the new sizes themselves. Otherwise the model reads them from its values as it runs."""
    released: list[Value] = []
    for node_id, node_plan in plan.nodes.items():
        writer = _NodeWriter(transaction, transaction.model.node(node_id), node_plan, as_numbers)
        writer.write()
        released += writer.released
    _remove_unused(transaction, released, plan)


def _remove_unused(transaction: Transaction, released: list[Value], plan: Plan) -> None:
    """The old constants, and the nodes that only put them together. `released` has a value for each lost use."""
    measured = {source.value for each in plan.nodes.values() for source in each.sources.values()}
    results = {value for graph in transaction.model.graphs for value in graph.outputs}
    lost: Counter[Value] = Counter()
    removed = set()
    while released:
        value = released.pop()
        lost[value] += 1
        if lost[value] < _use_count(value) or value in results or value.name in measured:
            continue
        node = value.producer
        if node and len(node.makes) == 1 and not node.inner_graphs and node.id not in plan.nodes:
            transaction.remove(node)
            released += node.needs
        elif value.origin == "initializer":
            transaction.remove(value)
            removed.add(value)
    transaction.inputs = [end for end in transaction.inputs if end.value not in removed]


def _use_count(value: Value) -> int:
    return sum(node.inputs.count(value) for node in set(value.consumers))


class _NodeWriter:
    def __init__(self, transaction: Transaction, node: Node, plan: NodePlan, as_numbers: bool) -> None:
        self._transaction = transaction
        self._node = node
        self._plan = plan
        self._as_numbers = as_numbers
        self._copy = transaction.draft.node(node)
        self._added: list[NodeProto] = []
        self._shapes: dict[str, str] = {}
        self.released: list[Value] = []  # the inputs that it no longer takes

    def write(self) -> None:
        for rewrite in self._plan.rewrites:
            match rewrite:
                case NewSizes():
                    self._write_sizes(rewrite)
                case Stretch():
                    self._copy.input[rewrite.position] = self._stretched(rewrite)
                case NewAttribute(name, None):
                    self._transaction.set_attribute(self._node, name, None)
                case NewAttribute(name, values):
                    self._transaction.set_attribute(self._node, name, helper.make_attribute(name, values))
                case NewOperator(op_type):
                    self._copy.op_type = op_type
                    del self._copy.attribute[:]
                    del self._copy.output[1:]
        if self._added:
            self._transaction.insert(self._node.graph, self._added)

    def _write_sizes(self, rewrite: NewSizes) -> None:
        old = self._node.inputs[rewrite.position]
        assert old
        entries = list(rewrite.entries)
        if old.is_constant:
            written = old.numpy().reshape(-1).tolist()
            entries = [entry or Formula(times=size) for entry, size in zip(entries, written, strict=True)]
        numbers = [entry.track.new for entry in entries if entry and self._is_number(entry)]
        if len(numbers) == len(entries):
            array = np.array(numbers[0] if rewrite.is_scalar else numbers, np.int64)
            if old.is_constant and _use_count(old) == 1 and old not in old.graph.outputs:
                self._transaction.set_weight(old, numpy_helper.from_array(array, old.name))
                return
            name = self._constant(array.tolist())
        else:
            name = self._joined(entries, old)
            if rewrite.is_scalar:
                name = self._scalar(name)
        self._copy.input[rewrite.position] = name
        if all(entries):
            self.released.append(old)

    def _is_number(self, formula: Formula) -> bool:
        return self._as_numbers or not formula.factors

    def _joined(self, entries: Sequence[Formula | None], old: Value) -> str:
        pieces = []
        for at, entry in enumerate(entries):
            if entry:
                pieces.append(self._size(entry))
            else:
                pieces.append(self._add("Gather", old.name, self._constant([at])))
        return self._add("Concat", *pieces, axis=0) if len(pieces) > 1 else pieces[0]

    def _size(self, formula: Formula) -> str:
        """As a vector of one element."""
        if self._is_number(formula):
            return self._constant([formula.track.new])
        name, *others = (self._measured(*self._plan.sources[factor]) for factor in formula.factors)
        for other in others:
            name = self._add("Mul", name, other)
        for op_type, number, neutral in (
            ("Mul", formula.times, 1),
            ("Div", formula.over, 1),
            ("Add", formula.plus, 0),
        ):
            if number != neutral:
                name = self._add(op_type, name, self._constant([number]))
        return name

    def _measured(self, value: str, axis: int) -> str:
        if value not in self._shapes:
            self._shapes[value] = self._add("Shape", value)
        return self._add("Gather", self._shapes[value], self._constant([axis]))

    def _scalar(self, vector: str) -> str:
        return self._add("Gather", vector, self._constant(0))

    def _stretched(self, stretch: Stretch) -> str:
        if stretch.step == TRIANGLE:
            return self._triangle(stretch)
        first = self._add(
            "Gather", self._copy.input[stretch.position], self._constant([0]), axis=stretch.axis
        )
        length = self._size(stretch.length)
        later_axes = [1] * (stretch.rank - stretch.axis - 1)
        if stretch.step == SAME:
            if later_axes:
                length = self._add("Concat", length, self._constant(later_axes), axis=0)
            return self._add("Expand", first, length)
        gains = self._add("Reshape", self._counts(length), self._constant([-1, *later_axes]))
        if stretch.step != COUNTING:
            gains = self._add("Mul", gains, self._constant(stretch.step))
        if stretch.element != TensorProto.INT64:
            gains = self._add("Cast", gains, to=stretch.element)
        return self._add("Add", first, gains)

    def _triangle(self, stretch: Stretch) -> str:
        """Each element is looked up in the 2 × 2 corner, which has the three values."""
        corner = self._copy.input[stretch.position]
        for axis in (stretch.axis - 1, stretch.axis):
            corner = self._add("Gather", corner, self._constant([0, 1]), axis=axis)
        corner = self._add("Reshape", corner, self._constant([0] * (stretch.rank - 2) + [4]))
        columns = self._counts(self._size(stretch.length))
        rows = self._add("Reshape", columns, self._constant([-1, 1]))
        places = self._add("Where", self._add("Less", rows, columns), self._constant(1), self._constant(0))
        places = self._add("Where", self._add("Greater", rows, columns), self._constant(2), places)
        return self._add("Gather", corner, places, axis=stretch.axis - 1)

    def _counts(self, length: str) -> str:
        return self._add("Range", self._constant(0), self._scalar(length), self._constant(1))

    def _constant(self, numbers: int | Sequence[int]) -> str:
        if self._node.graph.opsets.get("", 0) >= _INTEGER_CONSTANT_OPSET:
            return self._add("Constant", value=numpy_helper.from_array(np.array(numbers, np.int64)))
        floats = self._add("Constant", value=numpy_helper.from_array(np.array(numbers, np.float64)))
        return self._add("Cast", floats, to=TensorProto.INT64)

    def _add(self, op_type: str, *inputs: str, **attributes: object) -> str:
        name = self._transaction.fresh_name(f"{self._node.name or self._node.op_type}_size/{op_type}")
        node = helper.make_node(op_type, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self._added.append(node)
        return name
