"""`convert_opset(ir_version=)`."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import onnx_explorer as ox
from tests.support import models
from tests.support.models import parse
from tests.support.oracles import passes_full_check, run

FEEDS = {"x": np.float32([1, -2])}


def adding(opset=17, imports=""):
    text = "g (float[2] x) => (float[2] y) { y = Add(x, w) }"
    return parse(text, opset, imports, {"w": np.float32([3, 4])})


@pytest.mark.parametrize(
    ("proto", "opset", "ir_version"),
    [
        (adding(), 17, 8),
        (adding(), 11, 6),
        (adding(), 8, 3),
        (adding(13), 13, 9),
        (models.function_attribute(), 17, 8),
        (models.function_attribute(), 14, 7),
    ],
)
def test_the_model_is_valid_in_that_version_and_gives_the_same(proto, opset, ir_version):
    converted = ox.edit.convert_opset(proto, opset, ir_version=ir_version)
    assert (converted.opsets[""], converted.ir_version) == (opset, ir_version)
    assert [value.name for value in converted.inputs] == ["x"]
    assert passes_full_check(converted.to_proto())
    np.testing.assert_array_equal(run(converted.to_proto(), FEEDS)["y"], run(proto, FEEDS)["y"])


def test_functions_are_inlined_only_for_a_version_that_cannot_hold_them():
    proto = models.function_attribute()
    assert ox.edit.convert_opset(proto, 17, ir_version=8).functions
    del proto.functions[0].attribute[:]
    proto.functions[0].attribute_proto.append(helper.make_attribute("slope", 0.5))
    assert ox.edit.convert_opset(proto, 17, ir_version=9).functions
    assert not ox.edit.convert_opset(proto, 17, ir_version=8).functions


def test_an_unused_import_that_is_too_new_is_dropped():
    converted = ox.edit.convert_opset(adding(17, ', "ai.onnx.ml": 5, "example": 1'), 17, ir_version=8)
    assert converted.opsets == {"": 17, "example": 1}


def with_four_bits():
    proto = adding()
    proto.graph.initializer.append(helper.make_tensor("packed", TensorProto.INT4, [2], [1, 2]))
    return proto


def with_old_sparse_weight():
    proto = models.sparse_weight()
    proto.opset_import[0].version = 9
    return proto


@pytest.mark.parametrize(
    ("proto", "ir_version", "words"),
    [
        (adding(21), 8, "opset 21, which needs 10. Use ir_version=10, or opset 18"),
        (with_four_bits(), 9, "weight 'packed' is int4, which needs 10"),
        (with_old_sparse_weight(), 5, "weight 'w' is sparse, which needs 6"),
        (
            parse("g (optional(seq(float)) x) => (bool y) { y = example.Has(x) }", 13),
            7,
            "'x' has the type optional",
        ),
        (adding(), 2, "from 3 to"),
        (adding(), 99, "from 3 to"),
        (adding(), "8", "whole number"),
    ],
)
def test_a_version_that_cannot_hold_the_model_is_refused(proto, ir_version, words):
    with pytest.raises(ox.Error, match=words):
        ox.edit.convert_opset(proto, proto.opset_import[0].version, ir_version=ir_version)
