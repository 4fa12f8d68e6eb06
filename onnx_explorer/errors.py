"""The errors that onnx_explorer raises. Each message names the cause and the next step."""

import re
import sys
import traceback
from types import FrameType

_HIDDEN = {"onnx_explorer", "IPython", "traitlets", *sys.stdlib_module_names}
_SURROGATE = re.compile("[\ud800-\udfff]")  # Python holds a file name's stray bytes as these.


def is_utf8(name: object) -> bool:
    """Whether a path or a text can be written as UTF-8, which protobuf, ONNX Runtime and Jupyter insist on."""
    return not _SURROGATE.search(str(name))


def legible(name: object) -> str:
    """A path or a text that can be shown, with escapes for what is not UTF-8."""
    return str(name).encode(errors="backslashreplace").decode()


class Error(Exception):
    """Base of every error that onnx_explorer raises."""

    def __str__(self) -> str:
        return legible(super().__str__())

    def __reduce__(self) -> tuple[object, ...]:
        # Python would call the class with `args`, which need not be what a subclass's `__init__` takes.
        return _blank_error, (type(self), self.args), vars(self)

    def _render_traceback_(self) -> list[str]:
        """For IPython: the user's own lines and the message. Our frames would only bury them."""
        own = [(frame, line) for frame, line in traceback.walk_tb(self.__traceback__) if _is_users(frame)]
        places = map(_place_text, traceback.StackSummary.extract(iter(own)))
        return ["Traceback, through your code:", *places, f"\x1b[31mox.Error\x1b[0m: {self}"]


class NotFoundError(Error, KeyError):
    """A look-up by name or id found nothing."""

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return legible(self.args[0])


class ReadOnlyError(Error, AttributeError):
    """An assignment to a part of a model."""


class FileChangedError(Error):
    """A file is no longer what it was when it was loaded."""


def _blank_error(kind: type[Error], args: tuple[object, ...]) -> Error:
    error = kind.__new__(kind)
    error.args = args
    return error


def _is_users(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in _HIDDEN


def _place_text(frame: traceback.FrameSummary) -> str:
    if frame.name == "<module>":
        return f"  line {frame.lineno}: {frame.line}"
    return f"  line {frame.lineno}, in {frame.name}: {frame.line}"
