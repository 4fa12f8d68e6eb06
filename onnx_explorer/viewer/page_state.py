"""A description that is shown with no graph beside it, such as a tensor's."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np
from markupsafe import Markup

from onnx_explorer.formats.convert import is_list_of_values, unwrapped
from onnx_explorer.render.cards import card
from onnx_explorer.render.json_data import Json
from onnx_explorer.render.markup import heading, join
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.data_panel import describe_data
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import Steps
from onnx_explorer.viewer.commands import Command
from onnx_explorer.viewer.live_page import LivePage

Description: TypeAlias = Callable[[Page], Markup]


class PageState:
    """A host shows `markup`, and passes on the browser's questions about it."""

    def __init__(self, title: str, describe: Description, labels: AxisLabels | None = None) -> None:
        self.title = title
        self._describe = describe
        self._labels = labels
        self._page = LivePage(Types(), labels)
        self.markup = str(describe(self._page))

    @classmethod
    def of_data(cls, thing: object, labels: object = None) -> "PageState":
        """The page of a tensor, sequence, map or optional. Anything else raises an `Error`."""
        held = unwrapped(thing)
        names = None if labels is None else AxisLabels.of_shapes(labels, list(_shapes_in(thing)))
        if held is None or isinstance(held, Mapping) or is_list_of_values(thing, held):
            return cls(type(thing).__name__, lambda page: describe_data(thing, page), names)
        source = TensorSource.of_data(held)
        reading = source.readings[0]
        name = reading.tensor.name
        return cls(
            reading.summary, lambda page: join([name and heading(name), page.tensor(lambda: source)]), names
        )

    def answering(self, command: Command) -> Steps[Json]:
        return self._page.answering(command)

    def static_card(self) -> str:
        """The same description as HTML that needs no kernel."""
        return card(self._describe(Page(Types(), is_hurried=True, labels=self._labels)))


def _shapes_in(thing: object) -> Iterator[tuple[int, ...]]:
    held = unwrapped(thing)
    if isinstance(held, Mapping):
        for each in held.values():
            if not np.isscalar(each):
                yield from _shapes_in(each)
    elif is_list_of_values(thing, held):
        for each in held:
            yield from _shapes_in(each)
    elif held is not None:
        yield from (reading.tensor.shape for reading in TensorSource.of_data(held).readings)
