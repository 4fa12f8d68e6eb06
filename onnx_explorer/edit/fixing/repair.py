"""What a safe repair is made of."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model

# It gets the targets of all repairs of its kind at once, so that a thousand findings take one pass.
Step: TypeAlias = Callable[[Transaction, list[Any]], None]


class Repair(NamedTuple):
    """`words` go on from "ox.edit.fix", as in "names it". They are empty if the finding's hint has said it."""

    words: str
    step: Step
    target: Hashable = None


# It looks at the model itself, so a finding that no longer holds can do no harm. None if no repair is safe.
Planner: TypeAlias = Callable[[Model, Finding], Repair | None]
