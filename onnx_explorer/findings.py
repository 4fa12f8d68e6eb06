"""A fault in a model, as data. A fault in a call is an `Error` instead."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from onnx_explorer.display import Shown

Severity = Literal["error", "warning", "info"]


class HasId(Protocol):
    """A node or a value."""

    id: str


@dataclass(frozen=True)
class Finding(Shown):
    """What is wrong, where (`node` and `value` are ids), and what to do about it."""

    INTERFACE = ("severity", "code", "message", "hint", "node", "value")

    severity: Severity
    code: str
    message: str
    hint: str = ""
    node: str | None = None
    value: str | None = None
    module: str = field(default="", compare=False, repr=False)  # its node's, where the id does not say it
    # The field of the model that it is about, where one code serves for several.
    field_name: str = field(default="", compare=False, repr=False)
    line: str = field(default="", compare=False, repr=False)  # the code that its hint ends with

    @classmethod
    def of_error(
        cls, error: Exception, code: str, node: str | None = None, value: str | None = None
    ) -> "Finding":
        """An error as a finding. Its last sentence is its next step, and so becomes the hint."""
        message, _, hint = str(error).rpartition(". ")
        if not message:
            return cls("error", code, hint, "", node, value)
        return cls("error", code, f"{message}.", hint, node, value)

    def at(self, node: HasId | None = None, value: HasId | None = None) -> "Finding":
        """The same finding, placed at this node and value."""
        return replace(self, node=node.id if node else None, value=value.id if value else None)

    def offering(self, words: str, edit: str) -> "Finding":
        """The same finding, with a line of code at the end of its hint, where it can be copied."""
        line = f"model = {edit}"
        return replace(self, hint=f"{self.hint} {words}: {line}".lstrip(), line=line)

    @property
    def is_conflict(self) -> bool:
        """Whether it is inference's verdict that a node cannot take its inputs."""
        return self.code in ("shape-conflict", "type-conflict")

    def __str__(self) -> str:
        heading = f"{self.severity} [{self.code}]"
        places = [f"{kind} {at!r}" for kind, at in (("node", self.node), ("value", self.value)) if at]
        if places:
            heading += f" at {', '.join(places)}"
        if self.module:
            heading += f" in {self.module}"
        return f"{heading}: {self.message} {self.hint}".rstrip()


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(each.severity == "error" for each in findings)
