"""Editing in an explorer: which model is on show, undo and redo, and the controls in the panel."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.render import edit_controls
from onnx_explorer.render.edit_controls import EditorControl, EditRequest
from onnx_explorer.render.markup import join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.edit_log import EditLog, describe_edits, fault_tally, undo_buttons
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.outline import Item
from onnx_explorer.viewer.edit_history import Edit, History
from onnx_explorer.viewer.saver import Saver

_EDITING_MODULES = ("onnx_explorer.viewer.panel_edits", "onnx_explorer.render.results.edited_subject")


class _Sketched(NamedTuple):
    """An edit whose sketch is on show, with the subject that it was asked of."""

    edit: Edit
    before: Subject


class Editor:
    """Its methods take the subject that is on show, and `show` gets the one to show in its place.

    It imports what edits only once that is needed, so that a model's first picture does not wait for it.
    """

    def __init__(self) -> None:
        self.is_on = False
        self._history = History()
        self._saver = Saver()
        self._sketched: _Sketched | None = None

    @property
    def log(self) -> EditLog:
        log = self._history.log
        if self._sketched:
            return log._replace(done=[*log.done, self._sketched.edit.words], undone=[])
        return log

    def use(self, control: EditorControl, subject: Subject, show: Callable[[Subject], None]) -> None:
        """Any sketch must have been settled."""
        match control:
            case edit_controls.ShowEditing(on):
                self.is_on = on
                for name in _EDITING_MODULES:  # Now, and not while an edit waits.
                    import_module(name)
            case edit_controls.Undo() if self._history.position:
                show(self._go(-1, subject))
            case edit_controls.Redo() if self._history.can_redo:
                show(self._go(1, subject))
            case edit_controls.Save(typed):
                self._saver.save(subject.model, typed, self._history.original or subject.model)
            case edit_controls.AnswerOverwrite(is_allowed):
                self._saver.answer(subject.model, is_allowed)
            case EditRequest():
                self._edit(control, subject, show)

    def settle(self, show: Callable[[Subject], None]) -> None:
        """Make the edit whose sketch is on show. If it is refused after all, what was before comes back."""
        if self._sketched is None:
            return
        (edit, before), self._sketched = self._sketched, None
        subject = before
        try:
            subject = self._made(edit, before)
        finally:
            show(subject)

    def _edit(self, request: EditRequest, subject: Subject, show: Callable[[Subject], None]) -> None:
        from onnx_explorer.render.results.edited_subject import EditedSubject
        from onnx_explorer.viewer.panel_edits import edit_for

        if subject.why_not_editable:
            raise Error(subject.why_not_editable)
        edit = edit_for(request, subject)
        if edit is None:
            return
        sketch = _sketch_of(edit, subject.model)
        if sketch is None:
            show(self._made(edit, subject))
        else:
            show(EditedSubject(sketch, subject))
            self._sketched = _Sketched(edit, subject)
        self.is_on = True
        self._saver.forget()

    def _made(self, edit: Edit, before: Subject) -> Subject:
        from onnx_explorer.render.results.edited_subject import EditedSubject

        after = EditedSubject(edit.make(before.model), before)
        self._history.leave(before)
        self._history.add(edit, after.model)
        return after

    def _go(self, steps: int, subject: Subject) -> Subject:
        from onnx_explorer.render.results.edited_subject import EditedSubject

        self._history.leave(subject)
        self._saver.forget()
        revision = self._history.go(steps)
        return revision.subject or EditedSubject(revision.model, subject)

    def describe(self, subject: Subject, item: Item | None, part: Node | Value | None, page: Page) -> Markup:
        """What goes at the top of the panel."""
        log = self.log
        is_overview = item is None and part is None
        if not (self.is_on and page.is_live):
            if is_overview and log.done:
                return tag("div.editing", describe_edits(log, page))
            return Markup()
        if subject.why_not_editable:
            return tag("div.editing", subject.why_not_editable)
        from onnx_explorer.render.panel.edit_forms import model_forms, selection_forms

        if is_overview:
            # Once there is something to repair, that must not be pushed out of sight.
            faults = [each for each in subject.findings if each.severity != "info"]
            sizes = model_forms(subject.model, page, is_open=not faults)
            forms = join([describe_edits(log, page), self._saver.describe(page), sizes])
        else:
            forms = selection_forms(part, page)
            if log.done:
                forms += fault_tally(subject.findings)
        return tag("div.editing", undo_buttons(log, page, is_overview), forms)


def _sketch_of(edit: Edit, model: Model) -> Model | None:
    if edit.sketch is None:
        return None
    try:
        return edit.sketch(model)
    except Error:
        return None  # The edit itself says best why it is refused.
