"""A fault in a model, as data. A fault in a call is an `Error` instead."""

from dataclasses import dataclass
from typing import Literal

from onnx_explorer.display import Shown

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding(Shown):
    """What is wrong, where (`node` and `value` are ids), and what to do about it."""

    severity: Severity
    code: str
    message: str
    hint: str = ""
    node: str | None = None
    value: str | None = None

    @classmethod
    def of_error(
        cls, error: Exception, code: str, node: str | None = None, value: str | None = None
    ) -> "Finding":
        """An error's last sentence is its next step."""
        message, _, hint = str(error).rpartition(". ")
        return cls("error", code, f"{message}." if message else hint, hint if message else "", node, value)

    def __str__(self) -> str:
        places = [f"{kind} {at!r}" for kind, at in (("node", self.node), ("value", self.value)) if at]
        where = f" at {', '.join(places)}" if places else ""
        return f"{self.severity} [{self.code}]{where}: {self.message} {self.hint}".rstrip()
