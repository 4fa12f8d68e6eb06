"""The browser's modules and style sheets. `loader.js` links them, so there is no build step."""

import functools
import graphlib
import re
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(r'^(?:import .*|\}) from "\./([\w-]+\.js)";$', re.MULTILINE)
_COMMENT = re.compile(r"^ */\*.*?\*/", re.MULTILINE | re.DOTALL)


def source(name: str) -> str:
    """Without indentation and comments: it is sent, and may be saved, with every widget."""
    lines = _COMMENT.sub("", (_FOLDER / name).read_text(encoding="utf-8")).splitlines()
    return "\n".join(line for line in map(str.strip, lines) if line and not line.startswith("//"))


@functools.cache
def loader() -> str:
    return source("loader.js")


@functools.cache
def card_style() -> str:
    return source("card.css").replace("\n", "")


@functools.cache
def bundle(entry: str) -> dict[str, Any]:
    """The modules that `entry` needs, each after its imports, and the style sheets of the same names."""
    sources, pending = {}, [entry]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = source(name)
            pending += _IMPORT.findall(sources[name])
    order = graphlib.TopologicalSorter({name: _IMPORT.findall(code) for name, code in sources.items()})
    names = list(order.static_order())
    sheets = [sheet for name in names if (_FOLDER / (sheet := name.replace(".js", ".css"))).exists()]
    return {
        "modules": [(name, sources[name]) for name in names],
        "style": card_style() + "".join(map(source, sheets)),
    }
