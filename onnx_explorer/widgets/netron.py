"""`ox.netron`: Netron's own viewer in the notebook."""

import logging
import threading
from pathlib import Path

from google.protobuf.message import EncodeError
from markupsafe import Markup

from onnx_explorer.display import Public
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.render.markup import tag
from onnx_explorer.scratch import Folder

_CONTACTS = "Netron's page contacts Google Analytics and the geolocation service ipinfo.io. ox.explore contacts no one."

# All of Netron's servers in a process serve the model that was started last, so there is at most one here.
_running: list["Netron"] = []


class Netron(Public):
    """A Netron server on the loopback. It runs until `stop()`, the next `ox.netron`, or the kernel's end."""

    INTERFACE = ("url", "stop")

    def __init__(self, data: bytearray, height: int) -> None:
        for earlier in _running:
            earlier.stop()
        # Netron serves the whole folder of the file that it is told about, so it gets an empty one.
        self._folder = Folder()
        self._address = _serve(self._folder.path / "model.onnx", data)
        self._height = height
        host, port = self._address
        self.url = f"http://{host}:{port}/"
        _running.append(self)

    def stop(self) -> None:
        """Stop the server, and free its port."""
        import netron as server

        if self not in _running:
            return
        _running.remove(self)
        threads = [each for each in threading.enumerate() if getattr(each, "address", None) == self._address]
        server.stop(self._address)
        for thread in threads:
            thread.join(2)  # The port stays open until the thread ends.
        self._folder.remove()

    def _repr_html_(self) -> Markup:
        if self not in _running:
            return tag("p", "This Netron server was stopped.")
        frame = tag(
            "iframe", src=self.url, width="100%", height=self._height, title="Netron", style="border:0"
        )
        return frame + tag("small", _CONTACTS)

    def __repr__(self) -> str:
        if self not in _running:
            return f"<Netron at {self.url}, stopped>"
        return f"<Netron at {self.url}>"


def _serve(path: Path, data: bytearray) -> tuple[str, int]:
    """Start a server on a free port, and return its address."""
    import netron as server

    # Finding no handler, Netron would turn on INFO logging for the whole kernel.
    quiet = logging.NullHandler()
    logging.getLogger().addHandler(quiet)
    try:
        address: tuple[str, int] = server.serve(str(path), data, ("127.0.0.1", 0))
    finally:
        logging.getLogger().removeHandler(quiet)
    return address


def netron(model: ModelSource, *, height: int = 640) -> Netron:
    """Netron in an iframe. The browser must be on the kernel's machine.

    Netron's page asks ipinfo.io which country you are in. It reports its use to Google Analytics, with the
    model's format, producer and node count, and the text of any error.
    """
    try:
        return Netron(bytearray(load(model).to_proto().SerializeToString()), height)
    except EncodeError:
        raise Error(
            "The model is over 2 GB, too large to hand to Netron in one piece. Use ox.explore."
        ) from None
