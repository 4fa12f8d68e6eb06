"""Small pieces of HTML. Whatever is not already `Markup` is escaped."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urljoin

from markupsafe import Markup

from onnx_explorer.wording import shorten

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
}


def join(parts: Iterable[Any], between: str = "") -> Markup:
    return Markup(between).join(part for part in parts if part is not None and part != "")


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """`name` may end in `.class`. An attribute's underscores become hyphens; None leaves it out."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(f"ox-{each}" for each in classes)
        styles = [*map(_INLINE_STYLES.get, classes), attributes.get("style")]
        attributes["style"] = ";".join(str(each) for each in styles if each) or None
    pairs = (
        Markup(' {}="{}"').format(k.replace("_", "-"), v) for k, v in attributes.items() if v is not None
    )
    end = Markup() if name in ("img", "input") else Markup("{}</{}>").format(join(children), name)
    return Markup("<{}{}>{}").format(name, join(pairs), end)


def muted(*children: object) -> Markup:
    return tag("span.muted", *children)


def prose(words: str) -> Markup:
    """Text from a model, with its line breaks and nothing else interpreted."""
    return tag("div.prose", shorten(words, _LONGEST_PROSE)) if words else Markup()


def facts(rows: Iterable[tuple[object, object]]) -> Markup:
    """Labels and values. A row with no value is left out."""
    cells = [
        tag("tr", tag("th", label), tag("td", value)) for label, value in rows if value not in (None, "")
    ]
    return tag("table.facts", *cells) if cells else Markup()


def table(head: Sequence[str], rows: Iterable[Sequence[object]], numbers_from: int = 1) -> Markup:
    """Columns from `numbers_from` on are aligned right."""

    def line(cell: str, items: Sequence[object]) -> Markup:
        return tag(
            "tr", *(tag(f"{cell}.number" if i >= numbers_from else cell, x) for i, x in enumerate(items))
        )

    return tag(
        "table.table", tag("thead", line("th", head)), tag("tbody", *(line("td", row) for row in rows))
    )


def section(title: object, *body: object, is_open: bool = True) -> Markup:
    """Nothing at all if the body is empty."""
    content = join(body)
    if not content:
        return Markup()
    return tag("details.section", tag("summary", title), content, open="" if is_open else None)


def heading(title: object, subtitle: object = "", colour: str | None = None) -> Markup:
    dot = tag("span.dot", style=f"background:{colour}") if colour else None
    return tag("div.heading", dot, tag("strong", title), " ", muted(subtitle))


@functools.cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    def open_link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
        link = tokens[index]
        link.attrs.update(href=urljoin(_ONNX_DOCS, link.attrs["href"]), target="_blank", rel="noreferrer")
        return renderer.renderToken(tokens, index, options, env)

    # Formulas such as A*B*C are far commoner in operator documentation than emphasis is.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "emphasis"])
    parser.add_render_rule("link_open", open_link)
    return parser


def source(words: str) -> Markup:
    return tag("pre.source", words)


@functools.lru_cache(maxsize=512)
def markdown(documentation: str) -> Markup:
    """For an operator's own documentation. Text from a model goes through `prose`."""
    cleaned = documentation.replace("<br/>", "\n").replace("<br>", "\n").replace("**", "")
    return tag("div.markdown", Markup(_markdown().render(cleaned))) if documentation else Markup()
