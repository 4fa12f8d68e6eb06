"""Try an operator with ipywidgets controls, and browse all operators."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import ipywidgets
import numpy as np
from markupsafe import Markup
from onnx import TensorProto

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.schemas import first_sentence, formal_at, kind_wanted, signature
from onnx_explorer.operators import typed_text
from onnx_explorer.operators.examples import Example, counting, examples_of
from onnx_explorer.operators.reference import Catalogue, Operator
from onnx_explorer.operators.trial import MOST_CELLS, Trial, input_names, try_out
from onnx_explorer.render.cards import card
from onnx_explorer.render.markup import heading, join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.results.operator_card import describe_catalogue, describe_operator, describe_trial
from onnx_explorer.tensors.dtypes import DType, category, dtype_of
from onnx_explorer.widgets.page_viewer import PageViewer

_MOST_TRIED = 6
_ALL = "all domains"


def _text(label: str, value: str, changed: Callable[[], None], tooltip: str = "", **options: Any) -> Any:
    layout, style = {"width": "auto"}, {"description_width": "125px"}
    box = ipywidgets.Text(
        value,
        description=label,
        tooltip=" ".join(tooltip.split()),
        continuous_update=False,
        layout=layout,
        style=style,
        **options,
    )
    box.observe(lambda _: changed(), "value")
    return box


class _WithStatic(ipywidgets.VBox):  # type: ignore[misc]
    """Where there is no widget, it shows `_static_html()`."""

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return super()._repr_mimebundle_(**options) | {
            "text/plain": f"<{type(self).__name__}>",
            "text/html": self._static_html(),
        }


class Playground(_WithStatic):
    """`outputs` are the operator's results for what the controls now hold, or None while there is a fault."""

    def __init__(self, operator: Operator, height: int) -> None:
        self._operator, self._examples = operator, examples_of(operator)
        tried = (
            each
            for each in self._examples[:_MOST_TRIED]
            if try_out(operator, each, with_sources=False).outputs is not None
        )
        self._example = next(tried, self._examples[0])
        self._is_filling = False
        self._view = PageViewer(
            lambda _: Markup(), operator.name, height=height, layout={"flex": "1 1 380px", "min_width": "0"}
        )
        self._controls = ipywidgets.VBox(layout={"flex": "0 1 330px", "margin": "0 10px 0 0"})
        choices = [(each.name, at) for at, each in enumerate(self._examples)]
        self._chooser = ipywidgets.Dropdown(
            options=choices,
            value=next(at for at, each in enumerate(self._examples) if each is self._example),
            description="Example",
            layout={"width": "auto"},
            style={"description_width": "125px"},
        )
        self._chooser.observe(lambda change: self._load(self._examples[change.new]), "value")
        self._load(self._example)
        row = ipywidgets.HBox(
            [self._controls, self._view], layout={"flex_flow": "row wrap", "align_items": "flex-start"}
        )
        super().__init__([ipywidgets.HTML(card(self._title())), row])

    @property
    def outputs(self) -> dict[str, Any] | None:
        return self._trial.outputs

    def _title(self) -> Markup:
        operator = self._operator
        return join(
            [
                heading(operator.name, f"opset {operator._opset or operator.since_version}"),
                tag("div", first_sentence(operator.doc)),
                tag("div.type", signature(operator._schema)),
            ]
        )

    def _load(self, example: Example) -> None:
        schema = self._operator._schema
        for box in self._controls.children[1:]:
            box.close()
        count = max(len(example.inputs), len(schema.inputs))
        self._example = dataclasses.replace(example, inputs=[*example.inputs, *[None] * count][:count])
        self._attributes = {
            name: _text(
                name,
                typed_text.attribute_text(example.attributes.get(name)),
                self._update,
                each.description,
                placeholder=typed_text.attribute_text(each.default_value) or "not set",
            )
            for name, each in sorted(schema.attributes.items())
            if kind_wanted(each) in typed_text.TYPEABLE
        }
        self._inputs = {}
        for at, (name, data) in enumerate(
            zip(input_names(self._operator, count), self._example.inputs, strict=True)
        ):
            if at not in example.types:
                about = formal.description if (formal := formal_at(schema.inputs, at)) else ""
                shape = _text(f"{name} shape", "", lambda at=at: self._reshape(at), about)  # type: ignore[misc]
                self._inputs[at] = shape, _text(f"{name} values", "", lambda at=at: self._refill(at), about)  # type: ignore[misc]
                self._fill(at, data)
        self._outputs = _text("outputs", str(example.outputs), self._update, "How many outputs the node has")
        boxes = [*self._attributes.values(), *(box for pair in self._inputs.values() for box in pair)]
        self._controls.children = [
            self._chooser,
            *boxes,
            *[self._outputs] * (schema.max_output > schema.min_output),
        ]
        self._update()

    def _fill(self, at: int, data: Any) -> None:
        self._example.inputs[at] = data
        shape, values = self._inputs[at]
        self._is_filling = True
        shape.value = "" if data is None else ", ".join(map(str, data.shape))
        values.value = "" if data is None or data.size > MOST_CELLS else typed_text.values_text(data)
        shape.placeholder, values.placeholder = (
            ("omitted",) * 2 if data is None else ("scalar", "generated" if data.size else "none")
        )
        self._is_filling = False

    def _dtype(self, at: int) -> DType:
        """That of the example, or of an input that must match it, or one that the schema allows."""
        formals, inputs = self._operator._schema.inputs, self._example.inputs
        own = formal_at(formals, at)
        alike = (
            data
            for i, data in enumerate(inputs)
            if own and (other := formal_at(formals, i)) and other.type_str == own.type_str
        )
        if (
            data := next((each for each in (inputs[at], *alike) if isinstance(each, np.ndarray)), None)
        ) is not None:
            return np.asarray(data).dtype
        allowed = sorted(
            own.types if own else (), key=lambda each: (each not in ("tensor(float)", "tensor(int64)"), each)
        )
        name = next((each[7:-1].upper() for each in allowed if each.startswith("tensor(")), "FLOAT")
        return dtype_of(TensorProto.DataType.Value(name)) or np.dtype(np.float32)

    def _reshape(self, at: int) -> None:
        def resized() -> Any:
            shape, dtype = (
                typed_text.typed_shape(self._inputs[at][0].value, self._inputs[at][0].description),
                self._dtype(at),
            )
            before = self._example.inputs[at]
            if (
                before is not None
                and before.size
                and (
                    category(dtype) != "float"
                    or before.size == math.prod(shape)
                    or (before == before.flat[0]).all()
                )
            ):
                return np.resize(before, shape)
            return (
                counting(*shape).astype(dtype) if category(dtype) != "string" else np.full(shape, "a", object)
            )

        self._change(at, resized)

    def _refill(self, at: int) -> None:
        def refilled() -> Any:
            box, before = self._inputs[at][1], self._example.inputs[at]
            if not box.value.strip():
                return None
            values = typed_text.typed_values(box.value, self._dtype(at), box.description)
            if before is not None and (values.size == before.size or (values.size == 1 and before.ndim > 1)):
                return np.resize(values, before.shape)
            if before is not None and before.ndim > 1:
                raise Error(
                    f"{box.description}: the shape {list(before.shape)} takes {before.size} values, "
                    f"not {values.size}. Change the shape first."
                )
            return values

        self._change(at, refilled)

    def _change(self, at: int, make: Callable[[], Any]) -> None:
        if not self._is_filling:
            self._update(lambda: self._fill(at, make()))

    def _update(self, first: Callable[[], None] = lambda: None) -> None:
        example, schema = self._example, self._operator._schema
        try:
            first()
            typed = {
                name: typed_text.typed_attribute(box.value, name, schema)
                for name, box in self._attributes.items()
            }
            example.attributes = {
                name: each for name, each in (example.attributes | typed).items() if each is not None
            }
            example.outputs = min(64, math.prod(typed_text.typed_shape(self._outputs.value, "outputs")))
            self._trial = try_out(self._operator, example)
        except Error as error:
            self._trial = Trial(
                input_names(self._operator, len(example.inputs)),
                findings=(Finding.of_error(error, "typed-wrongly"),),
            )
        self._view.show(self._describe)

    def _describe(self, page: Page) -> Markup:
        return describe_trial(self._example, self._trial, page)

    def _static_html(self) -> str:
        settings = ", ".join(f"{name} = {box.value}" for name, box in self._attributes.items() if box.value)
        return card(
            join(
                [
                    self._title(),
                    tag("p", tag("code", settings)),
                    self._describe(Page(self._view.types, is_hurried=True)),
                ]
            )
        )


