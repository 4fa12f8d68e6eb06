"""The edits that were made in an explorer, and the model after each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from onnx_explorer.model.model import Model
from onnx_explorer.render.panel.edit_log import EditLog
from onnx_explorer.render.results.subject import Subject


@dataclass(frozen=True)
class Edit:
    """`code` gives the Python expression that does what `make` does, from the name of the model's variable.

    `sketch` gives the same nodes as `make` without waiting for shapes, so that they can be painted first.
    """

    words: str
    code: Callable[[str], str]
    make: Callable[[Model], Model]
    sketch: Callable[[Model], Model] | None = None


@dataclass
class Revision:
    """A model in the history. `subject` is what lay over it, if undoing is to bring that back."""

    model: Model
    subject: Subject | None = None


class History:
    """It keeps twins of the models, which share their weights and hold no nodes, values or caches."""

    def __init__(self) -> None:
        self._revisions: list[Revision] = []  # from the first edit on, one more than there are edits
        self._edits: list[Edit] = []
        self.position = 0  # how many edits are in force

    @property
    def original(self) -> Model | None:
        """None until there has been an edit."""
        return self._revisions[0].model if self._revisions else None

    @property
    def log(self) -> EditLog:
        done, undone = self._edits[: self.position], self._edits[self.position :]
        lines = [f"edited = {edit.code('edited' if at else 'model')}" for at, edit in enumerate(done)]
        path = self.original.source.path if self.original else None
        return EditLog([edit.words for edit in done], [edit.words for edit in undone], lines, path)

    @property
    def can_redo(self) -> bool:
        return self.position < len(self._edits)

    def leave(self, subject: Subject) -> None:
        """Note what is on show, before going to another revision."""
        if self.position == 0:
            self._revisions[:1] = [Revision(subject.model, subject)]
        elif subject.is_result:
            self._revisions[self.position] = Revision(subject.model, subject)

    def add(self, edit: Edit, model: Model) -> None:
        """What was undone can no longer be redone."""
        self._edits[self.position :] = [replace(edit, sketch=None)]  # A sketch holds the old model's nodes.
        self.position += 1
        self._revisions[self.position :] = [Revision(model.twin())]

    def go(self, steps: int) -> Revision:
        self.position += steps
        revision = self._revisions[self.position]
        return Revision(revision.model.twin(), revision.subject)
