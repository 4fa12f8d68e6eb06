"""A trial in the playground as code to copy."""

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.trial import Trial
from onnx_explorer.operators.trial_code import as_onnx_text, as_python
from onnx_explorer.render.markup import join, muted, section, source, tag
from onnx_explorer.render.page import Page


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
