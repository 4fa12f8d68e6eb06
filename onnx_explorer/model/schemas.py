"""Operator schemas, read from onnx at run time."""

import functools
import inspect
import re
from collections.abc import Sequence

from onnx import defs

Schema = defs.OpSchema
_VARIADIC = Schema.FormalParameterOption.Variadic


@functools.lru_cache(maxsize=4096)
def find_schema(op_type: str, domain: str, opset: int | None) -> Schema | None:
    """The definition in force at `opset` (the newest if None)."""
    try:
        if opset is None:
            return defs.get_schema(op_type, domain)
        return defs.get_schema(op_type, max(0, min(opset, 2**31 - 1)), domain)
    except defs.SchemaError:
        return None


def parameter_name(formals: Sequence[Schema.FormalParameter], index: int) -> str:
    """What the schema calls the input or output at `index`; empty if it has no such place."""
    last = len(formals) - 1
    if formals and index >= last and formals[last].option == _VARIADIC:
        return f"{formals[last].name}[{index - last}]"
    return formals[index].name if index <= last else ""


def documentation(schema: Schema) -> str:
    """The schema's Markdown."""
    return inspect.cleandoc(schema.doc or "")


def first_sentence(prose: str) -> str:
    """As plain text, without Markdown's links and code marks."""
    paragraph = " ".join(prose.strip().split("\n\n")[0].split())
    paragraph = re.sub(r"\[([^\[\]]*)\]\([^()]*\)", r"\1", paragraph).replace("`", "").replace("**", "")
    return re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<=\.)\s+(?=[A-Z])", paragraph, maxsplit=1)[0]
