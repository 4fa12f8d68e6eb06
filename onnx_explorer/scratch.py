"""Temporary files that do not outlive the process that made them."""

import functools
import itertools
import os
import shutil
import tempfile
import weakref
from pathlib import Path

VARIABLE = "ONNX_EXPLORER_SCRATCH"

_numbers = itertools.count()


@functools.cache
def root() -> Path:
    """Named when first asked for, and made only when needed. A worker removes it if its parent is killed."""
    path = Path(tempfile.gettempdir()).resolve() / f"onnx-explorer-{os.getpid()}-{os.urandom(6).hex()}"
    weakref.finalize(root, shutil.rmtree, path, ignore_errors=True)
    return path


class Folder:
    """Removed when nothing refers to it any more."""

    def __init__(self) -> None:
        root().mkdir(mode=0o700, exist_ok=True)
        self.path = root() / str(next(_numbers))
        self.path.mkdir()
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
