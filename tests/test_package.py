import os
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_explorer as ox
from onnx_explorer import lab

ROOT = Path(__file__).parent.parent


def test_no_two_modules_have_one_name():
    names = Counter(path.name for path in (ROOT / "onnx_explorer").rglob("*.py"))
    assert [name for name, count in names.items() if count > 1] == ["__init__.py"]


def test_a_result_cannot_pass_for_its_verdict():
    model = ox.sample("digits")
    results = {"valid": ox.check(model), "same": ox.diff(model, model), "close": ox.compare(model, model)}
    for verdict, result in results.items():
        assert getattr(result, verdict) is True
        with pytest.raises(ox.Error, match=rf"Test its \.{verdict}"):
            bool(result)


def test_importing_leaves_the_slow_libraries_alone():
    slow = {"onnxruntime", "matplotlib", "ipywidgets", "huggingface_hub", "netron", "sympy", "onnx_ir"}
    code = "import sys, onnx_explorer; print(*sys.modules)"
    assert not slow & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.mark.parametrize("name", ["digits", "transformer", "control_flow", "wine"])
def test_samples_are_valid_and_run(name):
    proto = ox.sample(name).to_proto()
    onnx.checker.check_model(proto, full_check=True)
    first = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, ox.sample_feeds(name))[0]
    assert np.isfinite(first).all()
    if name == "digits":
        assert first.argmax(axis=1).tolist() == list(range(10))


def test_the_samples_are_small():
    assert sum(path.stat().st_size for path in (ROOT / "data").glob("*.*")) < 1e6


def test_lab_never_overwrites_an_edit(tmp_path):
    assert lab.TOUR in lab.copy_notebooks(tmp_path / "work")
    (tmp_path / "work" / lab.TOUR).write_text("mine")
    assert lab.copy_notebooks(tmp_path / "work") == []
    assert (tmp_path / "work" / lab.TOUR).read_text() == "mine"


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site" / "onnx_explorer" / "py.typed").exists()
    assert (tmp_path / "site" / f"onnx_explorer-{ox.__version__}.dist-info").exists()
    shared = tmp_path / "site" / f"onnx_explorer-{ox.__version__}.data" / "data" / "share" / "jupyter"
    assert (shared / "labextensions" / "onnx-explorer" / "package.json").exists()
    code = (
        "import pathlib, onnx_explorer as ox, onnx_explorer.lab as lab\n"
        "print(ox.__file__, ox.explore(ox.sample('digits')).model.source.path, lab.copy_notebooks(pathlib.Path('w')))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert printed.count(str(tmp_path / "site")) == 2
    assert lab.TOUR in printed
