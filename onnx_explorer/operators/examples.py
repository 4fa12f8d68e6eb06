"""Working uses of an operator: a few written to be followed by eye, and onnx's own node tests."""

import importlib
import math
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, ModelProto

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.isolation import worker
from onnx_explorer.model.protos import opsets_of
from onnx_explorer.model.schemas import Option, Schema, standard_schema
from onnx_explorer.operators.reference import Operator
from onnx_explorer.tensors.dtypes import Array


@dataclass
class Example:
    """An omitted input is None. `types` has the serialised type of each input that is not a tensor."""

    name: str
    inputs: list[Any]
    attributes: dict[str, AttributeProto] = field(default_factory=dict)
    outputs: int = 1
    types: dict[int, bytes] = field(default_factory=dict)


def counting(*shape: int) -> Array:
    return np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape)


def _ints(*numbers: int) -> Array:
    return np.array(numbers, np.int64)


_IMAGE, _MATRIX, _WINDOW = counting(1, 1, 5, 5), counting(3, 4), {"kernel_shape": [2, 2], "strides": [2, 2]}
# By input or attribute name, whichever the opset has.
_WRITTEN: dict[str, list[Any]] = {
    "Conv": [_IMAGE, np.ones((1, 1, 3, 3), np.float32), {"strides": [1, 1], "pads": [0, 0, 0, 0]}],
    "Transpose": [counting(2, 3), {"perm": [1, 0]}],
    "Reshape": [counting(2, 6), {"shape": _ints(3, -1)}],
    "Slice": [counting(4, 5), {"starts": _ints(1, 0), "ends": _ints(3, 5), "axes": _ints(0, 1)}],
    "Gather": [_MATRIX, _ints(2, 0), {"axis": 0}],
    "Pad": [counting(2, 3), {"pads": _ints(1, 1, 0, 2), "mode": "edge"}],
    "Concat": [counting(2, 2), counting(2, 3) * 10, {"axis": 1}],
    "MatMul": [counting(2, 3), _MATRIX, {}],
    "Expand": [counting(3, 1), _ints(3, 4), {}],
}
_WRITTEN |= {name: [counting(3, 1), counting(4) * 10, {}] for name in ("Add", "Sub", "Mul", "Div")}
_WRITTEN |= {name: [counting(1, 1, 4, 4), _WINDOW] for name in ("MaxPool", "AveragePool")}
_WRITTEN |= {name: [{"shape": [2, 3]}] for name in ("RandomNormal", "RandomUniform")}
_WRITTEN |= {f"Reduce{name}": [_MATRIX, {"axes": _ints(1)}] for name in ("Sum", "Mean", "Max", "Min", "Prod")}


def _written(schema: Schema) -> Example:
    """For an operator with none of its own, small matrices."""
    required = sum(each.option != Option.Optional for each in schema.inputs)
    *inputs, named = (None if schema.domain else _WRITTEN.get(schema.name)) or [
        *[counting(3, 3)] * required,
        {},
    ]
    formals = [each.name for each in schema.inputs]
    for name in (each for each in named if each in formals):
        inputs += [None] * (formals.index(name) + 1 - len(inputs))
        inputs[formals.index(name)] = named[name]
    attributes = {
        name: make_attribute(name, value, schema)
        for name, value in named.items()
        if name in schema.attributes
    }
    return Example("small", inputs, attributes, max(1, schema.min_output))


def examples_of(operator: Operator) -> list[Example]:
    """The likeliest to work and to be readable come first. None has been tried."""
    schema, found = operator._schema, []
    for name, data, inputs in worker.call(_node_tests, operator.name):
        proto = ModelProto.FromString(data)
        (node,) = proto.graph.node
        given = dict(zip((each.name for each in proto.graph.input), inputs, strict=True))
        kinds = {each.name: each.type for each in proto.graph.input if not each.type.HasField("tensor_type")}
        types = {at: kinds[each].SerializeToString() for at, each in enumerate(node.input) if each in kinds}
        written_for = standard_schema(
            node.op_type, node.domain, opsets_of(proto.opset_import).get(node.domain)
        )
        if node.domain == operator.domain and all(each.name in schema.attributes for each in node.attribute):
            example = Example(
                name.removeprefix("test_"),
                [given.get(each) for each in node.input],
                {each.name: each for each in node.attribute},
                len(node.output),
                types,
            )
            sizes = [np.size(each) if isinstance(each, np.ndarray) else 1 for each in inputs]
            is_odd = 0 in sizes or any(
                isinstance(each, np.ndarray) and each.dtype.name not in ("float32", "int64", "bool")
                for each in inputs
            )
            is_other_version = written_for is None or written_for.since_version != schema.since_version
            found.append(((is_other_version, is_odd, sum(sizes) > 200, len(name)), example))
    tests = [example for _, example in sorted(found, key=lambda pair: pair[0])]
    return (
        [_written(schema), *tests] if not tests or (schema.name in _WRITTEN and not schema.domain) else tests
    )


def _node_tests(op_type: str) -> list[tuple[str, bytes, list[Any]]]:
    """In the worker: importing a test module makes its cases, and seeds NumPy's global generator."""
    tests = importlib.import_module("onnx.backend.test.case.node")
    folder = Path(onnx.__file__).parent / "backend" / "test" / "case" / "node"
    for path in sorted(folder.rglob("[a-z]*.py")):
        if re.search(rf'make_node\(\s*(op_type=)?"{re.escape(op_type)}"', path.read_text(encoding="utf-8")):
            with warnings.catch_warnings(action="ignore"):
                importlib.import_module(
                    ".".join([tests.__name__, *path.relative_to(folder).with_suffix("").parts])
                )
    cases = (
        case for case in tests._NodeTestCases if [node.op_type for node in case.model.graph.node] == [op_type]
    )
    return [
        (case.name, case.model.SerializeToString(), [to_numpy(each) for each in case.data_sets[0][0]])
        for case in cases
    ]
