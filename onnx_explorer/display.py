"""The hook by which a result shows itself in a notebook without importing the renderers."""

from collections.abc import Callable

Renderer = Callable[[object], dict[str, str]]

_renderers: list[Renderer] = []


def register(renderer: Renderer) -> None:
    """Add a function from a result to its MIME bundle."""
    _renderers.append(renderer)


class Shown:
    """A result that shows as a card when it is a cell's last line."""

    __slots__ = ()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {kind: body for renderer in _renderers for kind, body in renderer(self).items()}
