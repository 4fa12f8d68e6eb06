"""The description of a tensor, sequence, map or optional that stands alone."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from onnx_explorer.formats.convert import is_list_of_values, unwrapped
from onnx_explorer.model.graph import Value
from onnx_explorer.render.markup import facts, join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.tensors.exact import exact
from onnx_explorer.wording import plural, shorten


def describe_data(thing: object, page: Page, value: Value | None = None) -> Markup:
    held = unwrapped(thing)
    if held is None:
        return tag("p", "An empty optional.")
    if isinstance(held, Mapping):
        entries = [(shorten(exact(key), 200), each) for key, each in held.items()]
        return _container(f"A map of {plural(len(entries), 'key')}.", entries, page)
    if is_list_of_values(thing, held):
        entries = [(str(position), each) for position, each in enumerate(held)]
        return _container(f"A sequence of {plural(len(entries), 'item')}.", entries, page)
    return page.tensor(lambda: TensorSource.of_data(held), value)


def _container(summary: str, entries: list[tuple[str, object]], page: Page) -> Markup:
    """`entries` are labels and items. The first item is shown open."""

    def describe_entry(entry: tuple[str, object]) -> Markup:
        label, item = entry
        if np.isscalar(item):
            return facts([(label, tag("code", shorten(exact(item), 2000)))])
        return page.later(label, lambda: describe_data(item, page), is_open=entry is entries[0])

    at_once = 20 if page.is_live else 5
    return join([tag("p", summary), page.listed(entries, at_once, describe_entry)])
