"""What the buttons and boxes in a panel ask of its subject.

A subject puts a control on the page, and gets an equal one back when it is used. Where the reader
types or slides, the control comes back with that text in `typed`.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

# "over" passes by what a node runs inside it, and "out" the rest of the loop, branch or call.
Move: TypeAlias = Literal["next", "previous", "over", "out"]


class Control:
    """A command for `Subject.use`."""


@dataclass(frozen=True)
class SetSize(Control):
    """Give a named dimension a size, or with no text leave it open."""

    dimension: str
    typed: str = ""


@dataclass(frozen=True)
class SetInput(Control):
    """Give a scalar input a value for the next run, or with no text leave it to be generated."""

    name: str
    typed: str = ""


@dataclass(frozen=True)
class Run(Control):
    """Trace the model on generated inputs."""


@dataclass(frozen=True)
class Check(Control):
    """Find the model's faults, as `ox.check` does."""


@dataclass(frozen=True)
class ChooseMeasure(Control):
    """Colour the graph by another measure."""

    measure: str


@dataclass(frozen=True)
class StepTo(Control):
    """Go to a step of a run. `typed` is its position."""

    typed: str = ""


@dataclass(frozen=True)
class Advance(Control):
    """Go on through a run from what is selected."""

    move: Move


@dataclass(frozen=True)
class TryNode(Control):
    """Open a node in the playground. The explorer answers this itself, whatever its subject."""

    node: str


@dataclass(frozen=True)
class ChoosePass(Control):
    """Show a value as it was in another pass of its loop. `typed` is the position among its passes."""

    value: str
    typed: str = ""


class Button(NamedTuple):
    words: str
    control: Control
    is_pressed: bool | None = None  # None unless it is one of several alternatives
    tooltip: str | None = None
    is_enabled: bool = True


def measure_buttons(measures: list[str], chosen: str) -> list[Button]:
    return [Button(each, ChooseMeasure(each), is_pressed=each == chosen) for each in measures]
