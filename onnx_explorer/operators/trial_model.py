"""An example as a model of one node."""

from collections.abc import Mapping

import numpy as np
from onnx import ModelProto, NodeProto, TypeProto, helper

from onnx_explorer import ort_info
from onnx_explorer.model.protos import copy_of
from onnx_explorer.model.schemas import newest_version, parameter_name
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example
from onnx_explorer.tensors.dtypes import code_of

_OLDEST_OPSET = 7  # ONNX Runtime promises nothing before it.
_LONGEST_SETTING = 8  # elements
# For other operators, the first input is data.
_ALL_INPUTS_ARE_SETTINGS = ("Range", "ConstantOfShape")


def input_names(operator: Operator, count: int) -> list[str]:
    return [parameter_name(operator.schema.inputs, at) or f"input {at}" for at in range(count)]


def one_node_model(operator: Operator, example: Example) -> ModelProto:
    """Its inputs and outputs are named as in the schema."""
    inputs = _node_inputs(operator, example)
    outputs = _node_outputs(operator, example, inputs)
    node = NodeProto(
        name=operator.name,
        op_type=operator.name,
        domain=operator.domain,
        input=inputs,
        output=outputs,
        attribute=example.attributes.values(),
    )
    graph = helper.make_graph(
        [node],
        operator.name,
        [helper.make_value_info(name, _input_type(example, at)) for at, name in enumerate(inputs) if name],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    opsets = {"": newest_version("")} | {operator.domain: _opset_for(operator)}
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    return ModelProto(ir_version=ort_info.newest_ir_version(), opset_import=imports, graph=graph)


def _node_inputs(operator: Operator, example: Example) -> list[str]:
    """An omitted input has an empty name, and those at the end are left off."""
    names = input_names(operator, len(example.inputs))
    for position, data in enumerate(example.inputs):
        if data is None and position not in example.types:  # With a type, it is an empty optional.
            names[position] = ""
    while names and not names[-1]:
        names.pop()
    return names


def _node_outputs(operator: Operator, example: Example, inputs: list[str]) -> list[str]:
    names = [parameter_name(operator.schema.outputs, at) or f"output {at}" for at in range(example.outputs)]
    return [f"{name} (output)" if name in inputs else name for name in names]


def _input_type(example: Example, position: int) -> TypeProto:
    if position in example.types:
        return TypeProto.FromString(example.types[position])
    array = np.asarray(example.inputs[position])
    return helper.make_tensor_type_proto(code_of(array.dtype) or 0, array.shape)


def _opset_for(operator: Operator) -> int:
    if operator.opset:
        return operator.opset
    if not operator.domain and max(operator.changes) < _OLDEST_OPSET:
        return _OLDEST_OPSET
    return operator.since_version


def with_settings_stored(proto: ModelProto, feeds: Mapping[str, object]) -> ModelProto:
    """A copy with sizes, axes and scales as constants. Real models have them so, and inference needs them."""
    copy = copy_of(proto)
    names = list(feeds)
    if proto.graph.node[0].op_type not in _ALL_INPUTS_ARE_SETTINGS:
        names = names[1:]
    for name in names:
        data = feeds[name]
        if not isinstance(data, np.ndarray) or data.dtype.kind not in "if":
            continue
        if data.ndim <= 1 and data.size <= _LONGEST_SETTING:
            setting = helper.make_tensor(name, code_of(data.dtype) or 0, data.shape, data.reshape(-1))
            copy.graph.initializer.append(setting)
    return copy
