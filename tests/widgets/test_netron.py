import logging
import socket
import urllib.request

import onnx
import pytest

import onnx_explorer as ox


def test_netron_serves_on_the_loopback_until_stopped():
    model, handlers = ox.sample("digits"), list(logging.getLogger().handlers)
    first, view = ox.netron(ox.sample("transformer")), ox.netron(model)
    assert view.url.startswith("http://127.0.0.1:")
    assert "stopped" in repr(first)
    assert dir(view) == ["stop", "url"]
    assert view.url in view._repr_html_()
    assert "Google Analytics" in view._repr_html_()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"{view.url}data/model.onnx"
    ) as reply:
        assert onnx.load_from_string(reply.read()) == model.to_proto()
    view.stop()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(view._address).close()
    assert logging.getLogger().handlers == handlers
