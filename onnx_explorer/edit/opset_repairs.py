"""The steps between opsets at which onnx's converter changes what a node computes, and how we take them instead."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from onnx_explorer.edit.opset_refusals import fixed_numbers, refusal
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.shapes.infer import Types
from onnx_explorer.tensors.dtypes import Array, dtype_of

Step: TypeAlias = tuple[int, int]  # from one opset to the next, up or down

_SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")
_BROADCASTING = ("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less")
_REDUCTIONS = [
    f"Reduce{each}" for each in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")
]


@dataclass
class Rewrite:
    """One node, and the nodes of the next opset that take its place."""

    node: Node
    types: Types
    fresh_name: Callable[[str], str]
    nodes: list[NodeProto] = field(default_factory=list)

    @property
    def inputs(self) -> list[str]:
        return [value.name if value else "" for value in self.node.inputs]

    @property
    def data(self) -> Value:
        """The node's first input."""
        return self.needed_input(0)

    @property
    def rank(self) -> int | None:
        shape = self.types.known(self.data).shape
        return None if shape is None else len(shape)

    def needed_input(self, position: int) -> Value:
        value = self.node.input_at(position)
        if value is None:
            raise refusal(self.node, f"it lacks input {position}")
        return value

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a helping node. Returns the name of its output."""
        name = self.fresh_name(f"{self.node.name or self.node.op_type}_{op_type}")
        output = self.fresh_name(f"{name}_output")
        self.nodes.append(helper.make_node(op_type, inputs, [output], name, **attributes))
        return output

    def constant(self, values: Array) -> str:
        return self.add("Constant", value=numpy_helper.from_array(values))

    def add_itself(self, *inputs: str, **attributes: Any) -> str:
        """Add the node with other inputs and attributes, where None removes one. Returns the name of its output."""
        copy = NodeProto()
        copy.CopyFrom(self.node.proto)
        copy.input[:] = inputs
        copy.output[:1] = [self.fresh_name(f"{self.node.name or self.node.op_type}_output")]
        del copy.attribute[:]
        copy.attribute.extend(each for each in self.node.proto.attribute if each.name not in attributes)
        copy.attribute.extend(
            helper.make_attribute(name, value) for name, value in attributes.items() if value is not None
        )
        self.nodes.append(copy)
        return str(copy.output[0])

    def scalar_like_data(self, number: float) -> str:
        dtype = dtype_of(self.types.known(self.data).element) or np.dtype(np.float32)
        with np.errstate(over="ignore"):
            return self.constant(np.array(number).astype(dtype))


def _second_input_from_axis(rewrite: Rewrite, axis: int) -> str:
    """From opset 7 on shapes are lined up at their ends, so one that begins at `axis` gets ones after it."""
    second, rank = rewrite.needed_input(1), rewrite.rank
    shape = rewrite.types.known(second).shape
    if rank is None or shape is None:
        raise refusal(rewrite.node, "opset 7 lines its inputs up otherwise, and their ranks are unknown")
    start = axis + rank if axis < 0 else axis
    added = list(range(len(shape), rank - start))
    if not added or all(size == 1 for size in shape):
        return second.name
    return rewrite.add("Unsqueeze", second.name, axes=added)


def _broadcasting_from_the_end(rewrite: Rewrite) -> None:
    node = rewrite.node
    second = rewrite.needed_input(1).name
    if node.attribute("broadcast") and node.attribute("axis") is not None:
        second = _second_input_from_axis(rewrite, node.int_attribute("axis", 0))
    rewrite.add_itself(rewrite.data.name, second, broadcast=None, axis=None)


def _slope_by_channel(rewrite: Rewrite) -> None:
    """Before opset 7 a list of slopes has one for each channel."""
    shape = rewrite.types.known(rewrite.needed_input(1)).shape
    if shape is None or len(shape) == 1:
        rewrite.add_itself(rewrite.data.name, _second_input_from_axis(rewrite, 1))


def _softmax_along_one_axis(rewrite: Rewrite) -> None:
    """Before opset 13 it works on all axes from `axis` on, as one."""
    axis, rank, data = rewrite.node.int_attribute("axis", 1), rewrite.rank, rewrite.data.name
    if axis == -1 or axis + 1 == rank:
        rewrite.add_itself(data, axis=-1)
        return
    rows = rewrite.add_itself(rewrite.add("Flatten", data, axis=axis), axis=-1)
    rewrite.add("Reshape", rows, rewrite.add("Shape", data))


def _softmax_along_last_axes(rewrite: Rewrite) -> None:
    """The two meanings agree on the last axis, so any other is moved there and back."""
    axis, rank, data = rewrite.node.int_attribute("axis", -1), rewrite.rank, rewrite.data.name
    if rank is None:
        if axis != -1:
            raise refusal(
                rewrite.node,
                "before opset 13 its axis must be moved to the end, and its input's rank is unknown",
            )
        rewrite.add_itself(data, axis=-1)
        return
    if not -rank <= axis < rank:
        raise refusal(rewrite.node, f"its input has no axis {axis}")
    last = rank - 1
    if axis % rank == last:
        rewrite.add_itself(data, axis=last)
        return
    swap = list(range(rank))
    swap[axis], swap[last] = swap[last], swap[axis]
    moved = rewrite.add_itself(rewrite.add("Transpose", data, perm=swap), axis=last)
    rewrite.add("Transpose", moved, perm=swap)


def _resize_with_stated_rounding(rewrite: Rewrite) -> None:
    """In opset 10, "nearest" rounds down on an axis that grows, and up on one that shrinks."""
    data, scales = rewrite.data.name, rewrite.needed_input(1)
    region = rewrite.constant(np.zeros(0, np.float32))
    mapping = {"coordinate_transformation_mode": "asymmetric"}
    factors = fixed_numbers(scales)
    if rewrite.node.attribute("mode") != "nearest":
        rewrite.add_itself(data, region, scales.name, **mapping)
    elif factors is not None and (factors >= 1).all():
        rewrite.add_itself(data, region, scales.name, nearest_mode="floor", **mapping)
    elif factors is not None and (factors <= 1).all():
        rewrite.add_itself(data, region, scales.name, nearest_mode="ceil", **mapping)
    else:
        one = rewrite.constant(np.ones(1, np.float32))
        shrinking, growing = rewrite.add("Min", scales.name, one), rewrite.add("Max", scales.name, one)
        shrunk = rewrite.add("Resize", data, region, shrinking, nearest_mode="ceil", **mapping)
        rewrite.add_itself(shrunk, region, growing, nearest_mode="floor", **mapping)


def _as_its_successor(rewrite: Rewrite) -> None:
    """The converter would lose the names of the node and of its output."""
    rewrite.add_itself(*rewrite.inputs)
    rewrite.nodes[-1].op_type = {"Upsample": "Resize", "Scatter": "ScatterElements"}[rewrite.node.op_type]


def _resize_without_dropped_mapping(rewrite: Rewrite) -> None:
    if rewrite.node.attribute("coordinate_transformation_mode") == "tf_half_pixel_for_nn":
        raise refusal(rewrite.node, 'opset 13 has no "tf_half_pixel_for_nn"')


def _scan_with_or_without_batch(rewrite: Rewrite) -> None:
    """The converter would change the ranks of the model's inputs and outputs."""
    raise refusal(rewrite.node, "its values have a batch axis in opset 8, and none from opset 9 on")


