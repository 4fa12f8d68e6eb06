"""A check's report as a subject."""

from markupsafe import Markup

from onnx_explorer.analysis.check.check import Report
from onnx_explorer.render.markup import heading, join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.listings import finding_list
from onnx_explorer.render.results.subject import Subject


class ReportSubject(Subject):
    def __init__(self, report: Report) -> None:
        super().__init__(report.model, report.findings)
        self._report = report

    def overview(self, page: Page) -> Markup:
        return join(
            [
                heading(self.model.title, self._report.tally),
                tag("p", self._report.verdict),
                finding_list(self.findings, page, self.model),
            ]
        )
