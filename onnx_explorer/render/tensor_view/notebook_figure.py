"""matplotlib figures that show in a notebook without pyplot, and so without its global state."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, of a size in inches."""
    return NotebookFigure(figsize=(width, height), layout="constrained")
