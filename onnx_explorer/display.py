"""How our objects present themselves: as a card in a notebook, and in tab completion."""

from collections.abc import Callable
from typing import ClassVar

Renderer = Callable[[object], dict[str, str]]

# The MIME bundle of an output that takes no room.
NOTHING = {"text/plain": "", "text/html": "<div></div>"}

_renderers: list[Renderer] = []


def register(renderer: Renderer) -> None:
    """Add a function from a result to its MIME bundle. So a result need not import the renderers."""
    _renderers.append(renderer)


MAPPING_INTERFACE = ("keys", "values", "items", "get")


class Public:
    """An object that users hold. They are offered only its `INTERFACE`; the rest is for our other layers."""

    __slots__ = ()

    INTERFACE: ClassVar[tuple[str, ...]] = ()

    def __dir__(self) -> list[str]:
        if not self.INTERFACE:
            return list(super().__dir__())
        return list(self.INTERFACE)


class Shown(Public):
    """A result that shows as a card when it is a cell's last line."""

    __slots__ = ()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        bundle: dict[str, str] = {}
        for renderer in _renderers:
            bundle.update(renderer(self))
        return bundle
