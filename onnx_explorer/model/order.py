"""The order in which a graph's nodes can run."""

from onnx_explorer.model.graph import Graph, Node


def run_order(graph: Graph) -> tuple[list[Node], list[list[Node]]]:
    """The nodes with producers before consumers, as near to file order as that allows, and any cycles.

    At most the first 100 cycles are listed.
    """
    ordered: list[Node] = []
    cycles: list[list[Node]] = []
    done: set[Node] = set()

    def waits_for(node: Node) -> list[Node]:
        producers = (value.producer for value in node._needs() if value._graph is graph)
        return [producer for producer in producers if producer and producer not in done][::-1]

    for start in graph.nodes:
        if start in done:
            continue
        path, depths = [(start, waits_for(start))], {start: 0}
        while path:
            node, waiting = path[-1]
            if not waiting:
                path.pop()
                del depths[node]
                done.add(node)
                ordered.append(node)
            elif (producer := waiting.pop()) in depths:
                if len(cycles) < 100:
                    cycles.append([each for each, _ in path[depths[producer] :]][::-1])
            elif producer not in done:
                depths[producer] = len(path)
                path.append((producer, waits_for(producer)))
    return ordered, cycles
