"""Keep new nodes in the module of their neighbours, so that the picture groups them there."""

from collections.abc import Sequence

from onnx import GraphProto

from onnx_explorer.model.graph import Node
from onnx_explorer.patterns.scopes import common_scope


def name_prefix(near: Sequence[Node]) -> str:
    """The path that the names share, such as `/encoder/layer.0/`."""
    paths = [tuple(node.name.split("/")[:-1]) for node in near if "/" in node.name]
    return "".join(f"{step}/" for step in common_scope(paths))


def take_on_scope(holder: GraphProto, near: Sequence[Node]) -> None:
    """PyTorch's dynamo exporter states a node's module in its metadata. The outermost one is taken."""
    entries = [entry for node in near for entry in node.proto.metadata_props if entry.key == "namespace"]
    if entries:
        outermost = min(entries, key=lambda entry: str(entry.value).count("/"))
        for node in holder.node:
            node.metadata_props.append(outermost)