def _resize_without_symmetry(rewrite: Rewrite) -> None:
    if rewrite.node.attribute("coordinate_transformation_mode") == "half_pixel_symmetric":
        raise refusal(rewrite.node, '"half_pixel_symmetric" needs opset 19')


def _clip_with_bounds_as_inputs(rewrite: Rewrite) -> None:
    """The converter would make them float32, whatever the data is."""
    bounds = [rewrite.scalar_like_data(rewrite.node.attribute(name)) for name in ("min", "max")]
    rewrite.add_itself(rewrite.data.name, *bounds, min=None, max=None)


def _pad_with_inputs(rewrite: Rewrite) -> None:
    """The converter would make the filling float32, and keep its attribute in the modes that ignore it."""
    inputs = [rewrite.data.name, rewrite.constant(np.array(rewrite.node.ints_attribute("pads"), np.int64))]
    if rewrite.node.attribute("mode") == "constant":
        inputs.append(rewrite.scalar_like_data(rewrite.node.attribute("value")))
    rewrite.add_itself(*inputs, pads=None, value=None)


def _pool_without_dilations(rewrite: Rewrite) -> None:
    dilations = rewrite.node.ints_attribute("dilations")
    if any(each != 1 for each in dilations):
        raise refusal(rewrite.node, "its dilations need opset 19")
    if dilations:
        rewrite.add_itself(*rewrite.inputs, dilations=None)


