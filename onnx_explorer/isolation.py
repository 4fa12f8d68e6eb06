"""A warm child process for native code that can crash or ignore Ctrl-C.

onnx's C++ and ONNX Runtime both segfault on some malformed models. Calls go to the child as
pickles over its standard streams, so no `__main__` guard and no fork are needed.
"""

import atexit
import contextlib
import json
import os
import pickle
import queue
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import IO, Any, NamedTuple, ParamSpec, TypeVar

from onnx_explorer import scratch
from onnx_explorer.errors import Error
from onnx_explorer.steps import Steps, finish

P = ParamSpec("P")
T = TypeVar("T")

_TRACE = "onnx_explorer is at "
_IDLE_SECONDS = 0.5
_PIPE_BYTES = 1 << 20
_is_child = False
_chores: list[Callable[[], None]] = []
_BOOT = "from onnx_explorer.isolation import serve; serve()"
# Windows has no signals. A crash there ends the process with one of these codes.
_WINDOWS_CRASHES = {
    0xC0000005: "access violation",
    0xC0000006: "a mapped file could not be read",
    0xC000001D: "illegal instruction",
    0xC0000094: "integer division by zero",
    0xC00000FD: "stack overflow",
    0xC0000374: "heap corruption",
    0xC0000409: "aborted",
}


class CrashError(Error):
    """The worker process died during a call."""

    def __init__(self, cause: str, log: str) -> None:
        traces = re.findall(rf"^{_TRACE}(.*)$", log, re.MULTILINE)
        self.cause = cause
        self.log = re.sub(rf"^{_TRACE}.*\n?", "", log, flags=re.MULTILINE).strip()[-600:]
        self.trace: str | None = json.loads(traces[-1]) if traces else None
        super().__init__(f"The worker process died ({cause}). {self.log}".strip())


def leave_trace(words: str) -> None:
    """In the worker: what a `CrashError` will say was going on."""
    if _is_child:
        with contextlib.suppress(OSError):  # The log is in the temporary folder, which may be full.
            os.write(2, f"\n{_TRACE}{json.dumps(words)}\n".encode())


def between_calls(chore: Callable[[], None]) -> None:
    """In the worker: have `chore` done again and again while no call is waiting."""
    _chores.append(chore)


class _Request(NamedTuple):
    """A pickled call. Its arrays' memory travels beside the pickle, and so is not copied into it and out again."""

    call: bytes
    buffers: list[Any]

    @classmethod
    def of(cls, call: object) -> "_Request":
        buffers: list[pickle.PickleBuffer] = []
        return cls(pickle.dumps(call, protocol=5, buffer_callback=buffers.append), buffers)


