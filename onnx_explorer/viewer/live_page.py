"""A page in the browser, whose links, long lists and tensors call back to the kernel."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.render.markup import join, tag
from onnx_explorer.render.page import LinkedPage
from onnx_explorer.render.tensor_view.tensor_data import TensorData
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.shapes.infer import Types

T = TypeVar("T")

_TENSOR_REQUESTS = ("describe", "statistics", "cells", "heatmap", "tiles", "image")
# Never reused, so that a late request from a replaced page cannot reach another tensor.
_handles = itertools.count()


class LivePage(LinkedPage):
    is_live = can_compute = True

    def __init__(self, types: Types) -> None:
        super().__init__(types)
        self._fragments: dict[int, Callable[[int], Markup]] = {}
        self._tensors: dict[int, TensorSource] = {}

    def choice(self, field: str, options: Sequence[str], chosen: str | None = None) -> Markup:
        def button(option: str) -> Markup:
            pressed = None if chosen is None else str(option == chosen).lower()
            return tag("button", option, data_field=field, data_setting=option, aria_pressed=pressed)

        return tag("div.actions", *map(button, options))

    def entry(self, field: str, label: str, setting: object, **attributes: object) -> Markup:
        return tag("label.field", label, tag("input", data_field=field, value=setting, **attributes))

    def group_actions(self, key: int) -> Markup:
        buttons = (("toggle", "Open or close"), ("expand", "Open everything"), ("step", "Step into"))
        return tag(
            "div.actions",
            *(tag("button", words, data_action=action, data_key=key) for action, words in buttons),
        )

    def _tensor(self, source: TensorSource) -> Markup:
        self._tensors[handle := next(_handles)] = source
        return tag("div", data_tensor=handle)

    def later(self, title: object, make: Callable[[], Markup], is_open: bool = False) -> Markup:
        if is_open:
            return super().later(title, make, is_open)
        self._fragments[handle := next(_handles)] = lambda _: make()
        return tag("details.section", tag("summary", title), tag("div", data_later=handle))

    def paged(self, items: Sequence[T], size: int, show: Callable[[Sequence[T], int], Markup]) -> Markup:
        if len(items) <= size:
            return super().paged(items, size, show)
        last = (len(items) - 1) // size * size

        def page(start: int) -> Markup:
            def button(sign: str, label: str, to: int) -> Markup:
                return tag(
                    "button",
                    sign,
                    data_start=to,
                    aria_label=label,
                    title=label,
                    disabled="" if to == start else None,
                )

            pager = tag(
                "div.pager",
                button("«", "First page", 0),
                button("‹", "Previous page", max(0, start - size)),
                tag("span", f"{start + 1:,}–{min(start + size, len(items)):,} of {len(items):,}"),
                button("›", "Next page", min(last, start + size)),
                button("»", "Last page", last),
            )
            return join([show(items[start : start + size], start), pager])

        self._fragments[handle := next(_handles)] = page
        return tag("div", page(0), data_pages=handle)

    def answer(self, method: str, arguments: dict[str, Any]) -> Any:
        handle = arguments.pop("handle")
        if handle not in (self._fragments if method == "fragment" else self._tensors):
            raise Error("This part of the panel is out of date. Select it again.")
        if method == "fragment":
            return str(self._fragments[handle](arguments["start"]))
        assert method in _TENSOR_REQUESTS
        data = TensorData(self._tensors[handle], arguments.pop("reading"), arguments.pop("slice"))
        return getattr(data, method)(**arguments)
