"""Where the nodes of an optimised graph stood in the original.

ONNX Runtime writes them in an order of its own, and without the metadata that names their modules.
"""

import re

from onnx_explorer.edit.draft_writer import arrange
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import running_order

_ADDED_TO_NAMES = re.compile(r"(_nchwc|_token_\d+)+$")


def restore_places(draft: Draft, original: Model) -> None:
    """Give the draft's top-level nodes the order and the modules of those that they came from."""
    nodes = running_order(draft.original.graph)
    origins = _origins(nodes, original)
    positions = {node: position for position, node in enumerate(running_order(original.graph))}
    ranks: dict[Node, int] = {}
    protos = {node: draft.node(node) for node in nodes}
    for node in nodes:
        earliest = [ranks[value.producer] for value in node.needs if value.producer in ranks]
        origin = origins.get(node)
        if origin:
            earliest.append(positions[origin])
            if not node.proto.metadata_props:
                protos[node].metadata_props.extend(origin.proto.metadata_props)
        ranks[node] = max(earliest, default=0)
    arrange(draft.proto.graph.node, [protos[node] for node in sorted(nodes, key=ranks.__getitem__)])


def _origins(nodes: tuple[Node, ...], original: Model) -> dict[Node, Node]:
    """A fused node keeps its name or that of its result. A new one, such as a change of layout, goes with its user."""
    makers = {value.name: node for node in original.nodes for value in node.makes}
    named = {node.name: node for node in original.nodes if node.name}
    origins: dict[Node, Node] = {}
    for node in reversed(nodes):
        name = _ADDED_TO_NAMES.sub("", node.name)
        candidates = [*(makers.get(value.name) for value in node.makes), named.get(name), makers.get(name)]
        candidates += [origins.get(user) for value in node.makes for user in value.consumers]
        found = [each for each in candidates if each]
        if found:  # What a quantiser added names no module.
            origins[node] = next((each for each in found if each.proto.metadata_props), found[0])
    return origins
