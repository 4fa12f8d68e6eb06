"""The form of the operator browser."""

from dataclasses import replace

from markupsafe import Markup

from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.reference import Catalogue
from onnx_explorer.render.cards import card
from onnx_explorer.render.markup import tag
from onnx_explorer.render.results.operator_card import describe_catalogue, describe_version
from onnx_explorer.viewer.form import TICKED, Field
from onnx_explorer.viewer.operator_filter import OperatorFilter, domains_in
from onnx_explorer.viewer.page_state import PageState

_SEARCH = "Search"
_DOMAIN = "Domain"
_RUNNABLE = "Only those that ONNX Runtime runs"
_OPERATORS = "Operators"
_VERSION = "Version"
_ANY_DOMAIN = "all domains"


class CatalogueForm:
    """Filters, a list of the operators that pass them, and the versions of the chosen one."""

    selected: Operator | None

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._apply(OperatorFilter())

    def heading(self) -> str:
        return ""

    def fields(self) -> list[Field]:
        domains = [_ANY_DOMAIN, *domains_in(self._catalogue)]
        count = f"{len(self._names)} of {len(self._catalogue)} operators"
        fields = [
            Field("search", _SEARCH, self._filter.query, placeholder="names and documentation"),
            Field("menu", _DOMAIN, self._filter.domain or _ANY_DOMAIN, domains),
            Field("checkbox", _RUNNABLE, TICKED if self._filter.only_runnable else ""),
            Field("list", _OPERATORS, self._chosen, self._names, note=count),
        ]
        if self.selected:
            labels = _version_labels(self.selected)
            newest_first = list(reversed(labels.values()))
            fields.append(Field("menu", _VERSION, labels[self.selected.since_version], newest_first))
        return fields

    def page(self) -> PageState:
        description: Markup = tag("p.muted", "No operator matches.")
        if self.selected:
            description = describe_version(self.selected, with_diffs_open=self._is_version_chosen)
        return PageState("an operator", lambda _page: description)

    def fill(self, label: str, value: str) -> None:
        if label == _SEARCH:
            self._apply(replace(self._filter, query=value))
        elif label == _DOMAIN:
            self._apply(replace(self._filter, domain=None if value == _ANY_DOMAIN else value))
        elif label == _RUNNABLE:
            self._apply(replace(self._filter, only_runnable=value == TICKED))
        elif label == _VERSION:
            self._choose_version(value)
        else:
            self._choose(value)

    def static_card(self) -> str:
        return card(describe_catalogue(self._catalogue))

    def _apply(self, wanted: OperatorFilter) -> None:
        self._filter = wanted
        self._names = wanted.names_in(self._catalogue)
        self._choose(next(iter(self._names), ""))

    def _choose(self, name: str) -> None:
        self._chosen = name
        self.selected = self._catalogue.get(name)
        self._is_version_chosen = False

    def _choose_version(self, label: str) -> None:
        operator = self._catalogue[self._chosen]
        versions = {each: version for version, each in _version_labels(operator).items()}
        self.selected = operator.at_version(versions[label])
        self._is_version_chosen = True


def _version_labels(operator: Operator) -> dict[int, str]:
    """Each version by the opsets in which it is in force, since a model states its opset."""
    versions = list(operator.changes)
    labels = {}
    for version, following in zip(versions, [*versions[1:], None], strict=True):
        if following is None:
            labels[version] = f"opset {version} and later"
        elif following == version + 1:
            labels[version] = f"opset {version}"
        else:
            labels[version] = f"opsets {version} to {following - 1}"
    return labels
