"""What is newer than the installed onnx is called so, and not taken for the user's mistake."""

import re

import onnx
import pytest

import onnx_explorer as ox
from tests.support import models

NEWEST_OPSET = onnx.defs.onnx_opset_version()


def hint_for_unknown_operator(opset):
    model = models.parse("g (float[2] x) => (float[2] y) { y = Relux(x) }", opset=NEWEST_OPSET)
    model.opset_import[0].version = opset
    (finding,) = [each for each in ox.check(model).findings if each.code == "unknown-operator"]
    return finding.hint


def test_an_unknown_operator_is_a_misspelling_only_in_a_known_opset():
    assert "Relu" in hint_for_unknown_operator(NEWEST_OPSET)
    assert "Upgrade onnx" in hint_for_unknown_operator(NEWEST_OPSET + 1)


def test_the_operator_reference_names_its_version():
    with pytest.raises(ox.Error, match=re.escape(f"onnx {onnx.__version__}")):
        ox.op("FromTheFuture")


def test_converting_to_a_newer_opset_asks_for_a_newer_onnx():
    with pytest.raises(ox.Error, match="Upgrade onnx"):
        ox.edit.convert_opset(ox.sample("digits"), NEWEST_OPSET + 1)


def test_running_a_newer_element_type_asks_for_a_newer_onnx():
    model = models.parse("g (float[2] x) => (float[2] y) { y = Identity(x) }")
    model.graph.input[0].type.tensor_type.elem_type = max(onnx.TensorProto.DataType.values()) + 1
    with pytest.raises(ox.Error, match="Upgrade onnx"):
        ox.run(model)


def test_text_is_exact_or_says_that_it_is_rounded(tmp_path):
    model = ox.parse("g (float[1] x) => (float[1] y) <float[1] w = {0.12345678}> { y = Add(x, w) }")
    words = model.to_text()
    is_exact = ox.diff(model, ox.parse(words)).same
    assert ("rounds floats" in words) != is_exact
    if not is_exact:
        with pytest.raises(ox.Error, match="a newer onnx"):
            ox.save(model, tmp_path / "m.onnxtxt")
