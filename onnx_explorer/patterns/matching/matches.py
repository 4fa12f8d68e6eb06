"""`ox.match`: the places in a model that a pattern describes."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from onnx_explorer.display import Shown
from onnx_explorer.errors import NotFoundError
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.schemas import operator_names, standard_schema
from onnx_explorer.model.traversal import fixed_values, running_order, walk
from onnx_explorer.patterns.idioms.recognition import IDIOM_NAMES
from onnx_explorer.patterns.matching.matcher import Fit, Matcher, names_operator
from onnx_explorer.patterns.matching.pattern_syntax import EXAMPLES, Call, parse_pattern
from onnx_explorer.wording import first_lines, listing, suggestion


@dataclass(frozen=True, repr=False)
class Match(Shown):
    """Nodes of one graph, in running order, and the values that cross their border.

    `inputs` are in the order in which the pattern writes them, without weights and constants.
    `outputs` are those that something else uses: the outermost operator's, then any from further in.
    """

    INTERFACE = ("nodes", "inputs", "outputs")

    nodes: tuple[Node, ...]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    name: str  # of the outermost operator or idiom
    model: Model

    def __repr__(self) -> str:
        inputs = listing(value.id for value in self.inputs)
        outputs = listing(value.id for value in self.outputs)
        return f"<Match of {listing(node.op_type for node in self.nodes)}: ({inputs}) -> ({outputs})>"


class Matches(list[Match], Shown):
    """A list that shows as a card."""

    def __init__(self, found: Iterable[Match], model: Model, pattern: str) -> None:
        super().__init__(found)
        self.model = model
        self.pattern = pattern

    @property
    def headline(self) -> str:
        return f"{len(self):,} {'match' if len(self) == 1 else 'matches'} of {self.pattern}"

    def __repr__(self) -> str:
        return "\n".join([f"{self.model.title}: {self.headline}", *first_lines(self)])


def match(model: ModelSource, pattern: str) -> Matches:
    """Every match of an idiom's name or a nested expression, in running order, in bodies and functions too.

    In "Mul(v, Tanh(v))", a lower-case name stands for one value. `_` is any value, `weight` a weight or constant,
    a number a constant that holds it, and `...` any further inputs. Operators that commute match in either order.
    """
    call = parse_pattern(pattern)
    model = load(model)
    for each in call.calls():
        _check_name(each.name, model)
    return Matches(_matches(model, call), model, pattern.strip())


def _matches(model: Model, call: Call) -> Iterator[Match]:
    fixed = fixed_in(model)
    matchers = {graph: Matcher(graph, fixed) for graph in model.graphs}
    turns = {node: turn for turn, node in enumerate(walk((model.graph, *model.functions), running_order))}
    results = {value for graph in model.graphs for value in graph.outputs}
    for node in turns:
        for fit in matchers[node.graph].fits_ending_at(call, node):
            inside = {each for piece in fit.pieces for each in piece.nodes}
            nodes = tuple(sorted(inside, key=turns.__getitem__))
            yield Match(nodes, _inputs(fit, inside, fixed), _outputs(fit, inside, results), call.name, model)


def _inputs(fit: Fit, inside: set[Node], fixed: Container[Value]) -> tuple[Value, ...]:
    taken = list(fit.leaves)
    for piece in fit.pieces:
        taken += filter(None, piece.inputs)
        taken += [value for node in piece.nodes for body in node.bodies for value in body.captured]
    return tuple(each for each in dict.fromkeys(taken) if each.producer not in inside and each not in fixed)


def _outputs(fit: Fit, inside: set[Node], results: Container[Value]) -> tuple[Value, ...]:
    """`results` are the outputs of all graphs. An outermost operator that nothing uses still gives its first."""

    def leaves(value: Value) -> bool:
        return value in results or not inside.issuperset(value.consumers)

    outermost, *inner = fit.pieces
    given = list(filter(leaves, outermost.outputs)) or list(outermost.outputs[:1])
    given += [value for piece in inner for value in piece.outputs if leaves(value)]
    return tuple(dict.fromkeys(given))


@once_per_model
def fixed_in(model: Model) -> set[Value]:
    """Weights, constants, and what is computed from them alone."""
    fixed: set[Value] = set()
    for graph in model.graphs:  # A body comes after the graph around it.
        fixed.update(graph.initializers, fixed_values(graph, fixed))
    return fixed


def _check_name(name: str, model: Model) -> None:
    """A misspelt name would find nothing, and so say that the model has none."""
    if name in IDIOM_NAMES or (name.isascii() and standard_schema(name, "", None)):
        return
    if any(names_operator(name, node) for node in model.nodes_by_id.values()):
        return
    known = [
        spelling
        for domain, names in operator_names().items()
        for each in names
        for spelling in (each, f"{domain or 'ai.onnx'}.{each}")
    ]
    if name not in known:
        present = {node.op_type for node in model.nodes_by_id.values()}
        hint = suggestion(name, [*known, *sorted(present), *IDIOM_NAMES]) or f" {EXAMPLES}"
        raise NotFoundError(f"No operator or idiom is called {name!r}.{hint}")
