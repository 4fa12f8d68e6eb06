"""Other programs that show our widgets, each on the loopback with its settings in a folder of its own."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def home_in(folder):
    """An environment in which a program neither reads nor writes the user's settings."""
    places = (
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
        "XDG_STATE_HOME",
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_RUNTIME_DIR",
        "IPYTHONDIR",
    )
    return os.environ | {name: str(folder / name.lower()) for name in places}


@contextmanager
def serving(folder, *command):
    """Runs a command that takes `--port`, and yields its address once it listens."""
    port = free_port()
    log = folder / f"{port}.log"
    with log.open("w") as output:
        server = psutil.Popen(
            [*command, f"--port={port}"],
            cwd=folder,
            env=home_in(folder) | {"MARIMO_SKIP_UPDATE_CHECK": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 120
        while not _is_listening(port):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        if server.poll() is None:
            _stop(server)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _stop(server):
    family = [server, *server.children(recursive=True)]
    server.terminate()
    _gone, alive = psutil.wait_procs(family, timeout=5)
    for process in alive:
        process.kill()
