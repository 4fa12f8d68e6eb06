"""Which of a model's values each activation of the module is.

The nodes of a module leave a few candidates. Their numbers decide, since exporters merge calls, drop outputs and
change their order.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from onnx_explorer.debug.compare.pytorch.hooks import Activation, Call, ModuleRun, Submodule
from onnx_explorer.debug.compare.pytorch.module_nodes import ModuleNodes, nodes_of_modules
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.tensors.dtypes import Array, as_real, category

_LINEAR = re.compile("Conv|Linear|Gemm|MatMul")  # in the name of a module's class, or of an operator
_SAMPLE = 512  # elements, by which candidates are told apart
_LARGEST = 1e30
# Distances, as `_distances` gives them:
_ANY = np.inf  # for a module's first output or only input, which must be among the candidates
_ALIKE = 0.05  # for its others, which the export may not have
_NEAR = 1e-3  # for a value that is taken before one that the nodes point to
_EQUAL = 1e-6  # for a value anywhere in the model


class ActivationValues:
    """`pairs` has the result. `folded` has, by a BatchNorm's output, the call that the exporter folded it into."""

    def __init__(self, run: ModuleRun, recorded: Recorded) -> None:
        self.pairs: dict[Activation, Value] = {}
        self.folded: dict[Activation, Call] = {}
        self.nodes: ModuleNodes = nodes_of_modules(recorded.model, run.root.module)
        self._run = run
        self._recorded = recorded
        self._samples: dict[Activation | Value, Array] = {}
        self._tensors = {}
        for value in (*recorded.places, *recorded.model.outputs):
            if value.graph.is_main and (value.producer or value in recorded.model.outputs):
                tensors = recorded.real_tensors(value)
                if len(tensors) == 1:
                    self._tensors[value] = tensors[0]

        self._fold_batch_norms()
        lost = {each for call in self.folded.values() for each in call.outputs}
        self.activations = [each for each in run.activations if each.maker and each not in lost]
        self.outputs = self._paired_outputs()
        self.pairs = {activation: value for value, activation in self.outputs.items()}
        self.pairs |= self._nearest(self._candidates())
        self._pair_equal()

    def _fold_batch_norms(self) -> None:
        """The one node is named after either module, and computes only the later one's output."""
        for module in self._run.modules:
            for call in module.calls:
                if not (module.is_batch_norm and call.inputs and call.outputs) or call.inputs[0].is_input:
                    continue
                before = call.inputs[0].call
                if self._are_one_node(before.module, module):
                    self.folded[call.outputs[0]] = before
        for activation, before in self.folded.items():
            modules = activation.call.module, before.module
            calls = self.nodes.get(modules[0]) or self.nodes[modules[1]]
            self.nodes.update(dict.fromkeys(modules, calls))

    def _are_one_node(self, linear: Submodule, norm: Submodule) -> bool:
        if linear.callees or not _LINEAR.search(linear.kind):
            return False
        if norm not in self.nodes:
            return linear in self.nodes
        return any(_LINEAR.search(node.op_type) for nodes in self.nodes[norm] for node in nodes)

    def _paired_outputs(self) -> dict[Value, Activation]:
        """By name, and else in order. Where their numbers differ, each of the model's takes the nearest."""
        ours, theirs = self._recorded.model.outputs, self._run.root.outputs
        by_name = {
            place.removeprefix("."): each for place, each in zip(self._run.output_places, theirs, strict=True)
        }
        paired = {value: by_name[value.name] for value in ours if value.name in by_name}
        values = [value for value in ours if value not in paired]
        activations = [each for each in theirs if each not in paired.values()]
        if len(values) == len(activations):
            return paired | dict(zip(values, activations, strict=True))
        limit = _ANY if 1 in (len(ours), len(theirs)) else _ALIKE
        nearest = self._nearest({each: dict.fromkeys(values, limit) for each in activations})
        return paired | {value: activation for activation, value in nearest.items()}

    def _candidates(self) -> dict[Activation, dict[Value, float]]:
        """For each activation: the values that it may be, each with the distance up to which it is taken for it."""
        found: dict[Activation, dict[Value, float]] = {each: {} for each in self.activations}

        def offer(activations: Sequence[Activation], values: Collection[Value], first_limit: float) -> None:
            for position, activation in enumerate(activations):
                limits = found.get(activation, {})
                limit = _ALIKE if position else first_limit
                limits.update({value: max(limit, limits.get(value, 0)) for value in values})

        for module, groups in self.nodes.items():
            leaving = dict.fromkeys(value for nodes in groups for value in _leaving(nodes))
            results = dict.fromkeys(value for nodes in groups for value in _results(nodes))
            entering = dict.fromkeys(value for nodes in groups for value in _entering(nodes))
            inner = []
            if len(groups) < len(module.calls):  # One call may then lead straight into the next.
                inner = [value for nodes in groups for node in nodes for value in node.makes]
            for call in module.calls:
                is_passed_through = bool(call.outputs) and call.outputs[0] in call.inputs
                offer(call.outputs, [*inner, *leaving], _ALIKE)
                offer(call.outputs, results, _ALIKE if is_passed_through else _ANY)
                offer(call.inputs, entering, _ANY if len(call.inputs) == 1 else _ALIKE)
        return found

    def _pair_equal(self) -> None:
        """For nodes that lost their module's name, as a fusion's or a simplifier's do."""
        by_shape: dict[tuple[int, ...], dict[Value, float]] = defaultdict(dict)
        taken = set(self.pairs.values())
        for value, tensor in self._tensors.items():
            if value not in taken:
                by_shape[tensor.shape][value] = _EQUAL
        left = [each for each in self.activations if each not in self.pairs and np.ptp(self._sample(each))]
        self.pairs |= self._nearest({each: by_shape[each.array.shape] for each in left})

    def _nearest(self, candidates: Mapping[Activation, Mapping[Value, float]]) -> dict[Activation, Value]:
        """The nearest pairs first, so that no activation takes a value that another one explains better."""
        offers = []
        taken = set(self.pairs.values())
        for activation, limits in candidates.items():
            values = [value for value in limits if value not in taken and self._fits(activation, value)]
            if activation in self.pairs or not values:
                continue
            distances = _distances(
                self._sample(activation), np.stack([self._sample(each) for each in values])
            )
            for distance, value in zip(distances.tolist(), values, strict=True):
                # A result that is all wrong must not lose to a step on the way that still looks alike.
                is_doubtful = limits[value] != _ANY and distance > _NEAR
                if distance <= limits[value]:
                    offers.append(((is_doubtful, round(distance, 7)), activation, value))
        pairs = {}
        for _, activation, value in sorted(offers, key=lambda offer: offer[0]):
            if activation not in pairs and value not in taken:
                pairs[activation] = value
                taken.add(value)
        return pairs

    def _fits(self, activation: Activation, value: Value) -> bool:
        tensor, array = self._tensors.get(value), activation.array
        if tensor is None or tensor.shape != array.shape:
            return False
        return category(tensor.dtype) == category(array.dtype)

    def _sample(self, thing: Activation | Value) -> Array:
        if thing not in self._samples:
            array = self._tensors[thing].numpy() if isinstance(thing, Value) else thing.array
            flat = array.reshape(-1) if array.size else np.zeros(1)
            if flat.size > _SAMPLE:  # An even stride could fall on one channel only.
                flat = flat[np.random.default_rng(0).integers(flat.size, size=_SAMPLE)]
            self._samples[thing] = np.nan_to_num(as_real(flat).astype(np.float64)).clip(-_LARGEST, _LARGEST)
        return self._samples[thing]

    def pair_other_shapes(self) -> None:
        """Where a module gives one tensor and its nodes one value of another shape, take that for its output."""
        taken = set(self.pairs.values())
        for activation in self.activations:
            call = activation.call
            if activation in self.pairs or call.outputs != [activation]:
                continue
            values = [value for nodes in self.nodes.get(call.module, ()) for value in _results(nodes)]
            if len(values) == 1 and values[0] in self._tensors and values[0] not in taken:
                self.pairs[activation] = values[0]
                taken.add(values[0])


