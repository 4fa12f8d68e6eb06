"""One edit in which a user's function builds nodes for some places of a model."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import FunctionProto, GraphProto, NodeProto, ValueInfoProto

from onnx_explorer.builder.edit_builder import EditBuilder, OpsetTooOldError
from onnx_explorer.builder.var import Var
from onnx_explorer.edit.changes import End
from onnx_explorer.edit.splicing.neighbourhood import name_prefix, take_on_scope
from onnx_explorer.edit.splicing.new_faults import check_new_conflicts
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.edit.wiring import names_used
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import attribute_tensors, domain_of, nested, typed_info
from onnx_explorer.model.weights import Weights
from onnx_explorer.shapes.explain import public
from onnx_explorer.shapes.known import Known
from onnx_explorer.tensors.arrays import is_literal, typed_literal
from onnx_explorer.tensors.dtypes import dtype_of
from onnx_explorer.wording import shorten, text

Make: TypeAlias = Callable[..., object]

_FIRST_IR_WITH_FUNCTIONS = 8


class Built(NamedTuple):
    """What the user's function made for one place."""

    graph: Graph
    holder: GraphProto  # the new nodes, weights and inputs
    results: list[Var]

    @property
    def made(self) -> set[str]:
        return {text(name) for node in self.holder.node for name in node.output}


def check_callable(make: object, example: str) -> None:
    if not callable(make):
        raise Error(f"make is a function, such as {example}, not {shorten(repr(make), 60)}.")


def takes(make: Make, count: int) -> bool:
    """Whether it can be called with the builder and that many values."""
    try:
        inspect.signature(make).bind(*range(1 + count))
    except TypeError:
        return False
    return True


@contextlib.contextmanager
def naming(place: str) -> Iterator[None]:
    """Lead an error with the place that it arose at. It keeps its traceback through the user's function."""
    try:
        yield
    except OpsetTooOldError:
        raise
    except Error as error:
        raise Error(f"{place}: {error}").with_traceback(error.__traceback__) from None


class Splice:
    """Call `build` and `adopt` for each place, link the results in `transaction`, and `finish`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.transaction = Transaction(model)
        self.builder = EditBuilder(model)
        self.taken: set[Value] = set()  # the model's values that the new nodes take, or pass on
        self._extension = self.builder.extension
        self._functions = {(each.domain, each.name): each for each in model.functions}
        self._inputs: dict[str, ValueInfoProto] = {}
        self._changes_of_type: dict[str, str] = {}  # by value id, in words
        self._may_change_shapes = False

    @property
    def called(self) -> set[Function]:
        """The model's functions that the new nodes may call."""
        return {function for key, function in self._functions.items() if key in self.builder.operators_used}

    def build(
        self, make: Make, arguments: Sequence[Value | None], olds: Sequence[Value], near: Sequence[Node]
    ) -> Built | None:
        """Call `make` for the successors of `olds`. None if it builds and returns nothing.

        The new nodes join the group of the nodes in `near`.
        """
        extension, graph = self._extension, olds[0].graph
        extension.start(graph, name_prefix(near))
        returned = make(self.builder, *(value and extension.borrow(value) for value in arguments))
        holder = extension.main.proto
        if returned is None and not holder.node:
            return None
        several = returned if isinstance(returned, tuple | list) else [returned]
        if not several or any(each is None for each in several):
            raise Error("The function returned nothing. Return the new value.")
        results = [self._as_var(each, olds[min(at, len(olds) - 1)]) for at, each in enumerate(several)]
        take_on_scope(holder, near)
        return Built(graph, holder, results)

    def _as_var(self, returned: object, old: Value) -> Var:
        dtype = dtype_of(self._extension.known(old).element)
        if dtype is not None and isinstance(returned, int | float) and is_literal(returned):
            returned = typed_literal(np.array(returned), dtype, "The result")
        (result,) = self._extension.as_inputs([returned], None)
        assert result is not None
        return result

    def adopt(self, built: Built) -> None:
        """Give the model all that the new nodes need: weights, inputs and imports."""
        graph, holder = built.graph, built.holder
        self._move_payloads(holder)
        names = names_used(holder) | {result.name for result in built.results}
        self.taken.update(filter(None, map(graph.visible_value, names)))
        for tensor in holder.initializer:
            if text(tensor.name) in names:
                self.transaction.add_weight(tensor)
        for info in holder.input:
            if self._inputs.setdefault(info.name, info) != info:
                raise Error(f"The input {info.name!r} is given two types. Give it one, or use two names.")
        for body in nested([holder]):
            for node in body.node:
                self._import(graph, node)

    def note_types(self, old: Value, new: Var, name: str | None) -> None:
        """`new` takes the place of `old`. Under `name`, if any, it inherits the old type where it has none."""
        extension = self._extension
        before = extension.known(old)
        if name and not new.known.is_typed and before.is_typed and old not in old.graph.outputs:
            # Nothing knows a custom operator's type, and the nodes after it were written for the old one.
            stated = public(before, extension.size_names)
            self.transaction.store_type(old.graph, typed_info(name, stated.type_proto()))
        is_sure = before.shape is not None and (before.contents is not None or not before.is_small)
        if new.known.is_typed and not (is_sure and new.known == before and old.graph.outermost.is_main):
            self._may_change_shapes = True
        was, now = self._type_text(before), self._type_text(new.known)
        if was and now and was != now:
            self._changes_of_type[old.id] = f"{old.id!r} was {was}, and its successor is {now}."

    def finish(self) -> Model:
        self._add_functions()
        self._declare_inputs()
        edited = self.transaction.commit(infer_shapes=self._may_change_shapes)
        check_new_conflicts(edited, self._extension.surroundings.findings, self._changes_of_type)
        return edited.model

    def _type_text(self, known: Known) -> str:
        return str(public(known, self._extension.size_names).value_type() or "")

    def _move_payloads(self, holder: GraphProto | FunctionProto) -> None:
        """The builder has lifted large tensors into a list of its own."""
        built = Weights(tuple(self._extension.lifted))
        for body in nested([holder]):
            tensors = [each for node in body.node for it in node.attribute for each in attribute_tensors(it)]
            if isinstance(body, GraphProto):
                tensors += body.initializer
            for tensor in tensors:
                if tensor.external_data:
                    payload = built.payload(tensor)
                    assert payload
                    self.transaction.draft.attach(tensor, payload)

    def _import(self, graph: Graph, node: NodeProto) -> None:
        domain = domain_of(node.domain)
        self.transaction.import_domain(graph, domain, self._extension.opsets[domain])

    def _add_functions(self) -> None:
        """Those that `b.function` defined."""
        proto = self.transaction.draft.proto
        for key, function in self._extension.functions.items():
            if key in self._functions:
                continue
            self._move_payloads(function)
            proto.functions.append(function)
            proto.ir_version = max(proto.ir_version, _FIRST_IR_WITH_FUNCTIONS)
            for entry in function.opset_import:
                self.transaction.import_domain(self.model.graph, domain_of(entry.domain), entry.version)

    def _declare_inputs(self) -> None:
        """Those that `b.input` added, or gave another type."""
        added = dict(self._inputs)
        ends = []
        for end in self.transaction.inputs:
            info = added.pop(end.value.name, None)
            if info is None:
                ends.append(end)
            else:
                ends.append(End(end.value, info))
                self._may_change_shapes = True
        self.transaction.inputs = ends
        for info in added.values():
            self.transaction.add_input(info)
