import gzip
import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnx_explorer as ox
from tests.support import hub, models
from tests.support.random_graphs import random_model

WEIGHT = np.arange(4096, dtype=np.float32).reshape(64, 64)


def matmul(weight=WEIGHT):
    return models.parse("g (float[64] x) => (float[64] y) { y = MatMul(x, w) }", weights={"w": weight})


@pytest.fixture
def path(tmp_path):
    onnx.save(matmul(), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_every_source_gives_the_same_model(path):
    import onnx_ir

    with path.open("rb") as file:
        sources = [path, str(path), path.read_bytes(), file, io.BytesIO(path.read_bytes()), matmul()]
        for source in [*sources, onnx_ir.load(path), ox.load(path)]:
            model = ox.load(source)
            assert [node.op_type for node in model.nodes] == ["MatMul"]
            np.testing.assert_array_equal(model.value("w").numpy(), WEIGHT)


def test_a_model_shares_nothing_with_its_proto():
    proto = matmul()
    model = ox.load(proto)
    proto.graph.node[0].op_type = "Add"
    model.value("w").numpy()[:] = 0
    assert model.to_proto() == matmul()


@pytest.mark.parametrize("seed", range(30))
def test_the_lazy_reader_agrees_with_onnx(seed, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(random_model(seed), path, save_as_external_data=seed % 3 == 0, convert_attribute=True)
    model, expected = ox.load(path), onnx.load(path)
    assert model.to_proto() == expected
    for tensor in expected.graph.initializer:
        np.testing.assert_array_equal(model.value(tensor.name).numpy(), numpy_helper.to_array(tensor))


@pytest.mark.parametrize("in_constant", [False, True])
def test_weights_stay_on_disk(tmp_path, in_constant):
    large = numpy_helper.from_array(np.ones(5_000_000, np.float32), "w")
    nodes = [helper.make_node("Constant", [], ["w"], value=large)] * in_constant
    onnx.save(
        models.assemble(nodes, [], [models.value("w", None)], [large] * (not in_constant)),
        tmp_path / "m.onnx",
    )
    tracemalloc.start()
    model = ox.load(tmp_path / "m.onnx")
    assert model.value("w").shape == (5_000_000,)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6
    assert model.value("w").numpy().sum() == 5_000_000


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, "data")
    return file.getvalue()


BAD_FILES = {
    "empty.*again": b"",
    "cut short.*again": matmul().SerializeToString()[:5000],
    "Git LFS pointer.*git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "web page.*raw file": b"\n\n<!DOCTYPE html>\n<html></html>",
    "zip archive.*Unpack": zipped("model.onnx"),
    "gzip archive": gzip.compress(b"model", mtime=0),
    "PyTorch checkpoint.*torch.onnx.export": zipped("archive/data.pkl"),
    "pickle": pickle.dumps({"weight": 1}),
    "safetensors": (20).to_bytes(8, "little") + b'{"__metadata__": {}}',
    "GGUF": b"GGUF\x03\x00\x00\x00",
    "HDF5": b"\x89HDF\r\n\x1a\n",
    "not an ONNX model": b"hello, world",
    "holds no graph": numpy_helper.from_array(WEIGHT[0, :4]).SerializeToString(),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, message):
    (tmp_path / "model.onnx").write_bytes(BAD_FILES[message])
    with pytest.raises(ox.Error, match=message):
        ox.load(tmp_path / "model.onnx")


def test_a_wrong_source_gets_the_next_step(path):
    with path.open() as text_file:
        cases = {
            "Did you mean 'model.onnx'": path.with_name("modle.onnx"),
            "is a folder.*model.onnx": path.parent,
            "web address": "https://example.com/model.onnx",
            "text mode": text_file,
            "Cannot load a model from int": 3,
            "does not name a file on the hub": "hf://owner",
        }
        for message, source in cases.items():
            with pytest.raises(ox.Error, match=message):
                ox.load(source)


@pytest.mark.parametrize("change", ["export again", "truncate", "delete"])
def test_a_file_that_changed_is_never_read_as_the_old_one(path, change):
    model = ox.load(path)
    if change == "delete":
        path.unlink()
    else:
        path.write_bytes(matmul(-WEIGHT).SerializeToString() if change == "export again" else b"")
    with pytest.raises(ox.Error, match=r"since it was loaded.*Load it again"):
        model.value("w").numpy()
    assert model.nodes[0].op_type == "MatMul"


def test_a_model_opens_without_its_data_file(tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.with_external_weight()[0])
    model = ox.load(tmp_path / "model.onnx")
    assert "Add" in ox.draw(model).svg
    assert [finding.code for finding in model.findings] == ["external-data"]
    with pytest.raises(ox.Error, match=r"model\.onnx_data is missing"):
        model.value("w").numpy()


def test_links_in_the_hub_cache_are_followed(tmp_path):
    np.testing.assert_array_equal(ox.load(models.hub_cache(tmp_path)).value("w").numpy(), np.arange(1024))


@pytest.mark.parametrize("location", ["../secret", "{folder}/secret", "link", "..\\secret"])
def test_data_outside_the_folder_is_refused(tmp_path, location):
    graph, data = models.with_external_weight(location.format(folder=tmp_path))
    (tmp_path / "secret").write_bytes(data)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "link").symlink_to(tmp_path / "secret")
    (tmp_path / "model" / "model.onnx").write_bytes(graph)
    with pytest.raises(ox.Error, match="outside the model's folder"):
        ox.load(tmp_path / "model" / "model.onnx").value("w").numpy()


def test_the_hub_gives_data_files_from_the_same_commit(tmp_path, monkeypatch):
    files = dict(zip(("onnx/model.onnx", "onnx/model.onnx_data"), models.with_external_weight(), strict=True))
    asked = []

    def download(repository, name, repo_type, revision):
        asked.append((repository, name, revision))
        path = tmp_path / "snapshots" / "c0ffee" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(files[name])
        return str(path)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    model = ox.load("hf://owner/repo@v2/onnx/model.onnx")
    assert asked == [
        ("owner/repo", "onnx/model.onnx", "v2"),
        ("owner/repo", "onnx/model.onnx_data", "c0ffee"),
    ]
    assert model.value("w").numpy()[-1] == 1023


def test_a_real_model_loads_from_the_hub(real_model):
    expected = onnx.load(real_model("minilm_quantised"))
    assert (
        ox.load("hf://{}/{}".format(*hub.MODELS["minilm_quantised"]), revision="main").to_proto() == expected
    )
