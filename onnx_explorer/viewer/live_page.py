"""A page in the browser, whose controls, long lists and tensors call back to the kernel."""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model
from onnx_explorer.render.controls import Button, Control
from onnx_explorer.render.json_data import Json
from onnx_explorer.render.markup import flag, tag
from onnx_explorer.render.page import LinkedPage
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels
from onnx_explorer.render.tensor_view.tensor_data import TensorData
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.commands import Command

T = TypeVar("T")

_GROUP_ACTIONS = {"toggle": "Open or close", "expand": "Open everything", "step": "Step into"}
_SHORT_TEXT = 14  # A form with a longer label or setting has its box under its label.
# Never reused, so that a late request from a replaced page cannot reach another tensor.
_handles = itertools.count()


class LivePage(LinkedPage):
    """What it leaves out of its HTML, it keeps under a handle until the browser asks. See frontend/panel.js."""

    is_live = True

    def __init__(self, types: Types, labels: AxisLabels | None = None, editable: Model | None = None) -> None:
        """`editable` is the model whose findings can be repaired from here."""
        super().__init__(types, labels=labels)
        self._editable = editable
        self._fragments: dict[int, Callable[[int], Markup]] = {}
        self._tensors: dict[int, TensorSource] = {}

    def answering(self, command: Command) -> Steps[Json]:
        match command:
            case commands.Fragment(handle, start):
                return str(_kept(self._fragments, handle)(start))
            case commands.TensorQuestion(handle, reading, typed_slice):
                data = TensorData(_kept(self._tensors, handle), reading, typed_slice)
                return (yield from _answering_about(data, command))
        raise Error("This view has no graph, so it cannot do that. Run the cell again.")

    def buttons(self, buttons: Sequence[Button]) -> Markup:
        return tag("div.actions", *map(_button, buttons))

    def entry(self, label: str, control: Control, setting: int | str | None, **attributes: object) -> Markup:
        return tag("label.field", label, tag("input", **_sending(control), value=setting, **attributes))

    def form(
        self,
        label: str,
        control: Control,
        setting: str,
        verb: str,
        placeholder: str = "",
        choices: Sequence[str] = (),
    ) -> Markup:
        menu = f"choices-{next(_handles)}" if choices else None
        looks = {
            "placeholder": placeholder or None,
            "list": menu,
            "spellcheck": "false",
            "autocomplete": "off",
        }
        return tag(
            "div.form.wide" if max(len(label), len(setting)) > _SHORT_TEXT else "div.form",
            tag(
                "label.field",
                tag("span", label, title=label),
                tag("input", **_sending(control), value=setting, **looks),
            ),
            tag("button", verb, data_submit="", aria_label=f"{verb}: {label}"),
            menu and tag("datalist", *(tag("option", value=each) for each in choices), id=menu),
        )

    def code(self, python: str) -> Markup:
        return tag("div.copyable", tag("button", "Copy", data_copy=""), super().code(python))

    def offers_fix(self, finding: Finding) -> bool:
        if self._editable is None or finding.severity == "info":
            return False
        # Imported here, so that a model's first picture does not wait for the edits.
        from onnx_explorer.edit.fixing.safe_repairs import safe_repair

        return safe_repair(self._editable, finding) is not None

    def group_actions(self, key: int) -> Markup:
        buttons = [
            tag("button", words, data_action=action, data_key=key) for action, words in _GROUP_ACTIONS.items()
        ]
        return tag("div.actions", *buttons)

    def _tensor(self, source: TensorSource) -> Markup:
        return tag("div", data_tensor=_keep(self._tensors, source))

    def later(self, title: str, make: Callable[[], Markup], is_open: bool = False) -> Markup:
        if is_open:
            return super().later(title, make, is_open)
        handle = _keep(self._fragments, lambda _start: make())
        return tag("details.section", tag("summary", title), tag("div", data_later=handle))

    def paged(self, items: Sequence[T], size: int, show: Callable[[Sequence[T], int], Markup]) -> Markup:
        def page_from(start: int) -> Markup:
            return show(items[start : start + size], start) + _pager(start, size, len(items))

        if len(items) <= size:
            return super().paged(items, size, show)
        handle = _keep(self._fragments, page_from)
        return tag("div", page_from(0), data_pages=handle)


def _keep(by_handle: dict[int, T], thing: T) -> int:
    handle = next(_handles)
    by_handle[handle] = thing
    return handle


def _kept(by_handle: Mapping[int, T], handle: int) -> T:
    if handle not in by_handle:
        raise Error("This part of the panel is out of date. Select it again.")
    return by_handle[handle]


def _answering_about(data: TensorData, question: commands.TensorQuestion) -> Steps[Json]:
    match question:
        case commands.TensorStatistics():
            return (yield from data.statistics())
        case commands.TensorCells(shown=shown, position=position, area=area):
            return data.cells(shown, position, area)
        case commands.TensorHeatmap(shown=shown, position=position, area=area, pixels=pixels, clip=clip):
            return (yield from data.heatmap(shown, position, area, pixels, clip))
        case commands.TensorTiles(shown=shown, first=first, one_scale=one_scale):
            return (yield from data.tiles(shown, first, one_scale))
        case commands.TensorImage(position=position):
            return data.image(position)
        case _:
            return data.describe()


def _sending(control: Control) -> dict[str, str]:
    """The HTML attributes with which an element sends a control back."""
    method, arguments = commands.message_of(control)
    return {"data_control": method, "data_arguments": json.dumps(arguments)}


def _button(button: Button) -> Markup:
    pressed = None if button.is_pressed is None else json.dumps(button.is_pressed)
    looks = {"aria_pressed": pressed, "title": button.tooltip, "disabled": flag(not button.is_enabled)}
    return tag("button", button.words, **_sending(button.control), **looks)


def _pager(start: int, size: int, total: int) -> Markup:
    def button(sign: str, label: str, to: int) -> Markup:
        return tag("button", sign, data_start=to, aria_label=label, title=label, disabled=flag(to == start))

    last = (total - 1) // size * size
    return tag(
        "div.pager",
        button("«", "First page", 0),
        button("‹", "Previous page", max(0, start - size)),
        tag("span", f"{start + 1:,}–{min(start + size, total):,} of {total:,}"),
        button("›", "Next page", min(last, start + size)),
        button("»", "Last page", last),
    )
