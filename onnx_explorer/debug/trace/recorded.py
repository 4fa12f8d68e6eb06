"""The values of one run, by the model's own `Value`s."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnx_explorer.debug.trace.stored_values import as_tensor
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.records import Place
from onnx_explorer.runtime.stepper import Recording
from onnx_explorer.scratch import Folder
from onnx_explorer.tensors.tensor import Tensor


@dataclass(frozen=True)
class Recorded:
    """`places` is in the order of the run. `constants` are the outputs of Constant nodes, which stay in the model."""

    model: Model
    places: dict[Value, dict[Place, Any]]
    constants: dict[Value, None]
    folder: Folder  # It holds the values that are on disk.
    is_limited: bool

    @classmethod
    def of(
        cls,
        model: Model,
        feeds: Mapping[str, Any],
        recording: Recording,
        wanted: frozenset[str] | None,
        folder: Folder,
    ) -> "Recorded":
        places: dict[Value, dict[Place, Any]] = {
            model.graph.values_by_name[name]: {(): data} for name, data in feeds.items()
        }
        places = {value: each for value, each in places.items() if wanted is None or value.id in wanted}
        places |= {model.values_by_id[name]: each for name, each in recording.values.items()}
        ran = {model.graph, *(value.graph for value in places)}
        made = (
            v
            for node in model.nodes_by_id.values()
            if node.op_type == "Constant" and node.graph in ran
            for v in node.outputs
            if v
        )
        constants = {v: None for v in made if v.is_constant and (wanted is None or v.id in wanted)}
        return cls(model, places, constants, folder, wanted is not None)

    def at(self, value: Value, place: Place) -> Any:
        """What a node that runs at `place` sees of a value. Raises KeyError if that was not recorded."""
        places = self.places.get(value)
        if places is None and value.is_constant:
            return value.tensor()
        for length in range(len(place), -1, -1):
            if places and place[:length] in places:
                return places[place[:length]]
        raise KeyError(value.id)

    def tensor(self, value: Value | None, place: Place = ()) -> Tensor | None:
        try:
            return as_tensor(self.at(value, place), value.id) if value else None
        except KeyError:
            return None
