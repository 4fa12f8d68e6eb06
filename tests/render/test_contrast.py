"""Values that differ get colours that differ."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from onnx_explorer.render.tensor_view.tensor_data import TensorData
from onnx_explorer.render.tensor_view.tensor_source import TensorSource
from onnx_explorer.steps import finish


def pixels_of(picture):
    png = base64.b64decode(picture["image"].partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(png)))


def colour_count(pixels):
    return len(np.unique(pixels.reshape(-1, 4), axis=0))


@pytest.mark.parametrize("start", [np.int64(2**62), np.int64(-(2**63)), np.uint64(2**64 - 13)])
def test_neighbouring_large_integers_differ_in_a_heatmap(start):
    array = start + np.arange(12, dtype=start.dtype).reshape(3, 4)
    data = TensorData(TensorSource.of_data(array))
    picture = finish(data.heatmap([0, 1], [0, 0], [0, 0, 3, 4], [100, 100], False))
    assert colour_count(pixels_of(picture)) == 12
    assert (picture["low"], picture["high"]) == (str(array.min()), str(array.max()))
    assert finish(data.statistics())["edges"][:-1] == [str(each) for each in array.flat]


def test_a_weak_kernel_has_contrast_unless_all_share_one_scale():
    kernel = np.arange(9, dtype=np.float32).reshape(3, 3) - 4
    data = TensorData(TensorSource.of_data(np.stack([kernel * 1e-6, kernel])))
    own, shared = (pixels_of(finish(data.tiles([1, 2], 0, one_scale))) for one_scale in (False, True))
    assert colour_count(own[:3, :3]) == 9
    assert colour_count(shared[:3, :3]) <= 2
