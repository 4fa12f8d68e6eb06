import numpy as np
import pytest
from onnx import defs

import onnx_explorer as ox
from onnx_explorer.operators.examples import examples_of
from onnx_explorer.operators.trial import try_out
from tests.support.markup import Parsed, card_text


def test_every_schema_renders():
    operators = [
        ox.op(each.name, each.since_version, domain=each.domain)
        for each in defs.get_all_schemas_with_history()
    ]
    for operator in (*operators, *ox.op().values()):
        parsed = Parsed(operator._repr_mimebundle_()["text/html"])
        assert operator.name in parsed.text
        assert "Versions" in parsed.text
        assert "script" not in parsed.tags


def test_a_card_has_the_schemas_facts():
    conv = ox.op("Conv", opset=13)
    assert (conv.since_version, [each.option for each in conv.inputs], conv.attributes["group"].default) == (
        11,
        ["single", "single", "optional"],
        1,
    )
    assert (conv.runs, conv.has_shape_inference, conv.function_body) == (True, True, None)
    assert "axes is an input, not an attribute." in ox.op("Squeeze").changes[13]
    assert "The default of axis is -1, not 1." in ox.op("Softmax").changes[13]
    assert "given input: Softmax(input, axis) = Exp(input)" in repr(ox.op("Softmax"))
    assert [node.op_type for node in ox.op("HardSwish").function_body.nodes] == ["HardSigmoid", "Mul"]
    assert "Erf" in [node.op_type for node in ox.op("Gelu").function_body.nodes]
    assert "com.microsoft" in card_text(ox.op("FusedMatMul"))
    assert (ox.op("com.microsoft.Attention").domain, ox.op("ZipMap").domain, ox.op("Adam").runs) == (
        "com.microsoft",
        "ai.onnx.ml",
        False,
    )


def test_tab_completion_offers_only_the_interface():
    for thing in (ox.op("Conv"), ox.op()):
        assert all(hasattr(thing, name) for name in dir(thing))
    assert "since_version" in dir(ox.op("Conv"))
    assert "schema" not in dir(ox.op("Conv"))
    assert dir(ox.op()) == ["get", "items", "keys", "values"]


def test_a_wrong_name_or_opset_is_explained():
    with pytest.raises(ox.Error, match="Did you mean 'MatMul'"):
        ox.op("matmul")
    with pytest.raises(ox.Error, match="came with opset 20"):
        ox.op("Gelu", 13)


@pytest.mark.slow
def test_the_playground_works_for_every_standard_operator():
    current = [
        each
        for each in ox.op().values()
        if defs.has(each.name) and not each.domain and not each.schema.deprecated
    ]
    assert [each.name for each in current if ox.explore(each).outputs is None] == []


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("Transpose", 1, [(0, 3)]),
        ("Reshape", 7, [(0, 7)]),
        ("Slice", 0, [(0, 5)]),
        ("Gather", 1, [(0, 9), (1, 0)]),
        ("Pad", 0, [(0, 0)]),
        ("Concat", 2, [(1, 0)]),
        ("Add", 6, [(0, 1), (1, 2)]),
        ("MatMul", 5, [(0, 3), (0, 4), (0, 5), (1, 1), (1, 5), (1, 9)]),
        (
            "Conv",
            0,
            [*((0, 5 * row + column) for row, column in np.ndindex(3, 3)), *((1, at) for at in range(9))],
        ),
        ("MaxPool", 1, [(0, 2), (0, 3), (0, 6), (0, 7)]),
        ("ReduceSum", 2, [(0, 8), (0, 9), (0, 10), (0, 11)]),
    ],
)
def test_each_output_cell_knows_its_sources(name, cell, expected):
    for operator in (ox.op(name), ox.op(name, 11)):
        assert try_out(operator, examples_of(operator)[0]).sources[0][cell] == expected
