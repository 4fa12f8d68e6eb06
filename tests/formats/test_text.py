import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from tests.support import models, oracles
from tests.support.markup import card_text

SUFFIXES = [".onnxtxt", ".textproto", ".json"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["digits", "control_flow"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
def test_text_files_hold_the_same_model_with_a_bom_or_crlf_too(name, suffix, tmp_path):
    model, path = ox.sample(name), tmp_path / f"m{suffix}"
    saved = ox.save(model, path)
    assert ox.diff(model, saved).same
    assert ox.diff(model, onnx.load(path)).same
    expected, clean = saved.to_proto(), path.read_text(encoding="utf-8")
    path.write_bytes(clean.replace("\n", "\r\n").encode("utf-8-sig"))
    assert ox.load(path).to_proto() == expected
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        path.write_bytes((clean + "é").encode(encoding))
        with pytest.raises(ox.Error, match="Save it as UTF-8"):
            ox.load(path)


def test_a_form_that_would_lose_something_is_refused(tmp_path):
    with pytest.raises(ox.Error, match="sparse_initializer"):
        ox.save(models.sparse_weight(), tmp_path / "m.onnxtxt")
    proto = models.zipmap()
    proto.MergeFromString(b"\xba\x3e\x03new")
    with pytest.raises(ox.Error, match="does not know"):
        ox.save(proto, tmp_path / "m.json")
    assert not list(tmp_path.iterdir())


def test_remarks_that_the_syntax_cannot_hold_are_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="without model.graph.node.doc_string"):
        assert ox.save(models.hostile_names(), tmp_path / "m.onnxtxt").nodes[0].name == models.HOSTILE


def test_a_parse_error_points_at_the_line_and_column():
    with pytest.raises(ox.Error, match=r"line 2, column 22: Expected character \)") as caught:
        ox.parse('g (float x) => (float y) {\n  ["模型"] y = Relu(x, ;\n}')
    assert str(caught.value).splitlines()[-1].index("^") == 4 + 21


def test_text_with_no_header_runs():
    model = ox.parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert oracles.run(model.to_proto(), {"x": np.float32([1, 2])})["y"].tolist() == [-1, -2]


def test_to_text_parses_back_and_says_what_it_leaves_out():
    model = ox.sample("transformer")
    assert ox.diff(model, ox.parse(model.to_text())).same
    assert model.to_text(weights=False).startswith("# The values of 18 tensors are left out.")
    assert r"\xff" in ox.load(models.every_attribute_kind()).to_text()
    assert "'w' is a sparse initializer" in ox.load(models.sparse_weight()).to_text()


def test_deep_nesting_is_refused():
    with pytest.raises(ox.Error, match="nest"):
        ox.parse("g (" + "seq(" * 200_000 + "float" + ")" * 200_000 + " x) => (float y) { }")


def test_cards_unfold_the_protobuf():
    model = ox.sample("digits")
    assert 'op_type: "Conv"' in card_text(model.node("conv1"))
    assert "ir_version: 10" in card_text(model)
