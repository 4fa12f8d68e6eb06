import io
import subprocess
import sys

import numpy as np
import onnx
import pytest

import onnx_explorer as ox

DIGITS = ox.sample("digits")
PROTO = DIGITS.to_proto()
THINGS = {
    "GraphExplorer": lambda: [DIGITS, PROTO, io.BytesIO(PROTO.SerializeToString()), ox.check(DIGITS)],
    "PageViewer": lambda: [np.ones(3), [1, 2], {"a": 1}, None, DIGITS.value("conv1.bias"), ox.run(DIGITS)],
    "Playground": lambda: [ox.op("Relu")],
    "OperatorBrowser": lambda: [ox.op()],
}


@pytest.mark.parametrize("widget", THINGS)
def test_each_kind_of_thing_gets_its_widget(widget):
    assert {type(ox.explore(thing)).__name__ for thing in THINGS[widget]()} == {widget}


def test_a_file_is_told_to_be_a_model_or_a_tensor(tmp_path):
    onnx.save(PROTO, tmp_path / "model.pb")
    onnx.save_tensor(ox.to_tensor_proto(np.ones(3, "f")), tmp_path / "tensor.pb")
    np.save(tmp_path / "array.npy", np.ones(2, "f"))
    assert repr(ox.explore(tmp_path / "model.pb")) == "<GraphExplorer of 'model.pb'>"
    assert repr(ox.explore(tmp_path / "tensor.pb")).startswith("<View of float32[3]")
    assert repr(ox.explore(str(tmp_path / "array.npy"))).startswith("<View of float32[2]")


def test_the_height_is_checked_and_passed_on():
    assert ox.explore(DIGITS, height=300).height == 300
    with pytest.raises(ox.Error, match="at least 200"):
        ox.explore(DIGITS, height=100)


def test_a_models_first_picture_imports_nothing_for_running_or_analysing():
    code = (
        "import sys, onnx_explorer as ox\n"
        "ox.explore(ox.sample('digits'))._repr_mimebundle_()\n"
        "print(*sys.modules)"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    layers = {
        f"onnx_explorer.{name}" for name in ("analysis", "builder", "debug", "edit", "operators", "runtime")
    }
    assert "onnx_explorer.viewer" in imported
    assert not imported & (layers | {"matplotlib", "onnxruntime", "sympy"})
