"""A model that was edited in the explorer, as a subject."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from onnx_explorer.analysis.check.model_header import header_faults
from onnx_explorer.analysis.check.structure import structural_faults
from onnx_explorer.analysis.check.unused_parts import unused_parts
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.model.census import census_of
from onnx_explorer.model.model import Model
from onnx_explorer.render.markup import join, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.listings import finding_list, fix_all_button
from onnx_explorer.render.panel.model_panel import describe_model
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.render.results.subject import RunSettings, Subject
from onnx_explorer.steps import Steps

if TYPE_CHECKING:
    from onnx_explorer.debug.run_request import RunRequest

_MOST_RECHECKED = 200_000_000  # parameters


class EditedSubject(ModelSubject):
    """Whatever lay over the model before the edit is no longer true of it, and is left behind.

    The feeds of a trace stay, so that Run shows what the edit did to the same run.
    """

    def __init__(self, model: Model, before: Subject) -> None:
        super().__init__(model, _quick_findings(model))
        self.labels = before.labels
        self.is_checked = before.is_checked
        self._verdict = ""  # of a whole check, once there has been one
        self.follows_a_result: bool = before.is_result and not before.is_checked
        if isinstance(before, EditedSubject):
            self.follows_a_result = before.follows_a_result
        settings = before.run_settings
        self._keep_settings(settings)
        self._own_run = settings.own_run

    @property
    def run_settings(self) -> RunSettings:
        return super().run_settings._replace(own_run=self._own_run)

    def inferring(self) -> Steps[None]:
        """What began as a report stays one, unless the model is too large to be loaded after every edit."""
        yield from super().inferring()
        if self.is_checked and not self._verdict and census_of(self.model).parameters <= _MOST_RECHECKED:
            from onnx_explorer.analysis.check.check import check

            report = check(self.model)
            self._verdict = report.verdict
            # An edit's own warnings, such as a size that it could not free, are not among a check's.
            remarks = [each for each in self.model.findings if each.severity == "warning"]
            faults = [each for each in report.findings if each.severity != "info"]
            self._findings_given = list(dict.fromkeys([*faults, *remarks]))
            self._take_findings(self._findings_given)

    def overview(self, page: Page) -> Markup:
        """Its faults come first, since they are what an edit is judged by."""
        notes = []
        if self.follows_a_result:
            notes.append("The result that was shown is of the model before the edit. Undo brings it back.")
        notes.append(self._verdict or "Only its structure and shapes were checked after the edit.")
        faults = [each for each in self.findings if each.severity != "info"]
        rest = [each for each in self.findings if each.severity == "info"]
        return join(
            [
                tag("p.muted", " ".join(notes)),
                section("Findings", fix_all_button(faults, page), finding_list(faults, page, self.model)),
                describe_model(self.model, rest, page, self.controls(page)),
            ]
        )

    def _inputs_of_a_run(self) -> str:
        return "the inputs of your trace" if self._takes_own_feeds() else super()._inputs_of_a_run()

    def run_request(self) -> "RunRequest":
        if not (self._own_run and self._takes_own_feeds()):
            return super().run_request()
        from onnx_explorer.debug.run_request import RunRequest
        from onnx_explorer.runtime.feeds import feedable

        wanted = feedable(self.model)
        feeds = {name: feed for name, feed in self._own_run.feeds.items() if name in wanted}
        return RunRequest.of(self.model, feeds, None, self._own_run.options)

    def _takes_own_feeds(self) -> bool:
        """Not once the reader has typed other sizes or values, or an input is no longer as it was."""
        if self._own_run is None or self._sizes or self._typed_inputs:
            return False
        before = {value.name: value.type for value in self._own_run.model.inputs}
        return all(value.name in before and before[value.name] == value.type for value in self.model.inputs)


def _quick_findings(model: Model) -> list[Finding]:
    """The faults that show without inference, weights or a runtime."""
    findings = [*header_faults(model), *structural_faults(model)]
    if not has_errors(findings):  # A broken link leaves nodes unused, and that is not another fault.
        findings += unused_parts(model)
    # An operator that nothing defines is named once, at the first of its nodes.
    custom = {each.message: each for each in reversed(findings) if each.code == "custom-operator"}
    return [each for each in findings if each.severity != "info" and custom.get(each.message, each) is each]
