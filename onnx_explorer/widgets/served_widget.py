"""A widget that answers its browser side's requests.

A request is `{id, method, arguments}`, and its reply has `result`, `error`, or `progress`.
After `progress` the browser asks again with `{id}` to continue, or `{id, drop}` to give up.
"""

import inspect
import threading
import time
import traceback
from typing import Any

import anywidget
import traitlets

from onnx_explorer import frontend
from onnx_explorer.errors import Error
from onnx_explorer.steps import Steps, advance

_SLICE_SECONDS = 0.08
_MOST_JOBS = 16  # A page that is closed or reloaded never drops its own.


class ServedWidget(anywidget.AnyWidget):
    _esm = traitlets.Unicode().tag(sync=True)
    _bundle = traitlets.Dict().tag(sync=True)
    height = traitlets.Int(640, min=200, help="In pixels.").tag(sync=True)

    def __init__(self, entry: str, **traits: Any) -> None:
        # JupyterLab may deliver requests on another thread than the one that runs cells.
        self._lock = threading.RLock()
        self._jobs: dict[str, Steps[Any]] = {}
        super().__init__(_esm=frontend.loader(), _bundle=frontend.bundle(entry), **traits)
        self.on_msg(self._receive)

    def _answer(self, method: str, arguments: dict[str, Any]) -> Any:
        """The result, or `Steps` that lead to it."""
        raise NotImplementedError

    def _static_html(self) -> str:
        """What shows where there is no widget, such as in an exported notebook."""
        raise NotImplementedError

    def _receive(self, _widget: object, request: dict[str, Any], _buffers: object) -> None:
        with self._lock:
            try:
                reply = self._advance(request)
            except Error as error:
                reply = {"error": str(error)}
            except Exception as error:  # noqa: BLE001  Otherwise the browser would wait for ever.
                reply = {"error": f"onnx_explorer failed: {error!r}", "traceback": traceback.format_exc()}
            self.send({"id": request["id"], **reply})

    def _advance(self, request: dict[str, Any]) -> dict[str, Any]:
        job = self._jobs.pop(request["id"], None)
        if "method" in request:
            job = self._answer(request["method"], request["arguments"])
            if not inspect.isgenerator(job):
                return {"result": job}
        if job is None or request.get("drop"):
            return {"error": "The work was dropped. Try again."}
        deadline = time.monotonic() + _SLICE_SECONDS
        try:
            while (progress := advance(job, patience=0.01)) is not None and time.monotonic() < deadline:
                pass
        except StopIteration as end:
            return {"result": end.value}
        self._jobs[request["id"]] = job
        if len(self._jobs) > _MOST_JOBS:
            del self._jobs[next(iter(self._jobs))]
        return {"progress": progress}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)
        if bundle:
            bundle[0]["text/html"] = self._static_html()
        return bundle

    def close(self) -> None:
        getattr(self, "_jobs", {}).clear()  # It is also called on a widget whose making failed.
        super().close()
