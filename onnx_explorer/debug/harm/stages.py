"""Run a model with switches a stage at a time, so that what lies before a part is computed once. In the worker."""

import math
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, helper

from onnx_explorer.debug.harm.switches import is_flag
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.engines import Engine, open_engine
from onnx_explorer.runtime.kept import kept, let_go
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.seeding import draws_of
from onnx_explorer.runtime.stepping.held import Held
from onnx_explorer.runtime.stepping.segments import Segment, fed_name

_PURPOSE = "switches"


def flags_of(nodes: Sequence[Node]) -> set[str]:
    return {value.name for node in nodes for value in node.needs if is_flag(value.name)}


def stages_of(model: Model) -> list[list[Node]]:
    """More stages save more of each run, and each costs a run for every sample. The square root balances that.

    A random node is a stage of its own: only a new session draws the same numbers again.
    """
    size = math.isqrt(2 * len(flags_of(model.graph.nodes))) + 1
    stages: list[list[Node]] = [[]]
    switches = 0
    random = draws_of(model).before
    for node in model.graph.nodes:
        if stages[-1] and (switches >= size or node in random or stages[-1][-1] in random):
            stages.append([])
            switches = 0
        stages[-1].append(node)
        switches += bool(flags_of([node]))
    return stages


def run_switched(
    package: Package, options: Options, feeds: Mapping[str, Any], key: Hashable, on: set[str], live: set[int]
) -> list[Any]:
    """The outputs with the flags `on`, which lie in the `live` stages. Calls with one `key` have the same feeds."""
    stages = kept(package, _PURPOSE, lambda: _Stages(package, options))
    try:
        return stages.run(feeds, key, on, live)
    except BaseException:
        let_go(package, _PURPOSE)
        raise


class _Stages:
    """Switches keep the optimiser from fusing, so a stage that has none turned on runs without them.

    Only one stage at a time has a session with switches, and so the weights are in memory little more than once.
    """

    def __init__(self, package: Package, options: Options) -> None:
        self._package = package
        self._options = options
        self._model = package.model()
        random = draws_of(self._model).before
        self._segments = [
            Segment(nodes, lambda _: False, (), is_random=any(node in random for node in nodes))
            for nodes in stages_of(self._model)
        ]
        self._live: tuple[Hashable, Engine] | None = None
        self._plain: dict[Hashable, Engine] = {}
        self._before: tuple[Hashable, dict[Value, Held]] | None = (
            None  # the values before the first live stage
        )

    def run(self, feeds: Mapping[str, Any], key: Hashable, on: set[str], live: set[int]) -> list[Any]:
        first = min(live, default=0)
        if self._before is None or self._before[0] != (key, first):
            values = self._fed(feeds)
            for number in range(first):
                self._run_stage(number, values, (), is_live=False)
            self._before = (key, first), values
        values = dict(self._before[1])
        for number in range(first, len(self._segments)):
            self._run_stage(number, values, on, is_live=number in live)
        return [values[each].data if each in values else each.numpy() for each in self._model.outputs]

    def _fed(self, feeds: Mapping[str, Any]) -> dict[Value, Held]:
        inputs = [self._model.graph.values_by_name[name] for name in feeds]
        return {value: Held.of_feed(feeds[value.name], value.declared_type) for value in inputs}

    def _run_stage(self, number: int, values: dict[Value, Held], on: Container[str], is_live: bool) -> None:
        segment = self._segments[number]
        if not segment.gives:
            return
        inputs = {}
        for value in segment.takes:
            if is_flag(value.name):
                inputs[value] = Held(np.array(value.name in on))
            elif value in values:
                inputs[value] = values[value]
        engine = self._engine(number, inputs, is_live)
        made = engine.run({fed_name(value): held.data for value, held in inputs.items()})
        for value, data, words in zip(segment.gives, made, engine.output_types, strict=True):
            values[value] = Held.of_output(data, words)

    def _engine(self, number: int, inputs: Mapping[Value, Held], is_live: bool) -> Engine:
        if self._segments[number].is_random:
            return self._opened(number, inputs, is_live)
        key = number, *((value, held.signature) for value, held in inputs.items())
        if not is_live:
            if key not in self._plain:
                self._plain[key] = self._opened(number, inputs, is_live)
            return self._plain[key]
        if self._live is None or self._live[0] != key:
            self._live = None
            self._live = key, self._opened(number, inputs, is_live)
        return self._live[1]

    def _opened(self, number: int, inputs: Mapping[Value, Held], is_live: bool) -> Engine:
        proto = self._segments[number].as_model(self._model, {}, inputs, with_sizes=False)
        if not proto.functions:
            proto.functions.extend(self._model.skeleton.functions)
        if not is_live:
            _remove_switches(proto.graph)
        return open_engine(self._package.with_skeleton(proto), self._options)


def _remove_switches(graph: GraphProto) -> None:
    for node in graph.node:
        if node.op_type == "If" and is_flag(node.input[0]):
            (identity,) = helper.get_node_attr_value(node, "else_branch").node
            node.CopyFrom(helper.make_node("Identity", identity.input, node.output))
