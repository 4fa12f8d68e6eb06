"""The values of one run, by the model's own `Value`s."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

from onnx_explorer.debug.trace.stored_values import as_tensor, nested, tensors_in
from onnx_explorer.debug.trace.values_file import ValuesFile
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.quantisation import quantisation_of
from onnx_explorer.runtime.stepping import flow
from onnx_explorer.runtime.stepping.records import Place, Recording, loaded, spilled_bytes
from onnx_explorer.tensors.quantised import Dequantised
from onnx_explorer.tensors.tensor import Tensor

T = TypeVar("T")


def seen_from(place: Place, by_place: Mapping[Place, T]) -> T:
    """What a node at `place` sees of a value: that pass's, or one from outside its loops. Raises KeyError."""
    for length in range(len(place), -1, -1):
        if place[:length] in by_place:
            return by_place[place[:length]]
    raise KeyError(place)


class Recorded:
    """`places` has each value as it was stored, in the order of the run."""

    def __init__(
        self,
        model: Model,
        feeds: Mapping[str, Any],
        recording: Recording,
        wanted: frozenset[str] | None,
        file: ValuesFile,
        memory: int,
    ) -> None:
        self.model = model
        self.is_limited = wanted is not None
        self.places: dict[Value, dict[Place, Any]] = {}
        self.overridden = {model.values_by_id[name]: each for name, each in recording.overridden.items()}
        self.entries = recording.entries
        self._failure = recording.failure
        self._wanted = wanted
        self._file = file
        self._room = memory
        self._read: dict[Value, Any] = {}
        for name, data in feeds.items():
            value = model.graph.values_by_name[name]
            if self.is_wanted(value) or value.is_constant:  # Its default must not pass for the feed.
                self.places[value] = {(): data}
        for name, places in recording.values.items():
            self.places[model.values_by_id[name]] = places

    def is_wanted(self, value: Value) -> bool:
        return self._wanted is None or value.id in self._wanted

    def has_failed_at(self, node: Node, place: Place) -> bool:
        failure = self._failure
        return failure is not None and failure.node == node.id and failure.place == place

    def is_overridden(self, value: Value, place: Place) -> bool:
        return value in self.overridden and place in self.overridden[value].places

    @cached_property
    def constants(self) -> dict[Value, None]:
        """The outputs of the Constant nodes in the graphs that ran. They stay in the model."""
        ran = {self.model.graph, *(value.graph for value in self.places)}
        nodes = (node for node in self.model.nodes_by_id.values() if node.graph in ran)
        made = (value for node in nodes for value in node.makes)
        stored = (value for value in made if value.is_constant and value not in self.places)
        return dict.fromkeys(filter(self.is_wanted, stored))

    def why_missing(self, value: Value, has_failed: bool) -> str:
        """A sentence about a value that was not recorded."""
        if not self.is_wanted(value):
            return "It was left out by values=."
        if value.origin == "undefined":
            return "No input, weight or node defines it."
        if value.graph.is_main:
            return "The run failed before it was made." if has_failed else "Nothing made it in this run."
        if has_failed:
            return (
                "The run failed before it was made, or it is in a branch, loop or function that did not run."
            )
        if any(graph.owner and not flow.rule_for(graph.owner) for graph in value.graph.enclosing()):
            return "It is in a body that cannot be traced."
        return "It is in a branch, loop or function that did not run."

    def read(self, value: Value) -> Any:
        """As a user gets it. What comes from the file stays in memory while there is room."""
        if value in self._read:
            return self._read[value]
        stored = nested(self.places[value])
        data, size = loaded(stored), spilled_bytes(stored)
        if 0 < size <= self._room:
            self._room -= size
            self._read[value] = data
        return data

    def passes(self, value: Value) -> Mapping[Place, Any]:
        """A weight has one. Empty for a value that was not recorded."""
        if value in self.places:
            return self.places[value]
        return {(): value.tensor()} if value.is_constant else {}

    def at(self, value: Value, place: Place) -> Any:
        """What a node that runs at `place` sees of a value. Raises KeyError if that was not recorded."""
        return seen_from(place, self.passes(value))

    def tensor(self, value: Value | None, place: Place = ()) -> Tensor | None:
        if value is None:
            return None
        try:
            return as_tensor(self.at(value, place), value.id)
        except KeyError:
            return None

    def real_tensors(self, value: Value) -> list[Tensor]:
        """A tensor for each pass or item. A quantised one is read through its scale and zero point."""
        found: list[Tensor] = []
        for place, stored in self.passes(value).items():
            tensors = list(tensors_in(stored))
            if len(tensors) == 1:
                real = self.real_tensor(value, tensors[0], place)
                tensors = [real] if real else []
            found += tensors
        return found

    def real_tensor(self, value: Value, tensor: Tensor, place: Place) -> Tensor | None:
        """What a value held at `place`, read through its scale if it has one. None if that does not fit it."""
        how = quantisation_of(value) if _may_be_quantised(tensor) else None
        scale = self.tensor(how.scale, place) if how else None
        if how is None or scale is None:
            return tensor
        try:
            return Dequantised(tensor, scale, self.tensor(how.zero, place), how.axis, how.block, how.dtype)
        except Error:
            return None


def _may_be_quantised(tensor: Tensor) -> bool:
    return tensor.dtype.itemsize <= 2 and tensor.dtype.name not in ("float16", "bfloat16", "bool")
