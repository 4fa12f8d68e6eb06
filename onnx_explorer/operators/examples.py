"""Working uses of an operator: those written to be followed by eye, and onnx's own node tests."""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, TypeProto, helper

from onnx_explorer.builder.attribute_protos import make_attribute
from onnx_explorer.errors import Error
from onnx_explorer.model.protos import opsets_of
from onnx_explorer.model.schemas import Option, Schema, standard_schema
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.node_tests import NodeTest, node_tests
from onnx_explorer.operators.recipes.cookbook import RECIPES_BY_DOMAIN
from onnx_explorer.operators.recipes.recipe import Recipe
from onnx_explorer.operators.recipes.recipe import counting as counting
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
    examples = [*written_examples(schema), *(_from_test(test) for test in tests if _fits(test, schema))]
    return examples or [_guess(schema)]


# Our own examples.


def written_examples(schema: Schema) -> list[Example]:
    """Those of our recipes that this version of the operator can follow in full."""
    by_title: dict[str, Example] = {}
    for recipe in RECIPES_BY_DOMAIN.get(schema.domain, {}).get(schema.name, ()):
        example = _from_recipe(recipe, schema)
        if example is not None:
            by_title.setdefault(recipe.title, example)
    return list(by_title.values())


def _guess(schema: Schema) -> Example:
    """For an operator with no other example."""
    required = [formal for formal in schema.inputs if formal.option != Option.Optional]
    return Example("small matrices", [counting(3, 3) for _ in required], outputs=max(1, schema.min_output))


def _from_recipe(recipe: Recipe, schema: Schema) -> Example | None:
    """None if this version lacks something that the recipe sets, or requires something that it leaves out."""
    positions = {formal.name: position for position, formal in enumerate(schema.inputs)}
    by_position = dict(enumerate(recipe.inputs))
    attributes = {}
    for name, value in recipe.named.items():
        if name in positions:
            by_position[positions[name]] = value
            continue
        try:
            attributes[name] = make_attribute(name, value, schema)
        except Error:
            return None
    inputs = [by_position.get(position) for position in range(max(by_position, default=-1) + 1)]
    required = {position for position, formal in enumerate(schema.inputs) if formal.option == Option.Single}
    if required - by_position.keys() or len(inputs) > schema.max_input or recipe.outputs > schema.max_output:
        return None
    types = {
        position: _container_type(data).SerializeToString()
        for position, data in by_position.items()
        if isinstance(data, list | dict)
    }
    return Example(recipe.title, deepcopy(inputs), attributes, max(recipe.outputs, schema.min_output), types)


def _container_type(data: list[Array] | dict[object, float]) -> TypeProto:
    """A recipe's sequences and maps all hold floats."""
    if isinstance(data, list):
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    key = TensorProto.STRING if isinstance(next(iter(data)), str) else TensorProto.INT64
    return helper.make_map_type_proto(key, helper.make_tensor_type_proto(TensorProto.FLOAT, []))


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