def _distances(sample: Array, others: Array) -> Array:
    """Mostly the angle, which an earlier fault of scale does not change. 0 for equal ones, and about 1 for unrelated."""
    tiny = np.finfo(np.float32).tiny
    size, sizes = np.linalg.norm(sample) + tiny, np.linalg.norm(others, axis=1) + tiny
    angles = np.square(others / sizes[:, None] - sample / size).sum(axis=1) / 2
    distances: Array = angles + 0.01 * np.linalg.norm(others - sample, axis=1) / (size + sizes)
    return distances


def _leaving(nodes: list[Node]) -> Iterable[Value]:
    """Not one whose shape alone is used outside, as when an exporter shares a Shape node between modules."""
    inside = set(nodes)
    for node in nodes:
        for value in node.makes:
            users = (user for user in value.consumers if user not in inside and user.op_type != "Shape")
            if not value.is_constant and (value in value.graph.outputs or any(users)):
                yield value


def _results(nodes: list[Node]) -> Iterable[Value]:
    """Those that leave, without the steps on the way that an exporter lets other modules share."""
    inside = set(nodes)
    for value in _leaving(nodes):
        if not any(user in inside and user.op_type != "Shape" for user in value.consumers):
            yield value


def _entering(nodes: list[Node]) -> Iterable[Value]:
    inside = set(nodes)
    return (value for node in nodes for value in node.needs if value.producer not in inside)
