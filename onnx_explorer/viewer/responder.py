"""Replies to the browser's requests, with long work done a slice at a time.

A request is `{id, method, arguments}`, and its reply has the same `id` and `result`, `error` or `progress`.
After `progress` the browser asks again with `{id}` to continue, or with `{id, drop}` to give up. Other requests
get through in between. A view that is removed sends `{id, leave}`, where `id` starts the ids of all its requests.
frontend/channel.js is the other end.
"""

import time
import traceback
from collections.abc import Callable, Mapping
from typing import NotRequired, TypedDict

from onnx_explorer.errors import Error
from onnx_explorer.render.json_data import Json, JsonObject
from onnx_explorer.steps import Steps, advance
from onnx_explorer.viewer.commands import Command, parse_command

_SLICE_SECONDS = 0.08
_PATIENCE_SECONDS = 0.01  # for the worker, before the browser is told to ask again
_MOST_JOBS = 16  # A page that is closed or reloaded never drops its own.


class Request(TypedDict):
    id: str
    method: NotRequired[str]
    arguments: NotRequired[Mapping[str, object]]
    drop: NotRequired[bool]
    leave: NotRequired[bool]


class Responder:
    """Holds the unfinished work of one view. `answering` does the work for a command."""

    def __init__(self, answering: Callable[[Command], Steps[Json]]) -> None:
        self._answering = answering
        self._jobs: dict[str, Steps[Json]] = {}

    def reply_to(self, request: Request) -> JsonObject:
        try:
            reply = self._work_on(request)
        except Error as error:
            reply = {"error": str(error)}
        except Exception as error:  # noqa: BLE001  Otherwise the browser would wait for ever.
            reply = {"error": f"onnx_explorer failed: {error!r}", "traceback": traceback.format_exc()}
        return {"id": request["id"], **reply}

    def drop_all(self) -> None:
        self._jobs.clear()

    def _work_on(self, request: Request) -> JsonObject:
        if request.get("leave"):
            self._jobs = {key: job for key, job in self._jobs.items() if not key.startswith(request["id"])}
            return {"result": None}
        job = self._jobs.pop(request["id"], None)
        if "method" in request:
            job = self._answering(parse_command(request["method"], request.get("arguments", {})))
        if job is None or request.get("drop"):
            return {"error": "The work was dropped. Try again."}
        try:
            progress = _work_for_a_slice(job)
        except StopIteration as end:
            return {"result": end.value}
        self._keep(request["id"], job)
        return {"progress": progress}

    def _keep(self, request_id: str, job: Steps[Json]) -> None:
        self._jobs[request_id] = job
        if len(self._jobs) > _MOST_JOBS:
            longest_unattended = next(iter(self._jobs))
            del self._jobs[longest_unattended]


def _work_for_a_slice(job: Steps[Json]) -> float | None:
    """The share that is done, or None while the job waits. The job's end raises StopIteration."""
    deadline = time.monotonic() + _SLICE_SECONDS
    while True:
        progress = advance(job, _PATIENCE_SECONDS)
        if progress is None or time.monotonic() >= deadline:
            return progress