class Worker:
    """Runs module-level functions in a child process, one at a time, restarting it after a crash."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] | None = None
        atexit.register(self._close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._disown)

    def _disown(self) -> None:
        """After a fork: leave the worker to the parent. The next call here starts another."""
        if self._process:
            self._process.returncode = 0  # Otherwise Popen warns that it is still running.
            streams: list[Any] = [self._process.stdin, self._process.stdout, self._log]
            for stream in streams:
                stream.raw.close()  # Closing the buffer would send what the parent has yet to send.
        self._lock = threading.Lock()  # A thread that held the old one does not exist here.
        self._process = self._log = None

    def _submit(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Start a call without waiting for it."""
        future: Future[T] = Future()

        def exchange() -> None:
            with self._lock:
                if not future.set_running_or_notify_cancel():
                    return
                try:
                    future.set_result(self._exchange((function, args, kwargs)))
                except Exception as error:  # noqa: BLE001  The caller gets it from the future.
                    future.set_exception(error)

        threading.Thread(target=exchange, daemon=True).start()
        return future

    def steps(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Steps[T]:
        """A call that can be given up. That ends the child, since native code would not notice otherwise."""
        future = self._submit(function, *args, **kwargs)
        try:
            while not future.done():
                yield future
        finally:
            while not (future.done() or future.cancel()):
                self.stop()
                wait([future], 0.02)
        return future.result()

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(self.steps(function, *args, **kwargs))

    def warm_up(self, function: Callable[[], None]) -> None:
        """Start the child, if there is none yet, and have it call `function`. This does not wait."""
        if self._process is None:
            self._submit(function)

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()

    def stop_when_idle(self) -> None:
        """Make it let go of every file, without breaking off a call."""
        with self._lock:
            self.stop()

    def _close(self) -> None:
        self.stop()
        # A call that still holds the streams would make closing them wait.
        if self._lock.acquire(blocking=False):
            self._release()
            self._lock.release()

    def _start(self) -> subprocess.Popen[bytes]:
        self._release()
        with scratch.writing():
            self._log = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the child.
        self._process = _spawn(self._log)
        _widen(self._process.stdin)
        _widen(self._process.stdout)
        return self._process

    def _release(self) -> None:
        if self._process:
            for stream in (self._process.stdin, self._process.stdout, self._log):
                with contextlib.suppress(OSError):
                    assert stream
                    stream.close()

    def _exchange(self, call: object) -> Any:
        request = _Request.of(call)
        process = self._process if self._process and self._process.poll() is None else self._start()
        assert process.stdin and process.stdout and self._log  # noqa: PT018
        log_start = os.fstat(self._log.fileno()).st_size
        try:
            pickle.dump(request, process.stdin, protocol=5)
            process.stdin.flush()
            succeeded, result = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.stop()
            self._log.seek(log_start)
            log = self._log.read().decode(errors="replace")
            self._start()  # It is warm again by the time that it is needed.
            raise CrashError(_cause_of_exit(process.returncode), log) from None
        if not succeeded:
            raise result
        return result


def _spawn(log: IO[bytes]) -> subprocess.Popen[bytes]:
    flags = 0
    if sys.platform == "win32":
        # Ctrl-C in a console must not reach it, and a program with no console must not get one.
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    try:
        return subprocess.Popen(
            # -P: a user's own onnx.py or random.py in the working folder must not be imported.
            [sys.executable, "-P", "-c", _BOOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # Its own process group, so that it outlives a killed kernel just long enough to tidy up.
            start_new_session=True,
            creationflags=flags,
            env={
                "ORT_DISABLE_TELEMETRY": "1",
                **os.environ,
                "PYTHONPATH": os.pathsep.join(_import_paths()),
                scratch.VARIABLE: str(scratch.root()),
            },
        )
    except OSError as error:
        raise Error(
            f"Cannot start the worker process with {sys.executable}: {error.strerror}. "
            "Close other programs, or restart Python if its environment has changed."
        ) from None


def _import_paths() -> list[str]:
    """Absolute ones: with a relative one, Python does not start in a working folder that was deleted."""
    paths = []
    for path in filter(None, [*sys.path, str(Path(__file__).parents[1])]):
        with contextlib.suppress(FileNotFoundError):
            paths.append(str(Path(path).absolute()))
    return paths


def _widen(pipe: IO[bytes] | None) -> None:
    """Large values go through the default 64 kB at half the speed. The system may refuse more."""
    if sys.platform == "linux" and pipe:
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _cause_of_exit(code: int) -> str:
    if -code in set(signal.Signals):
        return signal.Signals(-code).name
    return _WINDOWS_CRASHES.get(code, f"exit code {code}")


def serve() -> None:
    """The child's main loop."""
    global _is_child  # noqa: PLW0603
    _is_child = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What native code prints must not mix with the replies.
    # On Windows, loading a library can hang for as long as another thread waits on the standard input.
    calls = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[_Request] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(calls))
        finally:
            # The parent is gone, however it ended.
            shutil.rmtree(os.environ[scratch.VARIABLE], ignore_errors=True)
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            pickle.dump(_answer(requests.get(timeout=_IDLE_SECONDS)), replies, protocol=5)
            replies.flush()
        except queue.Empty:
            for chore in _chores:
                chore()


def _answer(request: _Request) -> tuple[bool, object]:
    try:
        function, args, kwargs = pickle.loads(request.call, buffers=request.buffers)
        return True, function(*args, **kwargs)
    except Error as error:
        return False, error
    except Exception as error:  # noqa: BLE001  Native exception types may not unpickle in the parent.
        if isinstance(error, OSError) and error.errno in scratch.NO_ROOM:
            return False, scratch.no_room(error)  # The worker writes nowhere else.
        return False, RuntimeError(traceback.format_exc())


worker = Worker()
# For what widgets ask for on their own, which must not hold up what the user asked for.
background = Worker()
