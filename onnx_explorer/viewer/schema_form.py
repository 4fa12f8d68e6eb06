"""What the playground shows of an operator that it cannot run: its schema, under a note that says why."""

from markupsafe import Markup

from onnx_explorer import ort_info
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.schema_facts import is_withdrawn
from onnx_explorer.render.cards import card
from onnx_explorer.render.markup import join, tag
from onnx_explorer.render.results.operator_card import describe_operator
from onnx_explorer.viewer.form import Field
from onnx_explorer.viewer.page_state import PageState


class SchemaForm:
    """A form with nothing to fill in."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def heading(self) -> str:
        return str(self._note())

    def fields(self) -> list[Field]:
        return []

    def page(self) -> PageState:
        return PageState(self._operator.name, lambda _page: describe_operator(self._operator))

    def fill(self, label: str, value: str) -> None:
        """There is no field to name."""

    def static_card(self) -> str:
        return card(join([self._note(), describe_operator(self._operator)]))

    def _note(self) -> Markup:
        return tag("p", _why_there_is_no_trial(self._operator))


def _why_there_is_no_trial(operator: Operator) -> str:
    runtime = f"ONNX Runtime {ort_info.version()}"
    if is_withdrawn(operator.schema):
        return (
            f"{operator.name} is withdrawn in this opset, so there is nothing to run. Here is its definition."
        )
    if not operator.runs:
        return f"The installed {runtime} has no kernel for this operator, so here is its definition instead."
    return (
        f"There is no small example of {operator.name}, so here is its definition. "
        'To try a node of your own model, select it in an explorer and press "Try in the playground".'
    )
