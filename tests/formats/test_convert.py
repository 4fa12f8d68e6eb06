import array as arrays
import gc
import weakref

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnx_explorer as ox
from tests.support import models
from tests.support.arrays import CODES, SHAPES, assert_same_bits, random_array, type_name

LACKING = [TensorProto.COMPLEX64, TensorProto.COMPLEX128, TensorProto.FLOAT6E2M3, TensorProto.FLOAT6E3M2]
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def run(proto, **feeds):
    return onnxruntime.InferenceSession(proto.SerializeToString()).run_with_ort_values(None, feeds)[0]


def as_the_runtime_reads_it(value):
    cast = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)
    ends = [models.value("x", None, value.element_type())], [models.value("y", None)]
    return run(models.assemble([cast], *ends, opsets=[("", 21)]), x=value).numpy()


@pytest.mark.parametrize("code", [code for code in CODES if code not in LACKING], ids=type_name)
def test_every_type_survives_an_ort_value(code):
    for shape in SHAPES:
        array = random_array(code, shape)
        value = ox.to_ort_value(array)
        assert (value.element_type(), tuple(value.shape())) == (code, shape)
        assert_same_bits(ox.to_numpy(value), array)
        assert_same_bits(ox.to_numpy(ox.transpose(value)), array.T)
        assert_same_bits(ox.to_numpy(ox.transpose(ox.to_tensor_proto(array))), array.T)


@pytest.mark.parametrize("code", LACKING, ids=type_name)
def test_a_type_that_the_runtime_lacks_is_named(code):
    with pytest.raises(ox.Error, match="ONNX Runtime has no"):
        ox.to_ort_value(random_array(code, (2,)))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_memory_is_shared_and_its_owner_kept_alive(dtype):
    array = np.ones(1000, dtype)
    back, owner = ox.to_numpy(ox.to_ort_value(array, copy=False), copy=False), weakref.ref(array)
    assert np.shares_memory(array, back)
    assert not np.shares_memory(array, ox.to_numpy(ox.to_ort_value(array, copy=True)))
    del array
    gc.collect()
    assert owner() is not None
    del back
    assert owner() is None


AWKWARD = {
    "byte order": CUBE.astype(">f4"),
    "strided": CUBE[:, ::2, ::-1],
    "strided or not": CUBE.astype(ml_dtypes.bfloat16).T,
    "not aligned": np.frombuffer(b"\0" + CUBE.tobytes(), np.float32, offset=1),
    "several to a byte": np.array([-8, 7, 1, 0, -3], ml_dtypes.int4),
}


@pytest.mark.parametrize("reason", AWKWARD)
def test_awkward_layouts_reach_the_runtime_right_or_not_at_all(reason):
    array = AWKWARD[reason]
    np.testing.assert_array_equal(as_the_runtime_reads_it(ox.to_ort_value(array)), array.astype(np.float32))
    with pytest.raises(ox.Error, match=reason):
        ox.to_ort_value(array, copy=False)


def test_fixed_width_strings_are_not_garbled():
    for array in (np.array([b"ab", "é".encode()]), np.array(["ab", "é"])):
        assert ox.to_ort_value(array).numpy().tolist() == ["ab", "é"]


def test_buffers_and_dlpack_are_shared():
    class Foreign:
        __dlpack__, __dlpack_device__ = CUBE.__dlpack__, CUBE.__dlpack_device__

    buffer = arrays.array("h", [1, 2])
    view = ox.to_numpy(buffer, copy=False)
    buffer[0] = 9
    assert_same_bits(view, np.int16([9, 2]))
    assert np.shares_memory(ox.to_numpy(Foreign(), copy=False), CUBE)


def test_sequences_maps_and_optionals():
    assert [each.shape for each in ox.to_numpy(numpy_helper.from_list([CUBE, CUBE[0]]))] == [
        (2, 3, 4),
        (3, 4),
    ]
    assert ox.to_numpy(numpy_helper.from_dict({"a": np.float32(1.5)})) == {"a": 1.5}
    assert ox.to_numpy(numpy_helper.from_optional(None)) is None
    assert_same_bits(ox.to_numpy(numpy_helper.from_optional(CUBE)), CUBE)
    assert_same_bits(ox.to_numpy(ox.to_ort_value([CUBE, CUBE[0]]))[1], CUBE[0])
    assert ox.to_numpy(run(models.zipmap(), x=ox.to_ort_value(np.float32([[0.25, 0.75]])))) == [
        {"a": 0.25, "b": 0.75}
    ]
    assert (
        ox.to_numpy(run(models.parse("g () => (optional(float) y) { y = Optional<type = float>() }"))) is None
    )


@pytest.mark.parametrize("perm", [(1, 0, 2), (0, 2, 1), (-1, 0, 1), (0, 1, 2)])
def test_transpose_gives_the_same_kind_in_new_contiguous_memory(perm):
    for given in (CUBE, ox.to_tensor_proto(CUBE, "w"), ox.to_ort_value(CUBE)):
        result = ox.transpose(given, perm)
        assert type(result) is type(given)
        assert_same_bits(ox.to_numpy(result), CUBE.transpose(perm))
        assert ox.to_numpy(result).flags.c_contiguous
        assert not np.shares_memory(ox.to_numpy(result), CUBE)


def test_tensor_files(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(CUBE).astype(">f4"))
    onnx.save_tensor(numpy_helper.from_array(np.tile(CUBE, 100), "w"), tmp_path / "a.pb")
    assert_same_bits(ox.to_numpy(tmp_path / "a.npy"), CUBE)
    assert_same_bits(ox.to_numpy(str(tmp_path / "a.pb")), np.tile(CUBE, 100))
    assert ox.to_tensor_proto(tmp_path / "a.pb") == onnx.load_tensor(tmp_path / "a.pb")


def test_what_cannot_be_a_tensor_is_explained(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.save(tmp_path / "half.npy", CUBE.astype(ml_dtypes.bfloat16))
    (tmp_path / "sequence.pb").write_bytes(numpy_helper.from_list([CUBE]).SerializeToString())
    (tmp_path / "short.pb").write_bytes(numpy_helper.from_array(CUBE).SerializeToString()[:-9])
    cases = {
        "allow_pickle": tmp_path / "objects.npy",
        "bfloat16": tmp_path / "half.npy",
        "sequence or an optional": tmp_path / "sequence.pb",
        "cut short": tmp_path / "short.pb",
        "use ox.load": ox.sample("digits").source.path,
        "datetime64": np.array(["2020"], "datetime64"),
        "rows equal": [[1], [2, 3]],
        "fit in 64 bits": [2**70],
        "from object": object(),
    }
    for message, source in cases.items():
        with pytest.raises(ox.Error, match=message):
            ox.to_numpy(source)
    with pytest.raises(ox.Error, match="each axis"):
        ox.transpose(CUBE, (0, 0, 1))
