import numpy as np
import pytest

import onnx_explorer as ox

WEIGHT = ox.sample("digits").value("conv2.weight")


def test_a_histogram_has_numpys_counts():
    (bars,) = ox.plot(WEIGHT, "histogram", log=True).axes[0].patches
    assert bars.get_data().values.tolist() == np.histogram(WEIGHT.numpy().astype(float), 64)[0].tolist()


def test_a_heatmap_marks_a_nan_and_counts_in_the_tensors_own_indices():
    array = np.zeros((3, 1000, 1000), np.float32)
    array[1, 999, 0] = np.nan
    figure = ox.plot(array, index="1, 500:")
    (image,) = figure.axes[0].images
    assert image.get_array()[-1, 0].tolist() == [255, 0, 255, 255]
    assert list(image.get_extent()) == [-0.5, 999.5, 999.5, 499.5]
    assert [each.get_text() for each in figure.legends[0].texts] == ["NaN"]


@pytest.mark.parametrize("kind", ["heatmap", "histogram", "tiles", "image"])
def test_each_kind_shows_in_a_notebook(kind):
    for array in (
        ox.sample_feeds("digits")["image"],
        np.full((3, 4, 4), np.nan),
        np.full((3, 4, 4), 1.7e308),
    ):
        assert ox.plot(array, kind)._repr_png_().startswith(b"\x89PNG")


def test_a_plot_that_does_not_fit_says_why():
    for message, kind in (("three axes", "tiles"), ("CHW or HWC", "image"), ("no plot", "pie")):
        with pytest.raises(ox.Error, match=message):
            ox.plot(np.ones(5), kind)
