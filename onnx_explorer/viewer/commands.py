"""What the browser can ask of a view, and the one place where its messages are read.

A message is `{method, arguments}`. `_COMMANDS` has the class for each method, and the arguments are its fields.
A `key` is that of a box in the picture. A `handle` is one that a live page put in its HTML.
"""

import dataclasses
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from onnx_explorer.errors import Error
from onnx_explorer.render import controls, edit_controls
from onnx_explorer.render.controls import Control

Direction: TypeAlias = Literal["upstream", "downstream"]


class Change:
    """A command that may change the picture or the selection, and has no answer of its own."""


class Question:
    """A command that changes nothing, and has an answer."""


# A control of a subject's panel is a change too.
Command: TypeAlias = Change | Control | Question


# The graph.


@dataclass(frozen=True)
class Select(Change):
    """Select a box, a node, a value or a group; with none, nothing. `reveal` opens the way to it."""

    key: int | None = None
    node: str | None = None
    value: str | None = None
    reveal: bool = False
    group: str | None = None  # a group's id, or a family's title


@dataclass(frozen=True)
class Toggle(Change):
    """Open or close a group."""

    key: int


@dataclass(frozen=True)
class StepInto(Change):
    """Let a group fill the picture."""

    key: int


@dataclass(frozen=True)
class Expand(Change):
    """Open a group and all that is in it; with no key, every group in the picture."""

    key: int | None = None


@dataclass(frozen=True)
class Collapse(Change):
    """Close every group."""


@dataclass(frozen=True)
class Reset(Change):
    """Restore the first picture, and its selection."""


@dataclass(frozen=True)
class Fold(Change):
    """Fold constants and shape arithmetic into the nodes that they serve, or show every node."""

    on: bool


@dataclass(frozen=True)
class Highlight(Change):
    """From now on, dim all that does not lie in these directions from the selection."""

    directions: list[Direction]


@dataclass(frozen=True)
class Spotlight(Change):
    """Dim all but these nodes, leaving the selection and its panel as they are."""

    nodes: list[str]


@dataclass(frozen=True)
class InferShapes(Change):
    """Sent once the first picture is painted, so that the picture does not wait for shapes."""


@dataclass(frozen=True)
class Find(Question):
    """One page of a search's hits, from position `start` on."""

    query: str
    start: int = 0


# The form beside a page.


@dataclass(frozen=True)
class Fill(Change):
    """Give the field with this label a new value."""

    label: str
    value: str


# The playground that an explorer opens on a node.


@dataclass(frozen=True)
class InPlayground(Change):
    """A message that is meant for it, and not for the explorer. It has that message's answer."""

    method: str
    arguments: dict[str, object]


@dataclass(frozen=True)
class ClosePlayground(Change):
    """Go back to the graph."""


# The panel.


@dataclass(frozen=True)
class Fragment(Question):
    """The HTML of a section that was just opened, or of a long list from position `start` on."""

    handle: int
    start: int


@dataclass(frozen=True)
class TensorQuestion(Question):
    """About one reading of a tensor, through a typed slice. `TensorData` explains the other fields."""

    handle: int
    reading: int
    slice: str


class TensorFacts(TensorQuestion):
    """Its type, its axes and the views that suit it."""


class TensorStatistics(TensorQuestion):
    """Its figures and histogram."""


@dataclass(frozen=True)
class TensorCells(TensorQuestion):
    shown: list[int | None]
    position: list[int]
    area: list[int]


@dataclass(frozen=True)
class TensorHeatmap(TensorQuestion):
    shown: list[int | None]
    position: list[int]
    area: list[int]
    pixels: list[int]
    clip: bool = False


@dataclass(frozen=True)
class TensorTiles(TensorQuestion):
    shown: list[int]
    first: int
    one_scale: bool = False


@dataclass(frozen=True)
class TensorImage(TensorQuestion):
    position: list[int]


_COMMANDS: dict[str, type[Command]] = {
    "select": Select,
    "toggle": Toggle,
    "step": StepInto,
    "expand": Expand,
    "collapse": Collapse,
    "reset": Reset,
    "fold": Fold,
    "highlight": Highlight,
    "spotlight": Spotlight,
    "shapes": InferShapes,
    "search": Find,
    "fill": Fill,
    "fragment": Fragment,
    "describe": TensorFacts,
    "statistics": TensorStatistics,
    "cells": TensorCells,
    "heatmap": TensorHeatmap,
    "tiles": TensorTiles,
    "image": TensorImage,
    "size": controls.SetSize,
    "input": controls.SetInput,
    "run": controls.Run,
    "measure": controls.ChooseMeasure,
    "step_to": controls.StepTo,
    "advance": controls.Advance,
    "try": controls.TryNode,
    "playground": InPlayground,
    "close_playground": ClosePlayground,
    "pass": controls.ChoosePass,
    "check": controls.Check,
    "editing": edit_controls.ShowEditing,
    "rename": edit_controls.Rename,
    "attribute": edit_controls.SetAttribute,
    "input_shape": edit_controls.SetInputShape,
    "dimension": edit_controls.SetDimension,
    "output": edit_controls.SetOutput,
    "cut": edit_controls.Cut,
    "bypass": edit_controls.Bypass,
    "remove": edit_controls.Remove,
    "fix": edit_controls.Fix,
    "fix_all": edit_controls.FixAll,
    "undo": edit_controls.Undo,
    "redo": edit_controls.Redo,
    "save": edit_controls.Save,
    "overwrite": edit_controls.AnswerOverwrite,
}
_METHODS = {kind: method for method, kind in _COMMANDS.items()}


def parse_command(method: str, arguments: Mapping[str, object]) -> Command:
    """The command that a message stands for. Each argument must be of its field's type."""
    if method not in _COMMANDS:
        raise _not_understood(f"the unknown command {method!r}")
    kind = _COMMANDS[method]
    fields = _field_types(kind)
    for name, value in arguments.items():
        if name not in fields or not _is_of_type(value, fields[name]):
            raise _not_understood(f"{method!r} with {name}={value!r:.60}")
    try:
        return kind(**arguments)
    except TypeError:
        raise _not_understood(f"{method!r} without all its arguments") from None


def message_of(command: Command) -> tuple[str, dict[str, object]]:
    """The method and arguments that `parse_command` reads back as this command."""
    return _METHODS[type(command)], dict(vars(command))


def _field_types(kind: type) -> dict[str, object]:
    return {field.name: field.type for field in dataclasses.fields(kind)}


def _is_of_type(value: object, wanted: object) -> bool:
    """For the types that JSON has, and lists, unions and literals of them."""
    form, members = typing.get_origin(wanted), typing.get_args(wanted)
    if form is list:
        return isinstance(value, list) and all(_is_of_type(item, members[0]) for item in value)
    if form is dict:
        return isinstance(value, dict)
    if form is types.UnionType:
        return any(_is_of_type(value, member) for member in members)
    if form is Literal:
        return value in members
    return type(value) is wanted


def _not_understood(what: str) -> Error:
    return Error(f"The view sent {what}, which the kernel does not understand. Run the cell again.")
