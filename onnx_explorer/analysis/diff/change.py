"""One difference between two models."""

from dataclasses import dataclass
from typing import Literal

from onnx_explorer.display import Public

Kind = Literal["added", "removed", "changed"]


@dataclass(frozen=True)
class Change(Public):
    """One difference between two models.

    `what` is "node", "input", "output", "operator", "connection", "attribute", "shape", "weight" or "model".
    `a` and `b` are the ids of the node or value in each model. `amount` is a weight's ‖b − a‖ / ‖a‖.
    """

    INTERFACE = ("kind", "what", "a", "b", "message", "amount")

    kind: Kind
    what: str
    a: str | None
    b: str | None
    message: str
    amount: float | None = None

    def __str__(self) -> str:
        place = self.b or self.a
        if place:
            return f"{self.kind} {self.what} {place!r}: {self.message}"
        return f"{self.kind} {self.what}: {self.message}"
