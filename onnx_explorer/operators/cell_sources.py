"""The input cells behind each output cell of a node, found by changing one input cell at a time."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.isolation import worker
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import Schema
from onnx_explorer.operators.input_roles import SCATTERS, InputRole, role_of
from onnx_explorer.runtime.engines import Engine, open_engine
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package, packaged
from onnx_explorer.scratch import Folder
from onnx_explorer.tensors.dtypes import Array, category

_MOST_SECONDS = 4  # of CPU time
_MOST_CHOICES = 16  # that are tried for an index
_MASKING = 1e4  # Added to a score, a number as large as this hides it.
# Scrambled data hides what these depend on: no single change makes two unequal numbers equal.
_TOLD_BY_EQUAL_DATA = ("Equal", "BitwiseAnd", "BitwiseOr")


class InputCell(NamedTuple):
    position: int  # of the input, among the node's
    cell: int  # a flat index


# For each output, for each of its cells: the input cells that it depends on.
Sources: TypeAlias = list[dict[int, list[InputCell]]]
_Feeds: TypeAlias = Mapping[str, Array]
_OutputCell: TypeAlias = tuple[int, int]  # the output's position, and a flat index


class _Plan(NamedTuple):
    op_type: str
    roles: Mapping[str, InputRole]  # by the name of a feed
    may_scramble: bool


def sources_of(model: Model, schema: Schema, feeds: _Feeds, options: Options) -> Sources | None:
    """`model` is one node, all of whose inputs and outputs are tensors.

    None if it cannot be probed: it is random or slow, or its data decide the shape of its result.
    """
    names = {
        at: value.name for at, value in enumerate(model.nodes[0].inputs) if value and value.name in feeds
    }
    roles = {name: role_of(at, schema) for at, name in names.items()}
    # Other data would take another path through a tree.
    plan = _Plan(schema.name, roles, may_scramble=not schema.name.startswith("TreeEnsemble"))
    try:
        reach = worker.call(_probe, packaged(model, Folder()), options, feeds, plan)
    except Error:
        return None
    by_position = {at: reach[name] for at, name in names.items()}
    if schema.name in SCATTERS:
        _add_destinations(by_position, {at: feeds[name] for at, name in names.items()}, schema.name)
    sources: Sources = [{} for _ in model.outputs]
    for position, cells in by_position.items():
        for cell, affected in sorted(cells.items()):
            for output, output_cell in affected:
                sources[output].setdefault(output_cell, []).append(InputCell(position, cell))
    return sources


def _add_destinations(
    reach: dict[int, dict[int, set[_OutputCell]]], inputs: Mapping[int, Array], op_type: str
) -> None:
    """An index is behind the cells that its updates are. A probe would add those that it might point at."""
    indices_at, updates_at = SCATTERS[op_type]
    if indices_at not in inputs or updates_at not in inputs or not inputs[indices_at].size:
        return
    indices, updates = inputs[indices_at], inputs[updates_at]
    width = indices.shape[-1] if op_type == "ScatterND" else 1
    updates_each = updates.size * width // indices.size
    for cell in range(indices.size):
        first = cell // width * updates_each
        written = [reach[updates_at].get(update, set()) for update in range(first, first + updates_each)]
        reach[indices_at][cell] = set().union(*written)


# In the worker.


def _probe(
    package: Package, options: Options, feeds: _Feeds, plan: _Plan
) -> dict[str, dict[int, set[_OutputCell]]]:
    """For each cell of each feed, the output cells that it can change."""
    engine = open_engine(package, options)
    deadline = time.process_time() + _MOST_SECONDS
    as_given = _Prober(engine, feeds)
    if as_given.is_random():
        raise Error("The node is random.")
    probers = [as_given, *_probers_on_other_data(engine, feeds, plan)]
    longest_axis = max(max(array.shape, default=1) for array in (*feeds.values(), *as_given.outputs))
    reach: dict[str, dict[int, set[_OutputCell]]] = {name: defaultdict(set) for name in plan.roles}
    for name, role in plan.roles.items():
        if role not in (InputRole.DATA, InputRole.STEERING):
            continue
        for cell in range(feeds[name].size):
            if role is InputRole.DATA:
                replacements = _other_data(feeds[name], plan.op_type)
            else:
                replacements = _other_directions(feeds[name], cell, longest_axis)
            for prober in probers:
                reach[name][cell] |= prober.affected_by(name, cell, replacements, role)
            if time.process_time() > deadline:
                raise Error("The node is too slow to probe.")
    return reach


def _probers_on_other_data(engine: Engine, feeds: _Feeds, plan: _Plan) -> Iterator["_Prober"]:
    """The given data can hide a dependence by chance, as a weight of 0 does."""
    if not plan.may_scramble:
        return
    data = {name: feeds[name] for name, role in plan.roles.items() if role is InputRole.DATA}
    random = np.random.default_rng(0)
    variants = [{name: _scrambled(array, random) for name, array in data.items()}]
    if plan.op_type in _TOLD_BY_EQUAL_DATA or all(array.dtype == bool for array in data.values()):
        variants += [{name: _filled(array, fill) for name, array in data.items()} for fill in (0, -1)]
    for variant in variants:
        try:
            yield _Prober(engine, {**feeds, **variant})
        except Error:
            continue  # The operator takes only certain data.


def _scrambled(array: Array, random: np.random.Generator) -> Array:
    """Distinct values other than zero. A mask stays as it is, since it says what is left out."""
    kind = category(array.dtype)
    if kind == "float":
        is_masking = array.astype(np.float64) <= -_MASKING
        return np.where(is_masking, array, np.asarray(0.5 + random.random(array.shape) / 4, array.dtype))
    if kind == "int":
        return (1 + random.permutation(array.size) % 99).reshape(array.shape).astype(array.dtype)
    return array


def _filled(array: Array, fill: int) -> Array:
    if category(array.dtype) == "string":
        return np.full(array.shape, str(fill), object)
    return np.full(array.shape, fill).astype(array.dtype)


def _other_data(array: Array, op_type: str) -> Sequence[object]:
    kind = category(array.dtype)
    if kind == "string":
        return ("?", "")
    if kind == "bool":
        return (False, True)
    if op_type in ("IsNaN", "IsInf"):
        return (0, np.nan, np.inf, -np.inf)
    if kind == "int" and op_type in ("Div", "Mod"):
        return (100, -100, 1)  # Dividing by 0 can crash the runtime.
    return (100, -100, 0)


def _other_directions(array: Array, cell: int, longest_axis: int) -> Sequence[object]:
    kind = category(array.dtype)
    if kind == "bool":
        return (False, True)
    indices = range(min(longest_axis, _MOST_CHOICES))
    if kind == "float":
        return (array.flat[cell] - 0.4, array.flat[cell] + 0.4, -1, *indices)
    return indices


class _Prober:
    """Runs a node again, and tells which cells differ from its first run."""

    def __init__(self, engine: Engine, feeds: _Feeds) -> None:
        self._engine = engine
        self._feeds = feeds
        self.outputs = engine.run(feeds)

    def is_random(self) -> bool:
        return any(self._changed(self._engine.run(self._feeds)) for _ in range(4))

    def affected_by(
        self, name: str, cell: int, replacements: Sequence[object], role: InputRole
    ) -> set[_OutputCell]:
        affected = set()
        for replacement in replacements:
            array = self._feeds[name].copy()
            array.flat[cell] = np.array(replacement).astype(array.dtype)[()]
            try:
                outputs = self._engine.run({**self._feeds, name: array})
            except Error:
                continue  # Such as an index that is out of range.
            if [each.shape for each in outputs] == [each.shape for each in self.outputs]:
                affected |= self._changed(outputs)
            elif role is InputRole.DATA:
                raise Error("The data decide the shape of the result.")
        return affected

    def _changed(self, outputs: Sequence[Array]) -> set[_OutputCell]:
        changed = set()
        for output, (before, after) in enumerate(zip(self.outputs, outputs, strict=True)):
            are_both_nan = (before != before) & (after != after)
            cells = np.flatnonzero((before != after) & ~are_both_nan)
            changed |= {(output, cell) for cell in cells.tolist()}
        return changed
