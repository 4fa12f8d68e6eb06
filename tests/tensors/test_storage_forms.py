import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnx_explorer as ox
from onnx_explorer.formats.convert import as_tensor
from onnx_explorer.tensors.slicing import Plane, parse_slice, sliced
from onnx_explorer.tensors.tensor import whole
from tests.support import models
from tests.support.arrays import CODES, SHAPES, assert_same_bits, in_typed_field, random_array, type_name


def stored(array, code, form, folder):
    """The array as the weight of a model in a file."""
    tensor = in_typed_field(array, code) if form == "typed" else ox.to_tensor_proto(array, "w")
    proto = models.assemble([], [], [models.value("w", None, code)], [tensor])
    onnx.save(proto, folder / "m.onnx", save_as_external_data=form == "external", size_threshold=0)
    return ox.load(folder / "m.onnx").value("w")


def random_slice(chance, shape):
    def term(size):
        ends = [chance.choice([None, chance.randint(-size - 2, size + 2)]) for _ in range(2)]
        return slice(*ends, chance.choice([None, 1, 2, 5, -1, -3]))

    terms = [term(size) for size in shape]
    return tuple(terms), ", ".join(f"{t.start}:{t.stop}:{t.step}".replace("None", "") for t in terms)


@pytest.mark.parametrize("form", ["raw", "typed", "external"])
@pytest.mark.parametrize("code", CODES, ids=type_name)
def test_every_type_survives_every_form_and_every_window_equals_numpys(code, form, tmp_path):
    chance = random.Random(code)
    for shape in SHAPES:
        array = random_array(code, shape)
        weight = stored(array, code, form, tmp_path)
        assert_same_bits(weight.numpy(), array)
        assert_same_bits(ox.to_numpy(ox.to_tensor_proto(weight)), array)
        for _ in range(8):
            terms, typed = random_slice(chance, shape)
            assert_same_bits(weight.tensor().read(parse_slice(typed, shape)), array[(*terms, ...)])


@pytest.mark.parametrize("seed", range(10))
def test_windows_of_a_large_tensor_and_planes_through_them(seed, tmp_path):
    chance, array = random.Random(seed), random_array(TensorProto.INT16, (9, 300, 1000))
    tensor = stored(array, TensorProto.INT16, "raw", tmp_path).tensor()
    terms, typed = random_slice(chance, array.shape)
    part = sliced(tensor, parse_slice(typed, array.shape))
    assert_same_bits(part.numpy(), array[terms])
    rows, columns, other = chance.sample(range(3), 3)
    plane = Plane(tensor, rows, columns, [4, 4, 4])
    assert_same_bits(plane.read(whole(plane.shape)), array.transpose(other, rows, columns)[4])


@pytest.mark.parametrize("coordinates", [False, True])
def test_sparse_tensors_in_both_index_forms(coordinates):
    dense = np.where(np.random.default_rng(0).random((6, 7, 8)) < 0.2, np.arange(336).reshape(6, 7, 8), 0)
    indices = np.argwhere(dense) if coordinates else np.flatnonzero(dense)
    proto = helper.make_sparse_tensor(
        *map(numpy_helper.from_array, (dense[dense != 0], indices)), dense.shape
    )
    assert_same_bits(ox.to_numpy(proto), dense)
    chance = random.Random(0)
    for _ in range(30):
        terms, typed = random_slice(chance, dense.shape)
        assert_same_bits(as_tensor(proto).read(parse_slice(typed, dense.shape)), dense[terms])


def test_a_sparse_weight_is_marked_and_stays_sparse():
    model = ox.load(models.sparse_weight())
    assert model.value("w").numpy().tolist() == [[0, 5, 0], [0, 0, 7]]
    assert model.value("w").type == "sparse float32[2, 3]"
    assert model.to_proto() == models.sparse_weight()


def test_a_sparse_tensor_is_not_made_dense_past_the_limit():
    proto = helper.make_sparse_tensor(
        *map(numpy_helper.from_array, (np.float32([5]), np.int64([1]))), [10**6] * 2
    )
    with pytest.raises(ox.Error, match="4 TB when dense"):
        ox.to_numpy(proto)


@pytest.mark.parametrize(
    "fields",
    [
        {"dims": [3], "raw_data": bytes(8)},
        {"dims": [3], "raw_data": bytes(4000)},
        {"dims": [3], "float_data": [1, 2]},
        {"dims": [3]},
        {"dims": [-1], "float_data": [1]},
        {"dims": [2**40, 2**40], "raw_data": bytes(4)},
        {"dims": [1], "data_type": TensorProto.UINT8, "int32_data": [300]},
        {"dims": [1], "data_type": TensorProto.BOOL, "raw_data": b"\x01\x01"},
    ],
)
def test_a_payload_that_disagrees_with_its_dimensions_names_the_tensor(fields):
    tensor = TensorProto(**{"name": "odd", "data_type": TensorProto.FLOAT} | fields)
    for source in (tensor, ox.load(models.assemble([], [], [], [tensor])).value("odd")):
        with pytest.raises(ox.Error, match="Tensor 'odd'"):
            ox.to_numpy(source)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", np.s_[:]),
        ("1, -1", np.s_[1:2, 4:5]),
        ("..., ::-2", np.s_[..., ::-2]),
        (" w[1:, −2:,] ", np.s_[1:, -2:]),
        ("…，２：", np.s_[..., 2:]),
    ],
)
def test_slices_are_read_as_people_type_them(typed, expected):
    array = np.arange(120).reshape(4, 5, 6)
    assert_same_bits(as_tensor(array).read(parse_slice(typed, array.shape)), array[expected])


@pytest.mark.parametrize(
    "typed", ["__import__('os')", "1+1", "9", "::0", "0,0,0", "...,...", "1,,", "1:2:3:4", "9" * 5000]
)
def test_anything_else_in_the_slice_box_is_refused(typed):
    with pytest.raises(ox.Error):
        parse_slice(typed, (4, 5))
