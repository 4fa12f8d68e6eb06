"""`ox.netron`: Netron's own viewer in the notebook."""

import logging
import tempfile
import threading
from pathlib import Path
from typing import ClassVar

from google.protobuf.message import EncodeError
from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.render.markup import tag


class Netron:
    """A Netron server on the loopback. It runs until `stop()`, the next `ox.netron`, or the kernel's end."""

    # All of Netron's servers in a process serve the model that was started last.
    _running: ClassVar[list["Netron"]] = []

    def __init__(self, data: bytearray, height: int) -> None:
        import netron as server

        for earlier in list(self._running):
            earlier.stop()
        # Netron serves the whole folder of the file that it is told about, so it gets an empty one.
        self._folder = tempfile.TemporaryDirectory()
        # Finding no handler, Netron would turn on INFO logging for the whole kernel.
        logging.getLogger().addHandler(quiet := logging.NullHandler())
        try:
            self._address = server.serve(str(Path(self._folder.name, "model.onnx")), data, ("127.0.0.1", 0))
        finally:
            logging.getLogger().removeHandler(quiet)
        self.url = "http://{}:{}/".format(*self._address)
        self._height = height
        self._running.append(self)

    def stop(self) -> None:
        import netron as server

        if self in self._running:
            self._running.remove(self)
            threads = [each for each in threading.enumerate() if getattr(each, "address", 0) == self._address]
            server.stop(self._address)
            for thread in threads:
                thread.join(2)  # The port stays open until the thread ends.
            self._folder.cleanup()

    def _repr_html_(self) -> Markup:
        if self not in self._running:
            return tag("p", "This Netron server was stopped.")
        return tag(
            "iframe", src=self.url, width="100%", height=self._height, title="Netron", style="border:0"
        )

    def __repr__(self) -> str:
        return f"<Netron at {self.url}{'' if self in self._running else ', stopped'}>"


def netron(model: ModelSource, *, height: int = 640) -> Netron:
    """Netron in an iframe. The browser must be on the kernel's machine, and Netron's page contacts its makers."""
    try:
        return Netron(bytearray(load(model).to_proto().SerializeToString()), height)
    except EncodeError:
        raise Error(
            "The model is over 2 GB, too large to hand to Netron in one piece. Use ox.explore."
        ) from None
