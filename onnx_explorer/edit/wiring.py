"""The names that join nodes once a transaction is written: what each value is called, and what its users take."""

from collections.abc import Iterable, MutableSequence

from onnx import GraphProto

from onnx_explorer.edit.changes import Changes, Insertion
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.protos import Body, nested
from onnx_explorer.model.renaming import rename_uses
from onnx_explorer.wording import text


class Wiring:
    """Answers for every value of the original, and writes the answers into copies of its nodes and graphs.

    A value is *displaced* if its name goes to something else: to a new input, or to a rewired output.
    Its source then makes it under a spare name, and its users go on taking the old one.
    """

    def __init__(self, changes: Changes, spare_names: dict[Value, str], relayed: Iterable[Value]) -> None:
        self._renamed = changes.renamed
        self._rewired = changes.rewired
        self._spare_names = spare_names  # of the displaced values
        self._relayed = set(relayed)  # the rewired outputs, whose users get the new value through an Identity
        self._taken_for: dict[Value, str] = {}

    def touched_nodes(self) -> set[Node]:
        """The original's nodes that take or make a value under another name."""
        values = [part for part in self._renamed if isinstance(part, Value)]
        values += [*self._rewired, *self._spare_names]
        producers = {value.producer for value in values if value.producer}
        return producers.union(*(value.consumers for value in values))

    def name_of(self, value: Value) -> str:
        return self._renamed.get(value, value.name)

    def name_at_source(self, value: Value) -> str:
        return self._spare_names.get(value) or self.name_of(value)

    def name_taken_for(self, value: Value | str) -> str:
        """What the users of a value take: the end of the chain of rewirings that starts with it."""
        chain: dict[Value, None] = {}
        while isinstance(value, Value) and self._passes_on(value):
            if value in chain:
                raise Error(f"{value.id!r} would be replaced by itself. Give its users another value.")
            chain[value] = None
            value = self._taken_for.get(value) or self._rewired[value]
        name = self.name_of(value) if isinstance(value, Value) else value
        self._taken_for.update(dict.fromkeys(chain, name))  # So that a long chain is followed once.
        return name

    def _passes_on(self, value: Value) -> bool:
        return value in self._rewired and value not in self._relayed

    def write_taken(self, names: MutableSequence[str], values: Iterable[Value | None]) -> None:
        """Bring up to date a list of names that was copied from where these values are used."""
        for position, value in enumerate(values):
            if value and self.name_taken_for(value) != value.name:
                names[position] = self.name_taken_for(value)

    def write_made(self, names: MutableSequence[str], values: Iterable[Value | None]) -> None:
        """Bring up to date a list of names that was copied from where these values are defined."""
        for position, value in enumerate(values):
            if value and self.name_at_source(value) != value.name:
                names[position] = self.name_at_source(value)

    def write_mentions(self, graph: Graph, body: Body) -> None:
        """Rename values where the graph's copy only describes them: in stored types and quantisation notes."""

        def new_name(name: str) -> str:
            value = graph.visible_value(text(name))
            return self._renamed.get(value, "") if value else ""

        for info in body.value_info:
            if name := new_name(info.name):
                info.name = name
        if not isinstance(body, GraphProto):
            return
        for annotation in body.quantization_annotation:
            if name := new_name(annotation.tensor_name):
                annotation.tensor_name = name
            for entry in annotation.quant_parameter_tensor_names:
                if name := new_name(entry.value):
                    entry.value = name

    def write_new_nodes(self, insertion: Insertion) -> None:
        """They were written with the original's names."""
        graph, made = insertion.graph, insertion.made
        taken = {}
        for name in names_used(insertion.holder):
            value = graph.visible_value(name)
            if value is None:
                continue
            makes_its_successor = self._rewired.get(value) in made
            if makes_its_successor:
                taken[name] = self.name_at_source(value)
            else:
                taken[name] = self.name_taken_for(value)
        rename_uses(insertion.holder, taken)
        for node in insertion.holder.node:
            self.write_made(node.output, [graph.values_by_name.get(text(name)) for name in node.output])


def names_used(holder: GraphProto) -> set[str]:
    names: list[str] = []
    for body in nested([holder]):
        assert isinstance(body, GraphProto)
        names += [info.name for info in body.output]
        for node in body.node:
            names += node.input
    return set(map(text, names)) - {""}
