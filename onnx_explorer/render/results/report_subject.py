"""A check's report as a subject."""

from markupsafe import Markup

from onnx_explorer.analysis.check.check import Report
from onnx_explorer.render.controls import Control
from onnx_explorer.render.markup import heading, join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.listings import finding_list, fix_all_button
from onnx_explorer.render.results.subject import Destination, RunSettings, Subject
from onnx_explorer.steps import Steps


class ReportSubject(Subject):
    is_checked = True

    def __init__(self, report: Report, origin: Subject | None = None) -> None:
        """`origin` is the subject whose Check button made the report. Its controls stay in the panel."""
        super().__init__(report.model, report.findings)
        self._report = report
        self._origin = origin
        if origin:
            self.types = origin.types

    def controls(self, page: Page) -> Markup:
        return self._origin.controls(page) if self._origin else Markup()

    @property
    def run_settings(self) -> RunSettings:
        return self._origin.run_settings if self._origin else RunSettings()

    def using(self, control: Control) -> Steps[Destination]:
        if self._origin is None:
            return (yield from super().using(control))
        destination = yield from self._origin.using(control)
        self.types = self._origin.types  # A size may have been typed.
        return destination

    def overview(self, page: Page) -> Markup:
        return join(
            [
                heading(self.model.title, self._report.tally),
                tag("p", self._report.verdict),
                fix_all_button(self.findings, page),
                finding_list(self.findings, page, self.model),
                self.controls(page),
            ]
        )
