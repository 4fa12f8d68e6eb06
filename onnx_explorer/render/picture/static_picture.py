"""A scene as an image, in a notebook or in a file."""

import base64
import os
from typing import Literal

from markupsafe import Markup

from onnx_explorer.display import Public
from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import target_path, write_pieces
from onnx_explorer.render.picture.svg import Theme, size_of, to_svg
from onnx_explorer.scene.scene import Scene
from onnx_explorer.wording import plural

_PNG_ZOOM = 2
_MOST_PIXELS = 120e6
_LEAST_ZOOM = 0.5
# How JupyterLab, VS Code, Colab and marimo mark a dark page.
_DARK_HOSTS = "[data-jp-theme-light=false],[data-vscode-theme-kind=vscode-high-contrast],.vscode-dark,[theme=dark],.dark"
_FOLLOW_THEME = Markup(
    "<style>img.ox-picture{max-width:100%;height:auto;color-scheme:light}"
    f":is({_DARK_HOSTS}) img.ox-picture{{color-scheme:dark}}"
    ":host img.ox-picture{color-scheme:inherit}</style>"  # In a widget, those marks are out of reach.
)
_IMAGE = Markup('<img class="ox-picture" alt="{}" width="{}" src="data:image/svg+xml;base64,{}">')


def scene_image(scene: Scene, title: str, theme: Theme = "auto") -> Markup:
    width, _height = size_of(scene)
    return themed_image(to_svg(scene, theme), f"Graph of {title}", width)


def themed_image(svg: str, words: str, width: float) -> Markup:
    """An `<img>`, because untrusted notebooks lose inline SVG. Its colour scheme is the notebook's."""
    return _FOLLOW_THEME + _IMAGE.format(words, width, base64.b64encode(svg.encode()).decode())


class Picture(Public):
    """A graph that shows in a notebook with no kernel or script, and saves as SVG or PNG."""

    INTERFACE = ("svg", "save")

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
        match path.suffix.lower():
            case ".svg":
                write_pieces(path, [self.svg.encode()])
            case ".png":
                write_pieces(path, [self._png()])
            case _:
                raise Error(f"Cannot tell a picture format from {path.name!r}. End the name in .svg or .png.")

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
        return scene_image(self._scene, self._title, self._theme or "auto")

    def __repr__(self) -> str:
        return f"<Picture of {self._title!r}: {plural(len(self._scene.boxes), 'item')}>"
