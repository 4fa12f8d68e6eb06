"""The list of an explorer's edits, with the Python that repeats them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from onnx_explorer.findings import Finding
from onnx_explorer.render.controls import Button
from onnx_explorer.render.edit_controls import Redo, Undo
from onnx_explorer.render.markup import join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.wording import plural

_EDITS_AT_ONCE = 10


class EditLog(NamedTuple):
    """Each edit in words, the oldest first. `lines` repeat those that are done, on the model from `path`."""

    done: Sequence[str] = ()
    undone: Sequence[str] = ()
    lines: Sequence[str] = ()
    path: Path | None = None

    def code(self, names_file: bool) -> str:
        if self.path and names_file:
            start = f"model = ox.load({str(self.path)!r})"
        else:
            start = "# `model` is the one that was explored."
        return "\n".join(["import onnx_explorer as ox", "", start, *self.lines])


def undo_buttons(log: EditLog, page: Page, is_overview: bool) -> Markup:
    """Away from the overview, a link leads to the rest."""
    last, following = log.done[-1:], log.undone[:1]
    buttons = [
        Button("↶ Undo", Undo(), tooltip=" ".join(["Undo (Ctrl + Z)", *last]), is_enabled=bool(last)),
        Button(
            "↷ Redo", Redo(), tooltip=" ".join(["Redo (Ctrl + Y)", *following]), is_enabled=bool(following)
        ),
    ]
    if not log.done:
        tally = muted("No edits")
    elif is_overview:
        tally = muted(plural(len(log.done), "edit"))
    else:
        tally = tag("button.link", f"{plural(len(log.done), 'edit')} · save", data_action="overview")
    return tag("div.undoing", page.buttons(buttons), tally)


def fault_tally(findings: Sequence[Finding]) -> Markup:
    """An edit may break a node that is out of sight, so this leads to the overview's findings."""
    counts = Counter(each.severity for each in findings)
    parts = [plural(counts[severity], severity) for severity in ("error", "warning") if counts[severity]]
    if not parts:
        return Markup()
    link = tag("button.link", " and ".join(parts), data_action="overview")
    return tag("div.finding.error" if counts["error"] else "div.finding.warning", "The model has ", link, ".")


def describe_edits(log: EditLog, page: Page) -> Markup:
    if not log.done:
        return tag(
            "p.muted", "Select a node or a value to change it. Your model and its file stay as they are."
        )

    def numbered(some: Sequence[str], start: int) -> Markup:
        return tag("ol.edits", *(tag("li", words) for words in some), start=start + 1)

    # A card or a page is passed on to others, so it does not say where the file is.
    code = page.code(log.code(names_file=page.is_live))
    return join([page.paged(log.done, _EDITS_AT_ONCE, numbered), code])
