"""The controls that change the model. The explorer answers them itself, whatever its subject."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from onnx_explorer.render.controls import Control

PartKind: TypeAlias = Literal["node", "value"]


class EditorControl(Control):
    """A command for an explorer's `Editor`."""


class EditRequest(EditorControl):
    """One that asks for an edit. Its nodes and values are given by id."""


@dataclass(frozen=True)
class Rename(EditRequest):
    kind: PartKind
    part: str
    typed: str = ""


@dataclass(frozen=True)
class SetAttribute(EditRequest):
    """With no text, remove it."""

    node: str
    name: str
    typed: str = ""


@dataclass(frozen=True)
class SetInputShape(EditRequest):
    value: str
    typed: str = ""


@dataclass(frozen=True)
class SetDimension(EditRequest):
    """Give a named dimension a size or another name, in every input."""

    dimension: str
    typed: str = ""


@dataclass(frozen=True)
class SetOutput(EditRequest):
    """Make a value one of the model's outputs, or no longer one."""

    value: str
    on: bool


@dataclass(frozen=True)
class Cut(EditRequest):
    """Keep the part of the model that leads up to a value, or the part that follows from it."""

    value: str
    keep: Literal["before", "after"]


@dataclass(frozen=True)
class Bypass(EditRequest):
    node: str
    position: int  # of the input that its users get


@dataclass(frozen=True)
class Remove(EditRequest):
    node: str


@dataclass(frozen=True)
class Fix(EditRequest):
    """Repair the subject's finding that has these fields."""

    code: str
    message: str
    node: str | None
    value: str | None


@dataclass(frozen=True)
class FixAll(EditRequest):
    """Check the model, and repair all that has a safe repair."""


@dataclass(frozen=True)
class ShowEditing(EditorControl):
    """Show the boxes and buttons that edit, or hide them."""

    on: bool


@dataclass(frozen=True)
class Undo(EditorControl):
    pass


@dataclass(frozen=True)
class Redo(EditorControl):
    pass


@dataclass(frozen=True)
class Save(EditorControl):
    """Write the model to the path in `typed`, or ask first if a file is there."""

    typed: str = ""


@dataclass(frozen=True)
class AnswerOverwrite(EditorControl):
    is_allowed: bool
