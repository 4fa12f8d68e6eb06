"""The installed huggingface_hub against a stand-in for the hub. Its error classes differ between versions."""

import functools
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

import onnx_explorer as ox


class Refusing(BaseHTTPRequestHandler):
    """Answers 404, with the repository's name as the hub's error code."""

    def do_HEAD(self):
        self.send_response(404)
        self.send_header("X-Error-Code", self.path.split("/")[2])
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def download_with(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Refusing)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    download = functools.partial(
        huggingface_hub.hf_hub_download,
        endpoint=f"http://127.0.0.1:{server.server_port}",
        cache_dir=tmp_path,
        token=False,
    )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    yield lambda **options: monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", functools.partial(download, **options)
    )
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("EntryNotFound", "There is no file m.onnx"),
        ("RevisionNotFound", "There is no revision 'v2'"),
        ("RepoNotFound", "Cannot find"),
        ("GatedRepo", "is gated"),
        ("Unheard", "Cannot download m.onnx.*404"),
    ],
)
def test_a_refusal_names_its_cause(download_with, code, words):
    download_with()
    with pytest.raises(ox.Error, match=words):
        ox.load(f"hf://owner/{code}@v2/m.onnx")


def test_a_file_that_is_not_cached_is_not_called_missing_when_offline(download_with):
    download_with(local_files_only=True)
    with pytest.raises(ox.Error, match=r"Cannot download m\.onnx"):
        ox.load("hf://owner/repo/m.onnx")
