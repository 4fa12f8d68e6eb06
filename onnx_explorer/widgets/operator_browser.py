"""The operator browser's widget."""

from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.reference import Catalogue
from onnx_explorer.viewer.catalogue_form import CatalogueForm
from onnx_explorer.widgets.controlled_page import ControlledPage


class OperatorBrowser(ControlledPage):
    """A list of operators to search, with the chosen one's card beside it."""

    def __init__(self, catalogue: Catalogue, height: int) -> None:
        self._catalogue_form = CatalogueForm(catalogue)
        super().__init__(self._catalogue_form, height)

    @property
    def selected(self) -> Operator | None:
        """The operator that is showing, in the chosen version."""
        return self._catalogue_form.selected
