"""The file that holds a trace's large values."""

import contextlib
import weakref
from collections import deque

from onnx_explorer.scratch import Folder

_NAME = "values"
_spare: deque[Folder] = deque(maxlen=1)


class ValuesFile:
    """It stays for as long as this object does. Then, if it is within `memory` bytes, the next trace gets it.

    Writing over a file is three times as quick as making one, and that is most of a repeated trace's time.
    """

    def __init__(self, memory: int) -> None:
        folder = Folder()
        self.path = folder.path / _NAME
        with contextlib.suppress(IndexError, OSError):
            spare = _spare.pop()
            if spare.is_own:
                # Under a new path, nothing that still refers to the old values can read the new ones.
                (spare.path / _NAME).replace(self.path)
        weakref.finalize(self, _retire, folder, memory)


def _retire(folder: Folder, memory: int) -> None:
    with contextlib.suppress(OSError):
        if (folder.path / _NAME).stat().st_size <= memory:
            _spare.append(folder)
