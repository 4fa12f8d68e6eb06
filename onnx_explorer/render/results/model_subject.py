"""A plain model as a subject: its named dimensions can be given sizes, and it can be run."""

from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.tracing import tracing
from onnx_explorer.errors import Error
from onnx_explorer.isolation import background
from onnx_explorer.model.dimensions import dimension_names, input_shapes, resized
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.render.markup import join, muted, section
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.model_panel import describe_model
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.results.trace_subject import TraceSubject
from onnx_explorer.runtime.options import UNOPTIMISED
from onnx_explorer.shapes.infer import Types, inferring
from onnx_explorer.steps import Steps

_SIZE = "size:"


class ModelSubject(Subject):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._sizes: dict[str, int] = {}

    def overview(self, page: Page) -> Markup:
        return describe_model(self.model, self.findings, page, self._controls(page))

    def _controls(self, page: Page) -> Markup:
        def fields(names: Sequence[str], _: int) -> Markup:
            return join(
                page.entry(_SIZE + name, name, self._sizes.get(name), inputmode="numeric") for name in names
            )

        if not page.can_compute:
            return Markup()
        sizes = page.paged(dimension_names(input_shapes(self.model)), 24, fields)
        return section(
            "Sizes and run" if sizes else "Run",
            sizes,
            page.choice("run", ["Run"]),
            muted("On generated inputs, to see every value."),
        )

    def inferring(self) -> Steps[None]:
        sizes = dict(self._sizes)
        inference = yield from inferring(self.model, resized(self.model, sizes), background)
        if sizes == self._sizes:  # Otherwise a later inference is under way.
            self.types = Types(self.model, inference)
            self._note(list(dict.fromkeys([*self.model.findings, *inference.findings])))

    def set(self, field: str, setting: str) -> Steps[Subject | Node | None]:
        if field == "run":
            setup = RunRequest.of(self.model, None, self._sizes, UNOPTIMISED)
            return TraceSubject((yield from tracing(setup)), self._controls, self)
        name, typed = field.removeprefix(_SIZE), setting.strip()
        if typed and not (typed.isdecimal() and len(typed) < 12):
            raise Error(f"{typed!r} is not a size. Type a whole number, or nothing to leave {name} open.")
        self._sizes.pop(name, None)
        self._sizes |= {name: int(typed)} if typed else {}
        yield from self.inferring()
        return None
