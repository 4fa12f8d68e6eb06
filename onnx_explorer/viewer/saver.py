"""Saving from an explorer: it asks before it overwrites, and never writes over what the model is read from."""

import os
from pathlib import Path

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import target_path
from onnx_explorer.formats.save import save
from onnx_explorer.model.model import Model
from onnx_explorer.render.controls import Button
from onnx_explorer.render.edit_controls import AnswerOverwrite, Save
from onnx_explorer.render.markup import join, tag
from onnx_explorer.render.page import Page, breakable
from onnx_explorer.tensors.storage import FileSnapshot


class Saver:
    def __init__(self) -> None:
        self._typed = ""
        self._in_the_way: list[Path] = []  # the files that the reader is being asked about
        self._target: Path | None = None
        self._is_saved = False

    def forget(self) -> None:
        """The model has changed, so neither a question nor "Saved" holds."""
        self._in_the_way = []
        self._is_saved = False

    def save(self, model: Model, typed: str, original: Model) -> None:
        name = _unquoted(typed.strip())
        if not name:
            raise Error("Type the path to save to, such as edited.onnx.")
        path = target_path(name)
        written = [path]
        if model.weights.files:  # Only such a model can be large enough to get a data file.
            written.append(path.with_name(f"{path.name}.data"))
        existing = list(filter(os.path.lexists, written))
        read = _files_behind(original)
        for each in existing:
            if any(_is_same_file(each, other) for other in read):
                raise Error(
                    f"The model that you opened is read from {each}, which must stay. Choose another name."
                )
        self._is_saved = False
        self._typed, self._target, self._in_the_way = typed, path, existing
        if not existing:
            self._write(model)

    def answer(self, model: Model, may_overwrite: bool) -> None:
        if not self._in_the_way:
            raise Error("This question is out of date. Save again.")
        if may_overwrite:
            self._write(model)
        self._in_the_way = []

    def _write(self, model: Model) -> None:
        assert self._target
        save(model, self._target)
        self._is_saved = True

    def describe(self, page: Page) -> Markup:
        parts = [page.form("save as", Save(), self._typed, "Save", placeholder="edited.onnx")]
        if self._in_the_way:
            files = join((tag("span.name", breakable(str(each))) for each in self._in_the_way), " and ")
            answers = [Button("Overwrite", AnswerOverwrite(True)), Button("Cancel", AnswerOverwrite(False))]
            question = tag("div", "There is a file there already. Overwrite ", files, "?")
            parts.append(tag("div.finding.warning", question, page.buttons(answers), role="alert"))
        elif self._is_saved:
            parts.append(tag("p", "Saved to ", tag("span.name", breakable(str(self._target))), role="status"))
        return join(parts)


def _unquoted(typed: str) -> str:
    """A path that is copied from code, or from Windows, comes in quotes."""
    if len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\"":
        return typed[1:-1]
    return typed


def _files_behind(model: Model) -> set[Path]:
    stores = [*model.weights.files.values(), *(payload.span.store for payload in model.weights.lifted)]
    paths = {store.path for store in stores if isinstance(store, FileSnapshot)}
    if model.source.path:
        paths.add(model.source.path)
    return paths


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False
