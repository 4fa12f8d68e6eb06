"""Small pieces of HTML. Whatever is not already `Markup` is escaped."""

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias
from urllib.parse import urljoin

from markupsafe import Markup, escape

from onnx_explorer.wording import shorten

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.renderer import RendererHTML
    from markdown_it.token import Token
    from markdown_it.utils import EnvType, OptionsDict

# `Markup`, text to be escaped, or nothing.
Content: TypeAlias = str | None

_LONGEST_PROSE = 20_000
_ONNX_DOCS = "https://github.com/onnx/onnx/blob/main/docs/"
# An untrusted notebook drops the style sheet and keeps inline styles. These are what a card must not lose.
_INLINE_STYLES = {
    "columns": "display:flex;flex-wrap:wrap;row-gap:8px;column-gap:28px;align-items:flex-start",
    "text": "flex:0 1 420px",
    "drawing": "flex:1 1 300px;max-height:720px;overflow:auto",
    "sample": "margin-right:12px;white-space:nowrap",
    "line": "display:flex;flex-wrap:wrap;column-gap:8px",
    "finding": "margin:6px 0;padding-left:8px;border-left:3px solid #3b82f6",
    "error": "border-color:#e5484d",
    "warning": "border-color:#d9a012",
    # Without the style sheet, a heatmap's labels would pile up above it. The table below has them too.
    "across": "display:none",
    "down": "display:none",
}


def join(parts: Iterable[Content], between: str = "") -> Markup:
    """One piece of several. None and empty text are left out, and so get no separator."""
    return Markup(between).join(part for part in parts if part is not None and part != "")


def tag(name: str, *children: Content, **attributes: object) -> Markup:
    """An element. `name` may end in `.class`. An attribute's underscores become hyphens; None leaves it out."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(f"ox-{each}" for each in classes)
        styles = [*map(_INLINE_STYLES.get, classes), attributes.get("style")]
        attributes["style"] = ";".join(str(each) for each in styles if each) or None
    # Names of elements and attributes are our own. `Markup.format` would take most of an export's time.
    written = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    if name in ("img", "input"):
        return Markup(f"<{name}{written}>")
    return Markup(f"<{name}{written}>{join(children)}</{name}>")


def badge(words: str) -> Markup:
    return tag("span.badge", words)


def dot(colour: str) -> Markup:
    return tag("span.dot", style=f"background:{colour}")


def muted(*children: Content) -> Markup:
    return tag("span.muted", *children)


def prose(words: str) -> Markup:
    """Text from a model, with its line breaks and nothing else interpreted."""
    if not words:
        return Markup()
    return tag("div.prose", shorten(words, _LONGEST_PROSE))


def facts(rows: Iterable[tuple[str, Content]]) -> Markup:
    """Labels and values. A row with no value is left out."""
    cells = [
        tag("tr", tag("th", label), tag("td", value)) for label, value in rows if value not in (None, "")
    ]
    if not cells:
        return Markup()
    return tag("table.facts", *cells)


def table(head: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int = 1) -> Markup:
    """A table whose columns from `numbers_from` on are aligned right."""

    def line(cell: str, items: Sequence[str]) -> Markup:
        words = [tag(cell, item) for item in items[:numbers_from]]
        numbers = [tag(f"{cell}.number", item) for item in items[numbers_from:]]
        return tag("tr", *words, *numbers)

    body = [line("td", row) for row in rows]
    return tag("table.table", tag("thead", line("th", head)), tag("tbody", *body))


def section(title: str, *body: Content, is_open: bool = True) -> Markup:
    """A part that can be folded away; nothing at all if the body is empty."""
    content = join(body)
    if not content:
        return Markup()
    return tag("details.section", tag("summary", title), content, open=flag(is_open))


def flag(is_set: bool) -> str | None:
    """The value for an attribute that is either there or not, such as `disabled`."""
    return "" if is_set else None


def heading(title: str, subtitle: str = "", colour: str | None = None) -> Markup:
    return tag("div.heading", colour and dot(colour), tag("strong", title), " ", muted(subtitle))


def source(words: str) -> Markup:
    return tag("pre.source", words)


@functools.lru_cache(maxsize=512)
def markdown(documentation: str) -> Markup:
    """An operator's own documentation as HTML. Text from a model goes through `prose` instead."""
    if not documentation:
        return Markup()
    cleaned = documentation.replace("<br/>", "\n").replace("<br>", "\n").replace("**", "")
    return tag("div.markdown", Markup(_markdown_parser().render(cleaned)))


@functools.cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Formulas such as A*B*C are far commoner in operator documentation than emphasis is.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "emphasis"])
    parser.add_render_rule("link_open", _link_to_onnx_docs)
    return parser


def _link_to_onnx_docs(
    renderer: "RendererHTML", tokens: "Sequence[Token]", index: int, options: "OptionsDict", env: "EnvType"
) -> str:
    """A schema's links are relative to onnx's own documentation."""
    link = tokens[index]
    link.attrs.update(href=urljoin(_ONNX_DOCS, str(link.attrs["href"])), target="_blank", rel="noreferrer")
    return renderer.renderToken(tokens, index, options, env)
