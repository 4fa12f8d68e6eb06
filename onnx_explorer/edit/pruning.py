"""Taking out what no output needs."""

from collections.abc import Iterable

from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import keep
from onnx_explorer.model.traversal import Reached, graphs_within, upstream
from onnx_explorer.wording import text


def prune(model: ModelSource) -> Model:
    """Remove the nodes, weights and functions that no output depends on. Inputs stay."""
    model = load(model)
    while True:
        transaction = Transaction(model)
        removed = [keep_only(transaction, each, upstream(each.outputs, within=each)) for each in model.graphs]
        keep_functions_of(transaction, model.nodes)
        pruned = transaction.commit(infer_shapes=False).model
        # A body may no longer need what it captured, and a function may have lost its last call.
        if len(model.graphs) == 1 or not any(removed):
            return pruned
        model = pruned


def keep_only(transaction: Transaction, graph: Graph, needed: Reached) -> list[Node | Value]:
    """Remove a graph's other nodes and weights, and return them. Stored types stay only for what is needed."""
    names = {value.name for value in needed.values}
    names.update(value.name for node in needed.nodes for value in node.makes)
    weights = [weight for weight in graph.initializers if weight.name not in names]
    removed: list[Node | Value] = [node for node in graph.nodes if node not in needed.nodes]
    removed += weights
    for part in removed:
        transaction.remove(part)
    if graph.is_main:  # Without its default, an input would have to be fed.
        unused = set(weights)
        transaction.inputs = [end for end in transaction.inputs if end.value not in unused]
    infos = transaction.draft.body(graph).value_info
    keep(infos, (text(info.name) in names for info in infos))
    return removed


def keep_functions_of(transaction: Transaction, nodes: Iterable[Node]) -> None:
    """Remove the functions that these nodes do not run."""
    called = set(graphs_within(nodes))
    for function in transaction.model.functions:
        if function not in called:
            transaction.remove(function)
