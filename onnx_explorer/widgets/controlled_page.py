"""A page with ipywidgets controls to its left, as the playground and the operator browser have."""

import ipywidgets

from onnx_explorer.viewer.page_state import PageState
from onnx_explorer.widgets.page_viewer import PageViewer

CONTROLS_MARGIN = "0 10px 0 0"


def page_beside_controls(state: PageState, height: int) -> PageViewer:
    return PageViewer(state, height=height, layout={"flex": "1 1 380px", "min_width": "0"})


class ControlledPage(ipywidgets.VBox):  # type: ignore[misc]  # ipywidgets has no types.
    def _static_html(self) -> str:
        """What shows where there is no widget, such as in an exported notebook."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        return {
            **super()._repr_mimebundle_(**options),
            "text/plain": f"<{type(self).__name__}>",
            "text/html": self._static_html(),
        }
