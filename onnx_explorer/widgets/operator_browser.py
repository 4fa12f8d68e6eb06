"""The operator browser's widget."""

import ipywidgets
from markupsafe import Markup

from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.reference import Catalogue
from onnx_explorer.render.cards import card
from onnx_explorer.render.markup import tag
from onnx_explorer.render.results.operator_card import describe_catalogue, describe_operator
from onnx_explorer.viewer.operator_filter import OperatorFilter, domains_in
from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.widgets.controlled_page import CONTROLS_MARGIN, ControlledPage, page_beside_controls

_ANY_DOMAIN = "all domains"
_WIDE = {"width": "auto"}
# In pixels.
_ROW_HEIGHT = 18
_FILTERS_HEIGHT = 150


class OperatorBrowser(ControlledPage):
    """A list of operators to search, with the chosen one's card beside it."""

    def __init__(self, catalogue: Catalogue, height: int) -> None:
        self._catalogue = catalogue
        self._query = ipywidgets.Text(placeholder="Search names and documentation", layout=_WIDE)
        self._domain = ipywidgets.Dropdown(options=[_ANY_DOMAIN, *domains_in(catalogue)], layout=_WIDE)
        self._runnable = ipywidgets.Checkbox(
            description="Only those that ONNX Runtime runs", indent=False, layout=_WIDE
        )
        self._list = ipywidgets.Select(rows=max(5, (height - _FILTERS_HEIGHT) // _ROW_HEIGHT), layout=_WIDE)
        self._count = ipywidgets.Label()
        self._filter()
        self._view = page_beside_controls(self._operator_page(), height)
        filters = [self._query, self._domain, self._runnable]
        for control in filters:
            control.observe(lambda _change: self._filter(), "value")
        self._list.observe(lambda _change: self._view.show(self._operator_page()), "value")
        controls = ipywidgets.VBox(
            [*filters, self._list, self._count], layout={"flex": "0 0 270px", "margin": CONTROLS_MARGIN}
        )
        super().__init__([ipywidgets.HBox([controls, self._view], layout={"align_items": "flex-start"})])

    @property
    def selected(self) -> Operator | None:
        """The operator that is showing."""
        return self._catalogue.get(self._list.value)

    def _filter(self) -> None:
        domain = None if self._domain.value == _ANY_DOMAIN else self._domain.value
        names = OperatorFilter(self._query.value, domain, self._runnable.value).names_in(self._catalogue)
        self._list.options = names
        self._list.value = next(iter(names), None)
        self._count.value = f"{len(names)} of {len(self._catalogue)} operators"

    def _operator_page(self) -> PageState:
        description: Markup = tag("p.muted", "No operator matches.")
        if self.selected:
            description = describe_operator(self.selected)
        return PageState("an operator", lambda _page: description)

    def _static_html(self) -> str:
        return card(describe_catalogue(self._catalogue))
