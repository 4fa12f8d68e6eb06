"""The nodes, weights and inputs that a model never uses."""

from collections.abc import Iterator

from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import upstream

_PRUNE = "ox.edit.prune(model) removes it."


def unused_parts(model: Model) -> Iterator[Finding]:
    for graph in model.graphs:
        needed = upstream(graph.outputs, within=graph)
        for node in graph.nodes:
            if node not in needed.nodes:
                message = f"No output depends on this {node.op_type}."
                yield Finding("warning", "dead-node", message, _PRUNE, node.id)
        for value in graph.initializers:
            if value not in needed.values and _has_no_user(value):
                message = f"No node uses {value.name!r}."
                yield Finding("warning", "unused-weight", message, _PRUNE, value=value.id)
        if graph.is_main:
            for value in graph.inputs:
                if value not in needed.values and _has_no_user(value):
                    yield _unused_input(value)


def _unused_input(value: Value) -> Finding:
    message = f"No node uses the input {value.name!r}"
    if not value.declared_type.HasField("optional_type"):
        message += ", but it must still be fed"
    return Finding("info", "unused-input", f"{message}.", value=value.id)


def _has_no_user(value: Value) -> bool:
    """A second definition of a name does not count: that is a fault of its own."""
    return not value.consumers and value.graph.values_by_name[value.name] is value
