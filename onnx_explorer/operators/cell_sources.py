"""The input cells behind each output cell of a node, found by changing one input cell at a time."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.isolation import worker
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import Schema
from onnx_explorer.runtime.engines import open_engine
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package, packaged
from onnx_explorer.scratch import Folder
from onnx_explorer.tensors.dtypes import Array, category

# Inputs that choose among the data, and for which only small numbers are valid.
_CHOOSING = ("indices", "condition")


class InputCell(NamedTuple):
    position: int  # of the input, among the node's
    cell: int  # a flat index


# For each output, for each of its cells: the input cells that it depends on.
Sources: TypeAlias = list[dict[int, list[InputCell]]]


def sources_of(model: Model, schema: Schema, feeds: Mapping[str, Array], options: Options) -> Sources | None:
    """`model` is one node, all of whose inputs and outputs are tensors. None if it cannot be probed."""
    positions = {value.name: at for at, value in enumerate(model.nodes[0].inputs) if value}
    output_types = {formal.type_str for formal in schema.outputs}
    data_positions = [at for at, formal in enumerate(schema.inputs) if formal.type_str in output_types]
    data_names = {name for name, at in positions.items() if at in data_positions}
    try:
        return worker.call(_probe, packaged(model, Folder()), options, feeds, positions, data_names)
    except Error:
        return None


def _probe(
    package: Package,
    options: Options,
    feeds: Mapping[str, Array],
    positions: Mapping[str, int],
    data_names: Collection[str],
) -> Sources:
    """In the worker. `data_names` are the inputs that have an output's type."""
    scrambled = _scrambled_floats(feeds, data_names)
    prober = _Prober(package, options, {**feeds, **scrambled})
    sources: Sources = [{} for _ in prober.outputs]
    if prober.is_random():
        return sources
    for name, array in feeds.items():
        if name in _CHOOSING:
            replacements = (0, 1)
        elif name in scrambled:
            replacements = (100, -100)
        elif name in data_names and category(array.dtype) == "int":
            replacements = (100, 0)
        else:
            continue  # It is a setting, such as a shape.
        for cell in range(array.size):
            for output, output_cell in sorted(prober.affected_by(name, cell, replacements)):
                sources[output].setdefault(output_cell, []).append(InputCell(positions[name], cell))
    return sources


def _scrambled_floats(feeds: Mapping[str, Array], data_names: Collection[str]) -> dict[str, Array]:
    """Distinct numbers other than zero for each input of float data, so that chance hides no dependence."""
    random = np.random.default_rng(0)
    scrambled = {}
    for position, (name, array) in enumerate(feeds.items()):
        is_data = position == 0 or name in data_names or array.ndim > 1
        if is_data and category(array.dtype) == "float":
            scrambled[name] = np.asarray(0.5 + random.random(array.shape) / 4).astype(array.dtype)
    return scrambled


class _Prober:
    """Runs a node again, and tells which cells differ from its first run, each as (output, flat index)."""

    def __init__(self, package: Package, options: Options, feeds: dict[str, Array]) -> None:
        self._engine = open_engine(package, options)
        self._feeds = feeds
        self.outputs = self._engine.run(feeds)

    def is_random(self) -> bool:
        return bool(self._changed_by(self._feeds))

    def affected_by(self, name: str, cell: int, replacements: Collection[int]) -> set[tuple[int, int]]:
        affected = set()
        for replacement in replacements:
            array = self._feeds[name].copy()
            array.flat[cell] = np.array(replacement).astype(array.dtype)
            try:
                affected |= self._changed_by(self._feeds | {name: array})
            except Error:
                continue  # Such as an index that is out of range.
        return affected

    def _changed_by(self, feeds: dict[str, Array]) -> set[tuple[int, int]]:
        changed = set()
        for output, (before, after) in enumerate(zip(self.outputs, self._engine.run(feeds), strict=True)):
            if before.shape == after.shape:
                are_both_nan = (before != before) & (after != after)
                cells = np.flatnonzero((before != after) & ~are_both_nan)
                changed |= {(output, int(cell)) for cell in cells}
        return changed
