"""The forms of the playground and of the operator browser."""

from dataclasses import replace

from markupsafe import Markup

from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.reference import Catalogue
from onnx_explorer.render.cards import card
from onnx_explorer.render.markup import tag
from onnx_explorer.render.results.operator_card import describe_catalogue, describe_operator, operator_title
from onnx_explorer.viewer.form import TICKED, Field
from onnx_explorer.viewer.operator_filter import OperatorFilter, domains_in
from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.viewer.playground_state import PlaygroundState

_EXAMPLE = "Example"
_SEARCH = "Search"
_DOMAIN = "Domain"
_RUNNABLE = "Only those that ONNX Runtime runs"
_OPERATORS = "Operators"
_ANY_DOMAIN = "all domains"


class PlaygroundForm:
    """A menu of examples, and a box for each attribute and input."""

    def __init__(self, state: PlaygroundState) -> None:
        self._state = state
        self._examples = [example.name for example in state.examples]

    def heading(self) -> str:
        return str(operator_title(self._state.operator))

    def fields(self) -> list[Field]:
        fields = [Field("menu", _EXAMPLE, self._examples[self._state.example_position], self._examples)]
        for box in self._state.boxes:
            tooltip = " ".join(box.tooltip.split())
            fields.append(Field("text", box.label, box.text, placeholder=box.placeholder, tooltip=tooltip))
        return fields

    def page(self) -> PageState:
        return PageState(self._state.operator.name, self._state.describe)

    def fill(self, label: str, value: str) -> None:
        if label == _EXAMPLE:
            self._state.choose_example(self._examples.index(value))
        else:
            self._state.type_into(next(box for box in self._state.boxes if box.label == label), value)

    def static_card(self) -> str:
        return self._state.static_card()


class CatalogueForm:
    """Filters, and a list of the operators that pass them."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._apply(OperatorFilter())

    @property
    def selected(self) -> Operator | None:
        return self._catalogue.get(self._chosen)

    def heading(self) -> str:
        return ""

    def fields(self) -> list[Field]:
        domains = [_ANY_DOMAIN, *domains_in(self._catalogue)]
        count = f"{len(self._names)} of {len(self._catalogue)} operators"
        return [
            Field("search", _SEARCH, self._filter.query, placeholder="names and documentation"),
            Field("menu", _DOMAIN, self._filter.domain or _ANY_DOMAIN, domains),
            Field("checkbox", _RUNNABLE, TICKED if self._filter.only_runnable else ""),
            Field("list", _OPERATORS, self._chosen, self._names, note=count),
        ]

    def page(self) -> PageState:
        description: Markup = tag("p.muted", "No operator matches.")
        if self.selected:
            description = describe_operator(self.selected)
        return PageState("an operator", lambda _page: description)

    def fill(self, label: str, value: str) -> None:
        if label == _SEARCH:
            self._apply(replace(self._filter, query=value))
        elif label == _DOMAIN:
            self._apply(replace(self._filter, domain=None if value == _ANY_DOMAIN else value))
        elif label == _RUNNABLE:
            self._apply(replace(self._filter, only_runnable=value == TICKED))
        else:
            self._chosen = value

    def static_card(self) -> str:
        return card(describe_catalogue(self._catalogue))

    def _apply(self, wanted: OperatorFilter) -> None:
        self._filter = wanted
        self._names = wanted.names_in(self._catalogue)
        self._chosen = next(iter(self._names), "")