def _argument_as_attribute(rewrite: Rewrite) -> None:
    """The converter finds only tensors of the node's own graph, and takes an empty one for a choice of no axis."""
    node = rewrite.node
    argument = node.input_at(1)
    if argument is None:
        return
    numbers = fixed_numbers(argument)
    if numbers is None:
        raise refusal(
            node, f"the older opset needs {argument.name!r} to be a constant that no feed can replace"
        )
    if not numbers.size and (node.op_type == "Unsqueeze" or node.int_attribute("noop_with_empty_axes", 0)):
        raise refusal(node, "it acts on no axis, which the older opset cannot say")
    name = "split" if node.op_type == "Split" else "axes"
    attributes = {name: numbers.ravel().tolist() or None, "noop_with_empty_axes": None}
    rewrite.add_itself(rewrite.data.name, **attributes)


def _normalisation_by_channel(rewrite: Rewrite) -> None:
    """Its scale and bias have a number for each group before opset 21, and for each channel from then on."""
    data = rewrite.data.name
    groups = rewrite.constant(np.array([rewrite.node.int_attribute("num_groups", 1)], np.int64))
    group_size = rewrite.add("Div", rewrite.add("Shape", data, start=1, end=2), groups)
    column, flat = (rewrite.constant(np.array(shape, np.int64)) for shape in ([-1, 1], [-1]))

    def by_channel(position: int) -> str:
        by_group = rewrite.add("Reshape", rewrite.needed_input(position).name, column)
        return rewrite.add("Reshape", rewrite.add("Expand", by_group, group_size), flat)

    rewrite.add_itself(data, by_channel(1), by_channel(2))


def _dropout_without_mask(rewrite: Rewrite) -> None:
    for mask in filter(None, rewrite.node.outputs[1:]):
        if mask.consumers or mask in mask.graph.outputs:
            raise refusal(rewrite.node, "its mask is used, and is bool from opset 10 on but not before")


# A repair that adds no node leaves the step to the converter.
REPAIRS: dict[Step, dict[str, Callable[[Rewrite], None]]] = {
    (6, 7): dict.fromkeys(_BROADCASTING, _broadcasting_from_the_end) | {"PRelu": _slope_by_channel},
    (8, 9): {"Scan": _scan_with_or_without_batch},
    (9, 8): {"Scan": _scan_with_or_without_batch},
    (9, 10): {"Upsample": _as_its_successor, "Dropout": _dropout_without_mask},
    (10, 9): {"Dropout": _dropout_without_mask},
    (10, 11): {
        "Resize": _resize_with_stated_rounding,
        "Clip": _clip_with_bounds_as_inputs,
        "Pad": _pad_with_inputs,
        "Scatter": _as_its_successor,
    },
    (12, 13): dict.fromkeys(_SOFTMAXES, _softmax_along_one_axis)
    | {"Resize": _resize_without_dropped_mapping},
    (13, 12): dict.fromkeys(_SOFTMAXES, _softmax_along_last_axes)
    | dict.fromkeys(("ReduceSum", "Split", "Squeeze", "Unsqueeze"), _argument_as_attribute),
    (18, 17): dict.fromkeys(_REDUCTIONS, _argument_as_attribute),
    (19, 18): {"Resize": _resize_without_symmetry, "AveragePool": _pool_without_dilations},
    (20, 21): {"GroupNormalization": _normalisation_by_channel},
}


def steps_between(start: int, end: int) -> list[Step]:
    """Those that have repairs, in the order in which a conversion meets them."""
    if start < end:
        return sorted((old, new) for old, new in REPAIRS if start <= old < new <= end)
    return sorted(((old, new) for old, new in REPAIRS if end <= new < old <= start), reverse=True)


def nodes_to_repair(nodes: Iterable[Node], step: Step) -> list[Node]:
    return [node for node in nodes if not node.domain and node.op_type in REPAIRS[step]]
