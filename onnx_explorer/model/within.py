"""What lies inside a node."""

from onnx_explorer.model.graph import Graph, Node


def graphs_within(node: Node) -> list[Graph]:
    """The bodies and functions that a node reaches, each once."""
    seen: dict[Graph, None] = {}
    pending = [node]
    while pending:
        outer = pending.pop()
        for graph in (*outer._bodies, outer._callee):
            if graph and graph not in seen:
                seen[graph] = None
                pending += [inner for inner in graph.nodes if inner._bodies or inner._callee]
    return list(seen)
