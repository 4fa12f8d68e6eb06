"""What the playground shows besides a trial's cells: its code, or the schema where nothing runs."""

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.trial import Trial
from onnx_explorer.operators.trial_code import as_onnx_text, as_python
from onnx_explorer.render.markup import join, muted, section, source, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.operator_card import describe_operator


def code_to_copy(operator: Operator, example: Example, trial: Trial, page: Page) -> Markup:
    """frontend/form.js does the copying."""
    if trial.outputs is None or not page.is_live:
        return Markup()
    sections = []
    for language, write in (("Python", as_python), ("ONNX text", as_onnx_text)):
        try:
            code = write(operator, example, trial)
        except Error as error:
            contents = muted(str(error))
        else:
            button = tag("button", "Copy", data_copy="", aria_label=f"Copy the {language}")
            contents = tag("div.copyable", button, source(code), data_language=language)
        sections.append(section(f"As {language}", contents, is_open=False))
    return join(sections)


def schema_in_place_of_trial(operator: Operator) -> Markup:
    if operator.runs:
        note = "There is no ready example of this operator. Fill in the boxes to try one of your own."
    else:
        note = "The installed ONNX Runtime does not run this operator, so there is no example of it."
    return tag("p.note", f"{note} This is its definition.") + describe_operator(operator)
