import pytest

import onnx_explorer as ox
from tests.support import models

SITE = "https://huggingface.co"
ADDRESSES = {
    "hf://o/r/m.onnx": ("model", "o/r", None, "m.onnx"),
    "hf://models/o/r/a/m.onnx": ("model", "o/r", None, "a/m.onnx"),
    "hf://datasets/o/r@refs/pr/3/m.onnx": ("dataset", "o/r", "refs/pr/3", "m.onnx"),
    " hf://spaces/o/r@a%2Fb/m%20.onnx\n": ("space", "o/r", "a/b", "m%20.onnx"),
    "hf://models-inc/r/m.onnx": ("model", "models-inc/r", None, "m.onnx"),
    f"{SITE}/o/r/resolve/main/a/m.onnx?download=true": ("model", "o/r", "main", "a/m.onnx"),
    f"{SITE}/o/r/blob/refs%2Fpr%2F3/my%20m.onnx#top": ("model", "o/r", "refs/pr/3", "my m.onnx"),
    f"{SITE}/spaces/o/r/blob/v1/blob/a/m.onnx": ("space", "o/r", "v1", "blob/a/m.onnx"),
    f"{SITE}/gpt2/resolve/main/a/m.onnx": ("model", "gpt2", "main", "a/m.onnx"),
    "https://hf.co/datasets/o/r/resolve/main/m.onnx": ("dataset", "o/r", "main", "m.onnx"),
}


@pytest.fixture
def asked(monkeypatch, tmp_path):
    """What was asked of the hub, whose every model has a data file."""
    requests = []

    def download(repository, name, repo_type, revision):
        requests.append((repo_type, repository, revision, name))
        path = tmp_path / "snapshots" / "c0ffee" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(models.with_external_weight()[name.endswith("_data")])
        return str(path)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return requests


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_names_a_file_and_its_data_comes_from_the_same_commit(address, asked):
    assert ox.load(address).value("w").numpy()[-1] == 1023
    model, data = asked
    assert model == ADDRESSES[address]
    assert data[:3] == (*model[:2], "c0ffee")


@pytest.mark.parametrize("address", ["hf://datasets/o/r", f"{SITE}/o/r", f"{SITE}/o/r/tree/main/onnx"])
def test_a_repository_is_no_file(address, asked):
    with pytest.raises(ox.Error, match="does not name a file"):
        ox.load(address)
    assert not asked


def test_another_site_is_not_taken_for_the_hub(asked):
    with pytest.raises(ox.Error, match="web address"):
        ox.load(f"{SITE}.example/o/r/resolve/main/m.onnx")
    assert not asked
