"""What the nodes that take an input need of its numbers, so that a generated feed is valid for them."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from onnx_explorer.model.dimensions import InputShapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import reachable
from onnx_explorer.runtime.valid_settings import SETTINGS, Use
from onnx_explorer.shapes.held_sizes import held_sizes
from onnx_explorer.shapes.infer import with_inferred
from onnx_explorer.tensors.dtypes import Array

# Their output holds numbers of their first input, and no others.
PASSING_ON = (
    "Cast",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
)
_LONGEST_SETTING = 1_000_000
_LOSSES = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")


class InputNeeds:
    """`shapes` has the sizes that were chosen for the inputs, and `sizes` those of the named dimensions."""

    def __init__(self, model: Model, shapes: InputShapes, sizes: Mapping[str, int]) -> None:
        self._model = model
        self._shapes = shapes
        self._sizes = sizes

    def setting(self, value: Value, shape: tuple[int, ...]) -> Array | None:
        """For an input that steers a node, such as axes or a target shape: numbers that the node accepts."""
        count = math.prod(shape)
        if not 0 < count <= _LONGEST_SETTING:
            return None
        held = [formula.at(self._sizes) for formula in held_sizes(self._model).get(value.name, ())]
        # Attention's own rule is exact, even where what is held names a dimension that was cut away.
        is_length = any(node.op_type == "GroupQueryAttention" for node in value.consumers)
        if len(held) == count and None not in held and not is_length:
            return np.reshape(np.array(held), shape)
        for node, position in _uses(value):
            rule = SETTINGS.get((_operator(node), position))
            if rule is None:
                continue
            try:
                numbers = rule(Use(node, count, self._plain_shape, self._sizes))
            except (IndexError, ZeroDivisionError):
                continue  # A size that it needs is unknown, or the node is malformed.
            if len(numbers) in (1, count):
                return np.resize(numbers, shape)
        return None

    def lowest(self, value: Value) -> int:
        """Where floats begin."""
        return int(any(node.op_type == "Acosh" for node, _ in _uses(value)))

    def index_limit(self, value: Value, shape: tuple[int, ...]) -> int | None:
        """The size of the smallest axis that the value indexes. 1 where it is unknown, so that only 0 is used."""
        limits = []
        for node, position in _uses(value):
            table = node.input_at(0)
            if table and position == 1 and (axes := _indexed_axes(node, shape)):
                sizes = self._plain_shape(_before_conversion(table))
                limits += [sizes[axis] if -len(sizes) <= axis < len(sizes) else 1 for axis in axes]
        return max(1, min(limits)) if limits else None

    def _plain_shape(self, value: Value | None) -> tuple[int, ...]:
        """Empty unless every size is known."""
        if value is None:
            return ()
        shape = self._shapes.get(value.name, value.shape) if value.graph.is_main else value.shape
        if shape is None or not all(isinstance(size, int) for size in shape):
            inferred = self._inferred.values_by_id.get(value.id)
            shape = inferred.shape if inferred else None
        sizes = tuple(size for size in shape or () if isinstance(size, int))
        return sizes if sizes == shape else ()

    @cached_property
    def _inferred(self) -> Model:
        return with_inferred(self._model, self._shapes)


def _operator(node: Node) -> str:
    return "Reduce" if node.op_type.startswith("Reduce") else node.op_type


def _uses(start: Value) -> Iterator[tuple[Node, int]]:
    """Each node that takes the value's numbers, and as which of its inputs."""
    for value in reachable([start], _passed_on):
        for node in value.consumers:
            if not node.callee:
                yield from ((node, position) for position, each in enumerate(node.inputs) if each is value)


def _passed_on(value: Value) -> Iterator[Value]:
    """The values that hold the same numbers, one node later or inside a function."""
    for node in value.consumers:
        if node.callee:
            pairs = zip(node.inputs, node.callee.inputs, strict=False)
            yield from (inner for given, inner in pairs if given is value)
        elif node.op_type in PASSING_ON and node.input_at(0) is value:
            yield from node.makes


def _indexed_axes(node: Node, index_shape: tuple[int, ...]) -> range:
    """The axes of its first input that its second one indexes."""
    if node.op_type in ("GatherND", "ScatterND"):
        first = node.int_attribute("batch_dims", 0)
        indices = node.input_at(1)
        depth = ((indices and indices.shape) or index_shape or (1,))[-1]
        return range(first, first + min(depth if isinstance(depth, int) else math.prod(index_shape[-1:]), 64))
    if node.op_type.startswith(("Gather", "Scatter")):
        axis = node.int_attribute("axis", node.int_attribute("gather_axis", 0))
        return range(axis, axis + 1)
    return range(1, 2) if node.op_type in _LOSSES else range(0)


def _before_conversion(table: Value) -> Value:
    def source(value: Value) -> list[Value]:
        node = value.producer
        return node.needs[:1] if node and node.op_type in ("DequantizeLinear", "Cast") else []

    return reachable([table], source)[-1]
