"""The card of what a run gives."""

from markupsafe import Markup

from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.render.markup import heading, join, section
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.panel.listings import finding_list


def describe_outputs(outputs: Outputs, page: Page) -> Markup:
    return join(
        [
            heading("Outputs", f"by {outputs.engine}"),
            finding_list(outputs.findings, page),
            page.listed(list(outputs), 6, lambda name: section(name, describe_data(outputs[name], page))),
        ]
    )
