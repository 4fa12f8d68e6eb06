"""One node of a trace as a model of its own, with its real inputs, in the layout of ONNX's test data."""

import contextlib
import os
from pathlib import Path

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, SparseTensorProto, helper, numpy_helper

from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.errors import Error
from onnx_explorer.formats.atomic import target_path, write_pieces
from onnx_explorer.formats.load import load
from onnx_explorer.formats.save import save
from onnx_explorer.model.attributes import CallAttributes
from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import graphs_within
from onnx_explorer.runtime.stepping.records import Failure, Place, loaded
from onnx_explorer.runtime.stepping.segments import copy_with_ids, empty_model_for
from onnx_explorer.shapes.infer import with_inferred
from onnx_explorer.tensors.arrays import encode
from onnx_explorer.tensors.dtypes import code_of
from onnx_explorer.wording import text

_PRODUCER = "onnx_explorer reproduction"


def write_reproduction(
    recorded: Recorded, node: Node, failure: Failure | None, folder: str | os.PathLike[str]
) -> Model:
    if not isinstance(folder, str | os.PathLike):
        raise Error(f"Cannot write to a {type(folder).__name__}. Give the path of a folder.")
    model_path = target_path(Path(folder, "model.onnx"))
    data_folder = model_path.with_name("test_data_set_0")
    _check_replaceable(model_path, data_folder)
    if failure and failure.node != node.id:
        failure = None
    place = failure.place if failure else _first_place(recorded, node)

    proto = _alone(node, recorded.model, _call_attributes(node, failure))
    inputs = []
    for value in dict.fromkeys(node.needs):
        if value.is_constant and value not in recorded.places:
            _add_weight(proto.graph, value)
        else:
            inputs.append(_add_input(proto.graph, value, _given(recorded, node, value, place)))

    alone = Draft(recorded.model, proto).finish()
    saved = save(with_inferred(alone, input_shapes(alone)), model_path)
    for stale in data_folder.glob("input_*.pb"):
        try:
            stale.unlink()
        except OSError as error:  # Windows refuses while another program has it open.
            raise Error(f"Cannot remove {stale}: {error.strerror}. Choose another folder.") from None
    for position, content in enumerate(inputs):
        write_pieces(data_folder / f"input_{position}.pb", [content])
    return saved


def _check_replaceable(model: Path, data: Path) -> None:
    """The file names are ONNX's convention, so a user's own files are likely to have them too."""
    with contextlib.suppress(Error):
        if load(model).skeleton.producer_name == _PRODUCER:
            return
    for path in (model, data):
        if os.path.lexists(path):
            raise Error(f"{path} exists, and is not from an earlier reproduction. Choose another folder.")


def _first_place(recorded: Recorded, node: Node) -> Place:
    for value in node.makes:
        if value in recorded.places:
            return next(iter(recorded.places[value]))
    return ()


def _call_attributes(node: Node, failure: Failure | None) -> CallAttributes:
    """What the node's references stand for: in the call where it failed, or else in its function's first."""
    if failure and failure.proto:
        found = {each.name: each for each in NodeProto.FromString(failure.proto).attribute}
        return {text(each.ref_attr_name): found.get(each.name) for each in node.proto.attribute}
    calls = node.graph.outermost.hosts
    return calls[0].attributes_in_force() if calls else {}


def _alone(node: Node, model: Model, call: CallAttributes) -> ModelProto:
    proto = empty_model_for(node, model)
    proto.producer_name = _PRODUCER
    proto.functions.extend(each.proto for each in graphs_within([node]) if isinstance(each, Function))
    proto.graph.name = f"{node.op_type} from {model.title}"
    proto.graph.node.append(copy_with_ids(node, node.name, call, lambda value: value.id if value else ""))
    proto.graph.output.extend(helper.make_empty_tensor_value_info(value.id) for value in node.makes)
    return proto


def _add_weight(graph: GraphProto, value: Value) -> None:
    stored = value.constant
    if stored is None or isinstance(stored, SparseTensorProto):
        stored = encode(value.numpy())
    graph.initializer.append(stored)
    graph.initializer[-1].name = value.id


def _given(recorded: Recorded, node: Node, value: Value, place: Place) -> object:
    try:
        return loaded(recorded.at(value, place))
    except KeyError:
        if recorded.is_wanted(value):
            advice = "Choose a node that ran."
        else:
            advice = "Trace without values=."
        raise Error(f"The trace does not hold {value.id!r}, which node {node.id!r} takes. {advice}") from None


def _add_input(graph: GraphProto, value: Value, data: object) -> bytes:
    """Gives the contents of its file."""
    if isinstance(data, np.ndarray):
        graph.input.append(helper.make_tensor_value_info(value.id, code_of(data.dtype) or 0, data.shape))
        return encode(data, value.id).SerializeToString()
    if isinstance(data, list) and data and isinstance(data[0], np.ndarray):
        graph.input.append(
            helper.make_tensor_sequence_value_info(value.id, code_of(data[0].dtype) or 0, None)
        )
        return numpy_helper.from_list(data, value.id).SerializeToString()
    raise Error(
        f"{value.id!r} is a map, optional or empty sequence, which cannot be written. Use ox.extract."
    )
