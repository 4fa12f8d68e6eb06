import pytest

import onnx_explorer as ox
from onnx_explorer.viewer.catalogue_form import CatalogueForm
from onnx_explorer.viewer.operator_filter import OperatorFilter
from tests.support.markup import Parsed

CATALOGUE = ox.op()


def version_menu(form):
    return next(each for each in form.fields() if each.label == "Version")


@pytest.mark.parametrize(
    ("query", "name"),
    [
        *((each, "TopK") for each in ("top_k", "top k", "Top-K", "torch.topk")),
        ("layer_norm", "LayerNormalization"),
        ("nn.Conv2d", "Conv"),
        ("Col2Im", "Col2Im"),
        ("aten::permute", "Transpose"),
        ("com.microsoft.Attention", "com.microsoft.Attention"),
        ("allowzero", "Reshape"),
    ],
)
def test_a_name_is_found_as_people_type_it(query, name):
    assert OperatorFilter(query).names_in(CATALOGUE)[0] == name


def test_a_chosen_version_shows_its_own_schema_and_its_changes():
    form = CatalogueForm(CATALOGUE)
    form.fill("Search", "squeeze")
    assert version_menu(form).options[-2:] == ["opsets 11 to 12", "opsets 1 to 10"]
    form.fill("Version", "opsets 11 to 12")
    assert (form.selected.since_version, version_menu(form).value) == (11, "opsets 11 to 12")
    page = Parsed(form.page().markup)
    assert "Squeeze(data; axes?)" in page.text
    assert page.text.index("Changes from version 1") < page.text.index("Inputs")
    assert {"ins", "del"} <= set(page.tags)
    form.fill("Version", "opsets 1 to 10")
    assert "Changes from" not in Parsed(form.page().markup).text


def test_another_operator_opens_at_the_catalogues_opset():
    form = CatalogueForm(ox.op(opset=12))
    form.fill("Version", version_menu(form).options[-1])
    form.fill("Operators", "Softmax")
    assert form.selected.since_version == 11
