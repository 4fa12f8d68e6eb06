"""`ox.draw`: a static picture of a model."""

import base64
import os
from typing import Any, Literal

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import target_path, write_pieces
from onnx_explorer.formats.load import load
from onnx_explorer.render.picture.svg import size_of, to_svg
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.scene.scene import Scene
from onnx_explorer.wording import plural

_PNG_ZOOM = 2
_MOST_PIXELS = 120e6
_LEAST_ZOOM = 0.5


class Picture:
    """Shows in a notebook with no kernel or script, and saves as SVG or PNG."""

    def __init__(self, scene: Scene, title: str, theme: Literal["light", "dark"] | None = None) -> None:
        self._scene = scene
        self._title = title
        self._theme = theme

    @property
    def svg(self) -> str:
        return to_svg(self._scene, self._theme or "light")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `.svg` or `.png`, as the suffix says."""
        path = target_path(path)
        if path.suffix.lower() not in (".svg", ".png"):
            raise Error(f"Cannot tell a picture format from {path.name!r}. End the name in .svg or .png.")
        write_pieces(path, [self.svg.encode() if path.suffix.lower() == ".svg" else self._png()])

    def _png(self) -> bytes:
        import resvg_py

        width, height = size_of(self._scene)
        zoom = min(_PNG_ZOOM, (_MOST_PIXELS / (width * height)) ** 0.5)
        if zoom < _LEAST_ZOOM:
            raise Error(
                f"At {width:,}×{height:,} pixels this picture is too large for a PNG. Save it as .svg."
            )
        return bytes(resvg_py.svg_to_bytes(svg_string=self.svg, zoom=zoom))

    def _repr_html_(self) -> Markup:
        # An image, because untrusted notebooks lose inline SVG.
        data = base64.b64encode(to_svg(self._scene, self._theme or "auto").encode()).decode()
        image = Markup(
            '<img class="ox-picture" alt="Graph of {}" width="{}" src="data:image/svg+xml;base64,{}">'
        )
        return _FOLLOW_THEME + image.format(self._title, size_of(self._scene)[0], data)

    def __repr__(self) -> str:
        return f"<Picture of {self._title!r}: {plural(len(self._scene.boxes), 'item')}>"


_FOLLOW_THEME = Markup(
    "<style>img.ox-picture{max-width:100%;height:auto;color-scheme:light}"
    "[data-jp-theme-light=false] img.ox-picture,.vscode-dark img.ox-picture{color-scheme:dark}</style>"
)


def draw(
    model: Any,
    *,
    expand: bool | None = None,
    fold: bool = True,
    theme: Literal["light", "dark"] | None = None,
) -> Picture:
    """A static picture of the explorer's first view of a model, or of a result such as a report.

    `expand` opens (True) or closes (False) every group. `fold=False` shows constants and shape
    arithmetic as nodes. With no `theme`, the picture follows the notebook's and is saved light.
    """
    if theme not in (None, "light", "dark"):
        raise Error(f'There is no theme {theme!r}. Use "light" or "dark".')
    subject = subject_of(model) or Subject(load(model))
    diagram = Diagram(subject.model, fold)
    if expand:
        diagram.expand(diagram.focus)
    elif expand is not None:
        diagram.opened.clear()
    return Picture(diagram.scene(subject.types_to_draw(), subject.overlay), subject.model.title, theme)
