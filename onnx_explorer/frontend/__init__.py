"""The browser's modules and style sheets. `loader.js` links them, so there is no build step."""

import functools
import graphlib
import re
from collections.abc import Mapping
from pathlib import Path

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(r'^(?:import .*|\}) from "\./([\w-]+\.js)";$', re.MULTILINE)
_COMMENT = re.compile(r"^ */\*.*?\*/", re.MULTILINE | re.DOTALL)


def source(name: str) -> str:
    """A file without its indentation and comments, since it is sent, and may be saved, with every widget."""
    lines = _COMMENT.sub("", (_FOLDER / name).read_text(encoding="utf-8")).splitlines()
    return "\n".join(line for line in map(str.strip, lines) if line and not line.startswith("//"))


@functools.cache
def loader() -> str:
    return source("loader.js")


@functools.cache
def card_style() -> str:
    return (source("theme.css") + source("card.css")).replace("\n", "")


@functools.cache
def bundle(entry: str) -> Mapping[str, str | list[tuple[str, str]]]:
    """The `modules` that `entry` needs, each after its imports, and the `style` sheets of the same names."""
    sources = _sources_for(entry)
    imports = {name: _IMPORT.findall(code) for name, code in sources.items()}
    modules = list(graphlib.TopologicalSorter(imports).static_order())
    sheets = [name.replace(".js", ".css") for name in modules]
    return {
        "modules": [(name, sources[name]) for name in modules],
        "style": card_style() + "".join(source(name) for name in sheets if (_FOLDER / name).exists()),
    }


def _sources_for(entry: str) -> dict[str, str]:
    """Of a module and all that it imports, by name."""
    sources: dict[str, str] = {}
    pending = [entry]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name] = source(name)
            pending += _IMPORT.findall(sources[name])
    return sources
