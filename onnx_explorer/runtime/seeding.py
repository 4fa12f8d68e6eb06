"""A seed of its own for each random node, the same in a run and in a trace.

Left alone, ONNX Runtime adds a node's index to one seed. Nodes in different sessions then draw the same numbers.
"""

from collections.abc import Iterable
from hashlib import blake2b

from onnx import ModelProto, NodeProto, helper

from onnx_explorer.model.graph import Graph, Node
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import copy_of, subgraphs
from onnx_explorer.model.schemas import kind_wanted
from onnx_explorer.model.traversal import is_random

_SEED_BYTES = 3  # Most operators take their seed as a float32, which holds no more.


class Draws:
    """Numbers a model's random nodes in file order, as if each call were replaced by its function.

    So a node keeps its number when other nodes are added, removed or renamed, and two models can be compared.
    """

    def __init__(self, model: Model) -> None:
        # For each node that is random or runs one that is: how many come before it in its function or main graph.
        self.before: dict[Node, int] = {}
        self._in_function: dict[Graph, int] = {}
        if any(map(is_random, model.nodes_by_id.values())):
            self._number(model.graph, 0)

    def _number(self, graph: Graph, count: int) -> int:
        for node in graph.nodes:
            start = count
            if node.callee:
                count += self._count_in(node.callee)
            elif is_random(node):
                count += 1
            for body in node.bodies:
                count = self._number(body, count)
            if count > start:
                self.before[node] = start
        return count

    def _count_in(self, function: Graph) -> int:
        if function not in self._in_function:
            self._in_function[function] = 0  # It may call itself.
            self._in_function[function] = self._number(function, 0)
        return self._in_function[function]

    def seed(self, proto: ModelProto, nodes: Iterable[Node], seed: str, first: int = 0) -> None:
        """Give seeds to the nodes of `proto`, which are copies of `nodes`. `first` is the number that their call has."""

        def seed_all(originals: Iterable[Node], copies: Iterable[NodeProto], first: int) -> None:
            for node, copy in zip(originals, copies, strict=True):
                if node not in self.before:
                    continue
                number = first + self.before[node]
                for body, (_, inner) in zip(node.bodies, subgraphs(copy), strict=False):
                    seed_all(body.nodes, inner.node, first)
                if node.callee:
                    # Each call gets a function of its own, or they would all draw the same.
                    function = proto.functions.add()
                    function.CopyFrom(node.callee.proto)
                    function.name = copy.op_type = f"{node.op_type}_from_draw_{number}"
                    seed_all(node.callee.nodes, function.node, number)
                else:
                    _give_seed(node, copy, f"{seed} {number}")

        seed_all(nodes, proto.graph.node, first)


def _give_seed(node: Node, copy: NodeProto, source: str) -> None:
    declared = node.schema.attributes.get("seed") if node.schema else None
    if declared is None or any(each.name == "seed" for each in copy.attribute):
        return
    # ONNX Runtime's generator is linear, so seeds in a regular series would give related numbers.
    seed = int.from_bytes(blake2b(source.encode(), digest_size=_SEED_BYTES).digest())
    is_float = kind_wanted(declared) == "FLOAT"
    copy.attribute.append(helper.make_attribute("seed", float(seed) if is_float else seed))


@once_per_model
def draws_of(model: Model) -> Draws:
    return Draws(model)


def seeded_skeleton(model: Model, seed: int) -> ModelProto:
    proto = copy_of(model.skeleton)
    draws_of(model).seed(proto, model.nodes, str(seed))
    return proto
