"""Hold a parsed pattern against the nodes of one graph."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.patterns.idioms.recognition import IDIOM_NAMES, idioms_in
from onnx_explorer.patterns.matching.pattern_syntax import Call, Term, Variable, Wildcard
from onnx_explorer.patterns.small_constants import small_constant

_COMMUTING = frozenset("Add And BitwiseAnd BitwiseOr BitwiseXor Equal Max Mean Min Mul Or Sum Xor".split())  # noqa: SIM905
_LISTING = _COMMUTING | {"Concat", "Einsum"}  # No input of theirs is a mere setting.
_MOST_TRIES = 200_000  # and, for each node that a search starts from:
_TRIES_PER_START = 500
_NUMBER_TOLERANCE = 1e-3  # relative; enough for float16, and for a constant written to four digits


class Piece(NamedTuple):
    """What one call of a pattern stands for: a node, or an idiom."""

    nodes: Sequence[Node]
    inputs: Sequence[Value | None]
    outputs: Sequence[Value]


class Fit(NamedTuple):
    """One way in which the terms so far fit. Each field is in the order in which the pattern is written."""

    pieces: tuple[Piece, ...] = ()
    leaves: tuple[Value, ...] = ()
    variables: Mapping[str, Value] = {}


def names_operator(name: str, node: Node) -> bool:
    """A name with no domain means that operator in any domain."""
    return name == node.op_type or name == f"{node.domain or 'ai.onnx'}.{node.op_type}"


class Matcher:
    """`fixed` has the values that come from weights alone."""

    def __init__(self, graph: Graph, fixed: Container[Value]) -> None:
        self._graph = graph
        self._fixed = fixed
        self._tries_left = _MOST_TRIES

    def fits_ending_at(self, call: Call, node: Node) -> Iterator[Fit]:
        """At most one for each operator or idiom whose last node this is."""
        for piece in self._pieces_with(call.name, node):
            if piece.nodes[-1] is node:
                self._tries_left += _TRIES_PER_START
                fit = next(self._fit_piece(call, piece, Fit()), None)
                if fit:
                    yield fit

    def _pieces_with(self, name: str, node: Node) -> list[Piece]:
        if name in IDIOM_NAMES:
            return self._idioms.get((name, node), [])
        if node.graph is self._graph and names_operator(name, node):
            return [Piece((node,), node.inputs, node.makes)]
        return []

    @cached_property
    def _idioms(self) -> dict[tuple[str, Node], list[Piece]]:
        """By name and by each of their nodes."""
        found: dict[tuple[str, Node], list[Piece]] = {}
        for idiom in idioms_in(self._graph):
            piece = Piece(idiom.nodes, idiom.inputs, idiom.outputs)
            for node in idiom.nodes:
                found.setdefault((idiom.name, node), []).append(piece)
        return found

    def _fit_piece(self, call: Call, piece: Piece, fit: Fit) -> Iterator[Fit]:
        fit = fit._replace(pieces=(*fit.pieces, piece))
        terms, inputs = call.arguments, list(piece.inputs)
        if call.name in IDIOM_NAMES:
            # An idiom's weights are not among its inputs, and its spellings differ in how many they have.
            while len(terms) > len(inputs) and terms[-1] is Wildcard.WEIGHT:
                terms = terms[:-1]
        elif not call.takes_more and not self._may_leave_out(piece.nodes[0], len(terms)):
            return
        node = piece.nodes[0]
        commutes = call.name not in IDIOM_NAMES and not node.domain and node.op_type in _COMMUTING
        if commutes and len(terms) > len(inputs):
            return
        inputs += [None] * (len(terms) - len(inputs))
        yield from self._fit_all(terms, inputs, commutes, fit)

    def _may_leave_out(self, node: Node, written: int) -> bool:
        """Weights and settings at the end need not be written: `Conv(x)` is any Conv with stored weights."""
        rest = [value for value in node.inputs[written:] if value]
        if node.op_type in _LISTING:
            return not rest
        return all(value in self._fixed for value in rest)

    def _fit_all(
        self, terms: Sequence[Term], inputs: list[Value | None], commutes: bool, fit: Fit
    ) -> Iterator[Fit]:
        if not terms:
            yield fit
            return
        for position in range(len(inputs) if commutes else 1):
            rest = inputs[:position] + inputs[position + 1 :]
            for longer in self._fit_term(terms[0], inputs[position], fit):
                yield from self._fit_all(terms[1:], rest, commutes, longer)

    def _fit_term(self, term: Term, value: Value | None, fit: Fit) -> Iterator[Fit]:
        self._tries_left -= 1
        if self._tries_left < 0:
            raise Error("This pattern can be laid over the model in too many orders. Make it smaller.")
        if value is None:
            if term is Wildcard.ANY:
                yield fit
        elif isinstance(term, Call):
            for piece in self._pieces_with(term.name, value.producer) if value.producer else ():
                if value in piece.outputs:
                    yield from self._fit_piece(term, piece, fit)
        elif isinstance(term, Variable):
            if fit.variables.get(term.name, value) is value:
                yield Fit(fit.pieces, (*fit.leaves, value), {**fit.variables, term.name: value})
        elif term is Wildcard.ANY:
            yield fit._replace(leaves=(*fit.leaves, value))
        elif term is Wildcard.WEIGHT:
            if value in self._fixed:
                yield fit
        elif _holds_number(value, term):
            yield fit


def _holds_number(value: Value, number: float) -> bool:
    """Whether it is a constant of one element, which may have been cast on its way."""
    while value.producer and value.producer.op_type in ("CastLike", "Identity"):
        source = value.producer.input_at(0)
        if source is None or (source.producer and source.producer.position >= value.producer.position):
            return False
        value = source
    array = small_constant(value, most=1)
    if array is None or not array.size:
        return False
    if array.dtype.kind in "iub":
        return bool(array.item() == number)
    return bool(np.isclose(float(array.item()), number, rtol=_NUMBER_TOLERANCE, atol=0))
