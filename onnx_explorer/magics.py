"""`%%onnx`: write a model in a cell."""

import keyword
from typing import Any

from onnx_explorer.errors import Error


def register(shell: Any) -> None:
    def onnx(line: str, cell: str) -> Any:
        """`%%onnx NAME`, then a model in ONNX's text syntax. It is drawn, checked, and bound to NAME (default: model)."""
        from onnx_explorer.analysis.check.check import check
        from onnx_explorer.formats.load import parse

        name = line.partition("#")[0].strip() or "model"
        if not name.isidentifier() or keyword.iskeyword(name):
            raise Error(
                f"{name!r} cannot name a variable. Write %%onnx and one name on the first line, and the model below."
            )
        # The empty first line stands for the magic's own, so that an error's line number is the cell's.
        shell.user_ns[name] = model = parse(f"\n{cell}")
        return check(model)

    shell.register_magic_function(onnx, "cell")
