import onnx

import onnx_explorer as ox
from tests.support.markup import card_text
from tests.support.models import parse


def test_two_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    a, b = (tmp_path / folder / "onnx" / "model.onnx" for folder in ("float", "small"))
    for path in (a, b):
        path.parent.mkdir(parents=True)
        onnx.save(parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"), path)
    assert repr(ox.diff(a, b)).startswith("float/onnx/model.onnx → small/onnx/model.onnx")
    assert repr(ox.compare(a, b)).startswith("small/onnx/model.onnx against float/onnx/model.onnx")
    assert repr(ox.diff(a, a)).startswith("model.onnx → model.onnx")
    assert "Foldersmall/onnx" in card_text(ox.load(b))
