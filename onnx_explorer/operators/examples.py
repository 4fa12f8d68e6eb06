"""Working uses of an operator: a few written to be followed by eye, and onnx's own node tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, ModelProto

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.model.protos import opsets_of
from onnx_explorer.model.schemas import Option, Schema, standard_schema
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.node_tests import NodeTest, node_tests
from onnx_explorer.tensors.dtypes import Array

_READABLE_CELLS = 200
_USUAL_DTYPES = ("float32", "int64", "bool")


@dataclass
class Example:
    """One node with its inputs. An omitted input is None."""

    name: str
    inputs: list[object]
    attributes: dict[str, AttributeProto] = field(default_factory=dict)
    outputs: int = 1
    types: dict[int, bytes] = field(default_factory=dict)  # serialised, of each input that is not a tensor

    def array_at(self, position: int) -> Array | None:
        """None for an input that is omitted, or is not a tensor."""
        data = self.inputs[position]
        return data if isinstance(data, np.ndarray) else None


def examples_of(operator: Operator) -> list[Example]:
    """The likeliest to work and to be readable come first. None has been tried."""
    schema = operator.schema
    tests = sorted(node_tests(operator.name), key=lambda test: _drawbacks(test, schema))
    examples = [_from_test(test) for test in tests if _fits(test, schema)]
    if not schema.domain and schema.name in _WRITTEN:
        return [_from_recipe(_WRITTEN[schema.name], schema), *examples]
    return examples or [_from_recipe(_small_matrices(schema), schema)]


def counting(*shape: int) -> Array:
    """1, 2, 3 and so on, in this shape."""
    return np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape)


# Our own examples.


class _Recipe(NamedTuple):
    inputs: Sequence[Array]
    named: Mapping[str, object]  # Each is an input or an attribute, whichever the opset has.


def _ints(*numbers: int) -> Array:
    return np.array(numbers, np.int64)


_MATRIX = counting(3, 4)
_BROADCAST = _Recipe([counting(3, 1), counting(4) * 10], {})
_POOLING = _Recipe([counting(1, 1, 4, 4)], {"kernel_shape": [2, 2], "strides": [2, 2]})
_REDUCTION = _Recipe([_MATRIX], {"axes": _ints(1)})
_RANDOM = _Recipe([], {"shape": [2, 3]})
_WRITTEN = {
    "Conv": _Recipe(
        [counting(1, 1, 5, 5), np.ones((1, 1, 3, 3), np.float32)], {"strides": [1, 1], "pads": [0, 0, 0, 0]}
    ),
    "Transpose": _Recipe([counting(2, 3)], {"perm": [1, 0]}),
    "Reshape": _Recipe([counting(2, 6)], {"shape": _ints(3, -1)}),
    "Slice": _Recipe([counting(4, 5)], {"starts": _ints(1, 0), "ends": _ints(3, 5), "axes": _ints(0, 1)}),
    "Gather": _Recipe([_MATRIX, _ints(2, 0)], {"axis": 0}),
    "Pad": _Recipe([counting(2, 3)], {"pads": _ints(1, 1, 0, 2), "mode": "edge"}),
    "Concat": _Recipe([counting(2, 2), counting(2, 3) * 10], {"axis": 1}),
    "MatMul": _Recipe([counting(2, 3), _MATRIX], {}),
    "Expand": _Recipe([counting(3, 1), _ints(3, 4)], {}),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _BROADCAST),
    **dict.fromkeys(("MaxPool", "AveragePool"), _POOLING),
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"), _REDUCTION),
    **dict.fromkeys(("RandomNormal", "RandomUniform"), _RANDOM),
}


def _small_matrices(schema: Schema) -> _Recipe:
    """A guess, for an operator with no other example."""
    return _Recipe([counting(3, 3) for formal in schema.inputs if formal.option != Option.Optional], {})


def _from_recipe(recipe: _Recipe, schema: Schema) -> Example:
    by_position: dict[int, object] = dict(enumerate(recipe.inputs))
    for position, formal in enumerate(schema.inputs):
        if formal.name in recipe.named:
            by_position[position] = recipe.named[formal.name]
    inputs = [by_position.get(position) for position in range(max(by_position, default=-1) + 1)]
    attributes = {
        name: make_attribute(name, value, schema)
        for name, value in recipe.named.items()
        if name in schema.attributes
    }
    return Example("small", inputs, attributes, outputs=max(1, schema.min_output))


# onnx's examples.


def _fits(test: NodeTest, schema: Schema) -> bool:
    """Whether this version of the operator has all the attributes that the test sets."""
    (node,) = ModelProto.FromString(test.model).graph.node
    return node.domain == schema.domain and all(each.name in schema.attributes for each in node.attribute)


def _drawbacks(test: NodeTest, schema: Schema) -> tuple[bool, bool, bool, int]:
    """A key that sorts the best example first. A short name usually means the plain case."""
    opset = opsets_of(ModelProto.FromString(test.model).opset_import).get(schema.domain)
    written_for = standard_schema(schema.name, schema.domain, opset)
    is_for_other_version = written_for is None or written_for.since_version != schema.since_version
    arrays = [each for each in test.inputs if isinstance(each, np.ndarray)]
    is_odd = any(not array.size or array.dtype.name not in _USUAL_DTYPES for array in arrays)
    others = len(test.inputs) - len(arrays)
    is_large = sum(array.size for array in arrays) + others > _READABLE_CELLS
    return is_for_other_version, is_odd, is_large, len(test.name)


def _from_test(test: NodeTest) -> Example:
    graph = ModelProto.FromString(test.model).graph
    (node,) = graph.node
    feeds = {info.name: data for info, data in zip(graph.input, test.inputs, strict=True)}
    not_tensors = {info.name: info.type for info in graph.input if not info.type.HasField("tensor_type")}
    return Example(
        name=test.name.removeprefix("test_"),
        inputs=[feeds.get(name) for name in node.input],
        attributes={attribute.name: attribute for attribute in node.attribute},
        outputs=len(node.output),
        types={
            position: not_tensors[name].SerializeToString()
            for position, name in enumerate(node.input)
            if name in not_tensors
        },
    )