class OperatorBrowser(_WithStatic):
    """`selected` is the operator that is showing."""

    def __init__(self, catalogue: Catalogue, height: int) -> None:
        self._catalogue, wide = catalogue, {"width": "auto"}
        self._query = ipywidgets.Text(placeholder="Search names and documentation", layout=wide)
        self._domain = ipywidgets.Dropdown(
            options=[_ALL, *dict.fromkeys(each.domain or "ai.onnx" for each in catalogue.values())],
            layout=wide,
        )
        self._runnable = ipywidgets.Checkbox(
            description="Only those that ONNX Runtime runs", indent=False, layout=wide
        )
        self._count = ipywidgets.Label()
        self._list = ipywidgets.Select(rows=max(5, (height - 150) // 18), layout=wide)
        self._view = PageViewer(
            lambda _: Markup(), "an operator", height=height, layout={"flex": "1 1 380px", "min_width": "0"}
        )
        for control in (self._query, self._domain, self._runnable):
            control.observe(lambda _: self._filter(), "value")
        self._list.observe(lambda _: self._show(), "value")
        self._filter()
        left = ipywidgets.VBox(
            [self._query, self._domain, self._runnable, self._list, self._count],
            layout={"flex": "0 0 270px", "margin": "0 10px 0 0"},
        )
        super().__init__([ipywidgets.HBox([left, self._view], layout={"align_items": "flex-start"})])

    @property
    def selected(self) -> Operator | None:
        return self._catalogue.get(self._list.value)

    def _filter(self) -> None:
        words = self._query.value.lower().split()

        def fits(key: str, operator: Operator) -> bool:
            is_there = self._domain.value in (_ALL, operator.domain or "ai.onnx") and (
                not self._runnable.value or operator.runs
            )
            return is_there and all(word in key.lower() or word in operator.doc.lower() for word in words)

        def rank(key: str) -> tuple[bool, bool]:
            name = self._catalogue[key].name.lower()
            return [name] != words, not all(word in name for word in words)

        found = sorted((key for key, operator in self._catalogue.items() if fits(key, operator)), key=rank)
        self._list.options, self._count.value = found, f"{len(found)} of {len(self._catalogue)} operators"
        self._list.value = found[0] if found else None

    def _show(self) -> None:
        operator = self.selected
        self._view.show(
            lambda _: describe_operator(operator) if operator else tag("p.muted", "No operator matches.")
        )

    def _static_html(self) -> str:
        return card(describe_catalogue(self._catalogue))
