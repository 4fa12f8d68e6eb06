"""`ox.edit.convert_opset`. onnx's converter carries it out."""

from onnx import ModelProto, SparseTensorProto, helper, version_converter

from onnx_explorer import ort_info
from onnx_explorer.builder.attribute_protos import checked_opset
from onnx_explorer.edit.function_edits import inline_functions
from onnx_explorer.edit.onnx_tools import rewritten
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_bodies


def convert_opset(model: ModelSource, version: int) -> Model:
    """The same computation in another version of the default domain. Local functions are inlined first."""
    model = load(model)
    if checked_opset(version) == model.opsets.get(""):
        return model
    model = inline_functions(model)
    weights = [weight for graph in model.graphs for weight in graph.initializers]
    if any(isinstance(weight.constant, SparseTensorProto) for weight in weights):
        raise Error(
            "onnx's converter would lose the sparse initializers. Make them dense with ox.edit.replace_weight."
        )
    draft = rewritten(
        model,
        version_converter.convert_version,
        version,
        task=f"convert from opset {model.opsets.get('')} to {version}",
        advice="Choose an opset nearer to the model's, or export it again.",
    )
    _restore_metadata(draft.proto, model)
    if not model.skeleton.graph.value_info:
        del draft.proto.graph.value_info[:]
    draft.proto.ir_version = _ir_version(draft.proto, model.ir_version, version)
    return draft.finish()


def _restore_metadata(converted: ModelProto, original: Model) -> None:
    """The converter drops the metadata of nodes. A node is known again by its outputs."""
    protos = (node.proto for node in original.walk())
    metadata = {tuple(node.output): node.metadata_props for node in protos if node.metadata_props}
    if not metadata:
        return
    for body in all_bodies(converted):
        for node in body.node:
            if not node.metadata_props:
                node.metadata_props.extend(metadata.get(tuple(node.output), ()))


def _ir_version(converted: ModelProto, before: int, opset: int) -> int:
    """New enough for the opset; but if ONNX Runtime runs that opset, no newer than it loads."""
    needed = helper.find_min_ir_version_for(list(converted.opset_import), ignore_unknown=True)
    version = max(before, needed)
    if opset <= (ort_info.newest_opset() or 0):
        return min(version, ort_info.newest_ir_version())
    return version
