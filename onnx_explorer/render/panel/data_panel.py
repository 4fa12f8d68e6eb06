"""The description of a tensor, sequence, map or optional that stands alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from onnx_explorer.formats.convert import as_tensor, is_list_of_values, unwrapped
from onnx_explorer.model.graph import Value
from onnx_explorer.render.markup import facts, join, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.tensors.exact import exact
from onnx_explorer.wording import plural, shorten


def source_of(thing: Any) -> TensorSource:
    return TensorSource.of_weight(thing) if isinstance(thing, Value) else TensorSource.of(as_tensor(thing))


def describe_data(thing: Any, page: Page) -> Markup:
    held = unwrapped(thing)
    if held is None:
        return tag("p", "An empty optional.")
    if isinstance(held, Mapping):
        entries = [(shorten(exact(key), 200), each) for key, each in held.items()]
        return _container(f"A map of {plural(len(entries), 'key')}.", entries, page)
    if is_list_of_values(thing, held):
        entries = [(str(position), each) for position, each in enumerate(held)]
        return _container(f"A sequence of {plural(len(entries), 'item')}.", entries, page)
    return page.tensor(lambda: source_of(held))


def _container(summary: str, entries: list[tuple[str, Any]], page: Page) -> Markup:
    def entry(label: str, item: Any) -> Markup:
        if np.isscalar(item):
            return facts([(label, tag("code", shorten(exact(item), 2000)))])
        return page.later(label, lambda: describe_data(item, page), is_open=label == entries[0][0])

    def some(chosen: Sequence[tuple[str, Any]], _: int) -> Markup:
        return join(entry(*each) for each in chosen)

    return join([tag("p", summary), page.paged(entries, 20 if page.is_live else 5, some)])
