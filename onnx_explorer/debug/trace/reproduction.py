"""Writing a trace, or one node of it, to files."""

import contextlib
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, SparseTensorProto, helper, numpy_helper

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import replacing, target_path, write_pieces
from onnx_explorer.formats.load import load
from onnx_explorer.formats.save import save
from onnx_explorer.model.attributes import resolved
from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Function, Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import subgraphs
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.model.traversal import graphs_within
from onnx_explorer.runtime.records import loaded
from onnx_explorer.runtime.stepper import Failure
from onnx_explorer.shapes.infer import with_inferred
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.dtypes import Array, as_real, code_of
from onnx_explorer.wording import text

_PRODUCER = "onnx_explorer reproduction"


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(value, list | dict):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}[{key}]", each)
    elif value is not None:
        array = np.asarray(value)
        if array.dtype == object:  # Saved as objects, they could be read only by unpickling.
            yield name, np.array([text(each) for each in array.flat], str).reshape(array.shape)
        else:
            yield name, array if array.dtype.isbuiltin == 1 or array.dtype.kind == "U" else as_real(array)


def save_arrays(values: Mapping[str, Any], given: str | os.PathLike[str]) -> None:
    path = target_path(given)
    if path.suffix.lower() != ".npz":
        raise Error(f"A trace is saved as NumPy's .npz. End the name {path.name!r} in .npz.")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in (pair for key in values for pair in _flattened(key, values[key])):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def _check_replaceable(model: Path, data: Path) -> None:
    """The file names are ONNX's convention, so a user's own files are likely to have them too."""
    with contextlib.suppress(Error):
        if load(model).skeleton.producer_name == _PRODUCER:
            return
    for path in filter(os.path.lexists, (model, data)):
        raise Error(f"{path} exists, and is not from an earlier reproduction. Choose another folder.")


def write_reproduction(
    recorded: Recorded, node: Node, failure: Failure | None, folder: str | os.PathLike[str]
) -> Model:
    model_path, data_folder = (Path(folder).expanduser() / name for name in ("model.onnx", "test_data_set_0"))
    _check_replaceable(model_path, data_folder)
    model, is_failing = recorded.model, failure is not None and failure.node == node.id
    places = next((recorded.places[value] for value in node.outputs if value in recorded.places), {(): None})
    place = failure.place if failure and is_failing else next(iter(places))
    top = list(node.graph.enclosing())[-1]
    call = top.calls[0] if isinstance(top, Function) and top.calls else None
    given = list(resolved(node.proto, call.default_attributes() | call.written_attributes() if call else {}))
    if (
        call and failure and is_failing and failure.proto
    ):  # It may have failed in another call than the first.
        given = list(NodeProto.FromString(failure.proto).attribute)
    proto = ModelProto(
        producer_name=_PRODUCER,
        ir_version=max(4, model.ir_version),
        opset_import=[helper.make_opsetid(*each) for each in node.graph.opsets.items()],
    )
    graph, files = proto.graph, []
    graph.name = f"{node.op_type} from {model.title}"
    inputs, outputs = ([value.id if value else "" for value in side] for side in (node.inputs, node.outputs))
    copy = graph.node.add(
        name=node.name,
        op_type=node.op_type,
        domain=node.domain,
        input=inputs,
        output=outputs,
        attribute=given,
    )
    for body, (_, inner) in zip(node.bodies, subgraphs(copy), strict=True) if node.bodies else ():
        rename_values(inner, {value.name: value.id for value in body.captured})
    proto.functions.extend(each.proto for each in graphs_within([node]) if isinstance(each, Function))
    graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs if name)
    for value in dict.fromkeys(node.needs):
        stored = None if value in recorded.places else value.constant
        if isinstance(stored, SparseTensorProto):
            graph.initializer.append(encode(value.numpy(), value.id))
        elif stored is not None:
            graph.initializer.append(stored)
            graph.initializer[-1].name = value.id
        else:
            try:
                data = loaded(recorded.at(value, place))
            except KeyError:
                raise Error(
                    f"The trace does not hold {value.id!r}, which node {node.id!r} takes. Trace without values=."
                ) from None
            if isinstance(data, np.ndarray):
                graph.input.append(
                    helper.make_tensor_value_info(value.id, code_of(data.dtype) or 0, data.shape)
                )
                files.append(encode(data, value.id).SerializeToString())
            elif isinstance(data, list) and data and isinstance(data[0], np.ndarray):
                graph.input.append(
                    helper.make_tensor_sequence_value_info(value.id, code_of(data[0].dtype) or 0, None)
                )
                files.append(numpy_helper.from_list(data, value.id).SerializeToString())
            else:
                raise Error(
                    f"{value.id!r} is a map, optional or empty sequence, which cannot be written. Use ox.extract."
                )
    alone = Draft(model, proto).finish()
    saved = save(with_inferred(alone, input_shapes(alone)), model_path)
    for stale in data_folder.glob("input_*.pb"):
        stale.unlink()
    for position, content in enumerate(files):
        write_pieces(data_folder / f"input_{position}.pb", [content])
    return saved
