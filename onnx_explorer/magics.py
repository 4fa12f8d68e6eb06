"""`%%onnx`: write a model in a cell."""

import keyword
from typing import TYPE_CHECKING

from onnx_explorer.errors import Error

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def register(shell: "InteractiveShell") -> None:
    def onnx(line: str, cell: str) -> object:
        """`%%onnx NAME`, then a model in ONNX's text syntax. It is drawn, checked, and bound to NAME (default: model)."""
        from onnx_explorer.analysis.check.check import check
        from onnx_explorer.formats.load import parse

        name = line.partition("#")[0].strip() or "model"
        if not name.isidentifier() or keyword.iskeyword(name):
            raise Error(
                f"{name!r} cannot name a variable. Write %%onnx and one name on the first line, and the model below."
            )
        # The empty first line stands for the magic's own, so that an error's line number is the cell's.
        model = parse(f"\n{cell}")
        shell.user_ns[name] = model
        return check(model)

    shell.register_magic_function(onnx, "cell")
