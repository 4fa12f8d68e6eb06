"""What the package does in an IPython kernel: above all `%%onnx`, which writes a model in a cell."""

import contextlib
import keyword
from collections.abc import Callable
from typing import TYPE_CHECKING

from onnx_explorer.errors import Error

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

_AFTER_REPLY = 0.05  # seconds, in which the kernel says that the cell is done


class CellError(Error):
    """A fault in the text of a `%%onnx` cell."""

    def _render_traceback_(self) -> list[str]:
        """The message alone. The cell has no Python, and a traceback would show what IPython rewrote it to."""
        return [f"\x1b[31mox.Error\x1b[0m: {self}"]


def when_idle(work: Callable[[], object]) -> None:
    """Do `work` after the running cell. A terminal has no event loop, and goes without."""
    import asyncio  # IPython has loaded it, and a script should not wait for it.

    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop().call_later(_AFTER_REPLY, work)


def register(shell: "InteractiveShell") -> None:
    def onnx(line: str, cell: str) -> object:
        """`%%onnx NAME`, then a model in ONNX's text syntax. It is drawn, checked, and bound to NAME (default: model)."""
        from onnx_explorer.analysis.check.check import check
        from onnx_explorer.formats.load import from_proto
        from onnx_explorer.formats.text import parse_text

        name = line.partition("#")[0].strip() or "model"
        if not name.isidentifier() or keyword.iskeyword(name):
            raise CellError(
                f"{name!r} cannot name a variable. Write %%onnx and one name on the first line, and the model below."
            )
        if not cell.strip():
            raise CellError("The cell has no model. Write one below %%onnx.")
        try:
            # The empty first line stands for the magic's own, so that an error's line number is the cell's.
            model = from_proto(parse_text(f"\n{cell}", "onnxtxt", "the cell"))
        except Error as error:
            raise CellError(str(error)) from None
        shell.user_ns[name] = model
        return check(model)

    shell.register_magic_function(onnx, "cell")
