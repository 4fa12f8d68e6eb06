"""A widget that answers its browser side's requests."""

import threading
import uuid
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from onnx_explorer import frontend
from onnx_explorer.render.json_data import Json
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.commands import Command
from onnx_explorer.viewer.responder import Request, Responder
from onnx_explorer.widgets.saved_card import SavedCard


class ServedWidget(anywidget.AnyWidget):
    """Its browser side is `entry`, a module of `frontend/`, with all that it imports."""

    _esm = traitlets.Unicode().tag(sync=True)
    _bundle = traitlets.Dict().tag(sync=True)
    _id = traitlets.Unicode().tag(sync=True)  # anywidget does not tell a view its model's id.
    height = traitlets.Int(640, min=200, help="In pixels.").tag(sync=True)

    def __init__(self, entry: str, **traits: object) -> None:
        # JupyterLab may deliver requests on another thread than the one that runs cells.
        self._lock = threading.RLock()
        self._responder = Responder(self._answering)
        self._views: set[str] = set()  # those that have asked for something and not left
        own_id = uuid.uuid4().hex
        self._card = SavedCard(own_id)
        super().__init__(
            model_id=own_id, _id=own_id, _esm=frontend.loader(), _bundle=frontend.bundle(entry), **traits
        )
        self.on_msg(self._receive)

    def _answering(self, command: Command) -> Steps[Json]:
        raise NotImplementedError

    def _static_html(self) -> str:
        """What shows where there is no widget, such as in an exported notebook."""
        raise NotImplementedError

    def _receive(self, _widget: object, request: Request, _buffers: object) -> None:
        view = request["id"].rpartition("-")[0]
        with self._lock:
            self._views.add(view)
            self.send(self._responder.reply_to(request))
            if request.get("leave"):
                self._views.discard(view)
                self._rest()

    def _rest(self) -> None:
        """Free what can be worked out again, since no view is likely to ask for it."""

    def _ipython_display_(self) -> None:
        if self.comm is None:  # It is closed.
            display({"text/plain": repr(self)}, raw=True)
            return
        data, _metadata = super()._repr_mimebundle_() or ({}, {})
        self._card.show_widget(data)  # The browser starts on it while the card is being made.
        with self._lock:
            self._card.show(self._static_html())

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, object], dict[str, object]] | None:
        bundle = super()._repr_mimebundle_(**options)
        if bundle:
            data, _metadata = bundle
            with self._lock:
                data["text/html"] = self._static_html()
        return bundle

    def close(self) -> None:
        self._responder.drop_all()
        super().close()
