"""The browser's modules and style sheets. They are linked here as they are sent, so there is no build step."""

import functools
import graphlib
import re
from collections.abc import Mapping
from pathlib import Path

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(r'^import \{([^}]*)\} from "\./([\w-]+\.js)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:class|const|(?:async )?function) (\w+))", re.MULTILINE)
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
def bundle(entry: str) -> Mapping[str, str]:
    """`entry` and all that it needs as one `script`, and the `style` sheets of the same names."""
    sources = _sources_for(entry)
    imports = {name: _imports_of(code) for name, code in sources.items()}
    modules = list(graphlib.TopologicalSorter(imports).static_order())
    sheets = [name.replace(".js", ".css") for name in modules]
    linked = [_as_function(name, sources[name]) for name in modules]
    return {
        "script": "\n".join(["const modules = {};", *linked, f'export default modules["{entry}"];']),
        "style": card_style() + "".join(source(name) for name in sheets if (_FOLDER / name).exists()),
    }


def _as_function(name: str, code: str) -> str:
    """A module in a scope of its own. The browser takes much longer to import thirty than one."""

    def taken(found: re.Match[str]) -> str:
        return f'const {{{found[1].replace(" as ", ": ")}}} = modules["{found[2]}"];'

    exported = ", ".join(each for _, each in _EXPORT.findall(code))
    body = _EXPORT.sub(r"\1", _IMPORT.sub(taken, code))
    return f'modules["{name}"] = (() => {{\n{body}\nreturn {{{exported}}};\n}})();'


def _imports_of(code: str) -> list[str]:
    return [name for _, name in _IMPORT.findall(code)]


def _sources_for(entry: str) -> dict[str, str]:
    """Of a module and all that it imports, by name."""
    sources: dict[str, str] = {}
    pending = [entry]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name] = source(name)
            pending += _imports_of(sources[name])
    return sources
