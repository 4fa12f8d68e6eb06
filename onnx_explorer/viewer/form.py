"""The fields beside a page, as the playground and the operator browser have. frontend/form.js shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from onnx_explorer.errors import Error
from onnx_explorer.viewer.commands import Fill
from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.wording import listing

TICKED = "on"  # the value of a checkbox that is ticked


@dataclass(frozen=True)
class Field:
    """A `text` is sent once it is finished, and a `search` at every key. A `menu` or `list` has `options`.

    The empty option is shown as the `placeholder`. A `button` sends an empty value.
    """

    kind: Literal["text", "search", "checkbox", "menu", "list", "button"]
    label: str
    value: str
    options: Sequence[str] = ()
    placeholder: str = ""
    tooltip: str = ""
    note: str = ""
    problem: str = ""  # why its value is refused


class Form(Protocol):
    """A host shows `heading`, `fields` and `page`, and reads the last two again after `fill_in`."""

    def heading(self) -> str:
        """HTML to stand above both."""

    def fields(self) -> list[Field]: ...

    def page(self) -> PageState: ...

    def fill(self, label: str, value: str) -> None: ...

    def static_card(self) -> str:
        """HTML that needs no kernel."""


def fill_in(form: Form, command: Fill) -> None:
    """Refuse what the form does not offer, since the browser may be a step behind."""
    field = next((each for each in form.fields() if each.label == command.label), None)
    if field is None or (field.kind == "list" and command.value not in field.options):
        raise Error(f"{command.label} has changed meanwhile. Try again.")
    if field.kind == "menu" and command.value not in field.options:
        choices = listing(filter(None, field.options))
        raise Error(f"{command.label} does not offer {command.value!r}. Choose from {choices}.")
    form.fill(command.label, command.value)
