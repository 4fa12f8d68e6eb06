"""The errors that onnx_explorer raises. Each message names the cause and the next step."""

import traceback

_HIDDEN = ("onnx_explorer", "IPython", "traitlets", "contextlib")


class Error(Exception):
    """Base of every error that onnx_explorer raises."""

    def _render_traceback_(self) -> list[str]:
        """For IPython: the user's own lines and the message. Our frames would only bury them."""
        frames = traceback.walk_tb(self.__traceback__)
        own = [
            (frame, line)
            for frame, line in frames
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _HIDDEN
        ]
        places = [
            f"  line {each.lineno}{'' if each.name == '<module>' else f', in {each.name}'}: {each.line}"
            for each in traceback.StackSummary.extract(iter(own))
        ]
        return ["Traceback, through your code:", *places, f"\x1b[31mox.Error\x1b[0m: {self}"]


class NotFoundError(Error, KeyError):
    """A look-up by name or id found nothing."""

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return str(self.args[0])


class ReadOnlyError(Error, AttributeError):
    """An assignment to a part of a model."""
