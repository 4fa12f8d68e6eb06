"""Files whose names, times or encodings are out of the ordinary."""

import os
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnx_explorer as ox
from onnx_explorer.formats import external, wire
from onnx_explorer.formats.tensor_files import read_tensor
from onnx_explorer.tensors.decode import field_header
from tests.test_processes import WEIGHT, weighted


@pytest.fixture
def path(tmp_path):
    onnx.save(weighted(), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def test_new_permissions_and_links_are_no_change(path):
    edited = ox.edit.rename(ox.load(path), {"x": "input"})
    path.chmod(0o444)
    os.link(path, path.with_name("link.onnx"))
    np.testing.assert_array_equal(ox.save(edited, path.with_name("edited.onnx")).value("w").numpy(), WEIGHT)


def test_stat_and_fstat_may_disagree_as_on_windows(path, monkeypatch):
    fstat = os.fstat

    def other_times(file):
        status = fstat(file)
        return os.stat_result(status, {"st_mtime_ns": status.st_mtime_ns + 100, "st_ctime_ns": 1})

    monkeypatch.setattr(os, "fstat", other_times)
    np.testing.assert_array_equal(ox.load(path).value("w").numpy(), WEIGHT)


def test_other_weights_with_the_same_size_and_time_are_noticed(path):
    model, before = ox.load(path), path.stat()
    onnx.save(weighted(-WEIGHT), path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ox.Error, match="has changed"):
        model.value("w").numpy()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete a working folder.")
def test_a_deleted_working_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    for call in (ox.load, lambda name: ox.save(weighted(), name), lambda name: ox.export(weighted(), name)):
        with pytest.raises(ox.Error, match="working folder was deleted"):
            call("m.onnx")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have no such names.")
def test_a_name_that_is_not_utf8(tmp_path):
    path = tmp_path / "caf\udce9" / "caf\udce9.onnx"
    model = ox.save(weighted(), path)
    assert model.source.name == r"caf\udce9.onnx"
    np.testing.assert_array_equal(ox.run(model, WEIGHT)["y"], 2 * WEIGHT)
    np.save(path.with_suffix(".npy"), WEIGHT)
    assert read_tensor(path.with_suffix(".npy")).name == r"caf\udce9"
    with pytest.raises(ox.Error, match="not UTF-8"):
        ox.save(model, path, external_data=True)


def test_a_location_on_a_network_share_is_refused_unresolved(tmp_path, monkeypatch):
    location = r"\\host\share\weights"
    with monkeypatch.context() as patch:
        patch.delattr(os.path, "realpath")
        found = external.find_files([location], [tmp_path])
    assert "outside the model's folder" in found[location]


def wrapped(number, data):
    return field_header(number, len(data)) + data


@pytest.mark.parametrize("loose_first", [False, True])
def test_float_data_that_is_partly_packed(loose_first):
    tensor = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[999]).SerializeToString()
    parts = [wrapped(4, WEIGHT[1:].tobytes()), b"\x25" + np.float32(-7).tobytes()]
    tensor += b"".join(parts[::-1] if loose_first else parts)
    proto = weighted()
    del proto.graph.initializer[:]
    data = proto.SerializeToString() + wrapped(7, wrapped(5, tensor))
    expected = onnx.load_from_string(data)
    model = ox.load(data)
    np.testing.assert_array_equal(
        model.value("w").numpy(), numpy_helper.to_array(expected.graph.initializer[0])
    )
    assert model.to_proto() == expected


def test_the_elements_of_a_list_do_not_count_as_nodes(monkeypatch):
    monkeypatch.setattr(wire, "MOST_FIELDS", 2000)
    proto = weighted()
    for name, item in (("floats", 0.5), ("ints", 300), ("strings", "a")):
        proto.graph.node[0].attribute.append(helper.make_attribute(name, [item] * 3000))
    proto.graph.initializer.append(numpy_helper.from_array(np.full(3000, "a", object), "words"))
    assert ox.load(proto).to_proto() == proto
    proto.graph.node.extend([onnx.NodeProto()] * 3000)
    with pytest.raises(ox.Error, match="nodes"):
        ox.load(proto)
