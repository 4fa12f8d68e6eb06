"""The module that each node came from, as far as its name or its exporter's metadata tell."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from onnx_explorer.model.graph import Node
from onnx_explorer.wording import text

Scope: TypeAlias = tuple[str, ...]

MOST_SCOPE_DEPTH = 32
_NUMBERED_MODULE = re.compile(r"\.\d+\.[A-Za-z]")
_DOTTED_PART = re.compile(r"[^.]+(?:\.\d+(?=\.|$))*")
_LATER_CALL = re.compile(r"(.+)_(\d{1,6})")


def scopes(nodes: Sequence[Node]) -> dict[Node, Scope]:
    """`nodes` are of one graph, in an order in which they can run."""
    dotted = not any("/" in node.name for node in nodes) and any(
        _NUMBERED_MODULE.search(n.name) for n in nodes
    )
    stated = {node: _stated_scope(node, dotted) for node in nodes}
    known = {node: scope[:MOST_SCOPE_DEPTH] for node, scope in stated.items() if scope is not None}
    if not known:
        return dict.fromkeys(nodes, ())
    if any(node.name.startswith("/") for node in known):
        renamed = _separate_calls(set(known.values()))
        known = {node: renamed.get(scope, scope) for node, scope in known.items()}
    if len(known) < len(nodes):
        _adopt(nodes, known)
    return known


def _stated_scope(node: Node, dotted: bool) -> Scope | None:
    if (
        node.op_type == "DynamicQuantizeLinear"
    ):  # It is named after what it takes, and belongs with its users.
        return None
    for entry in node.proto.metadata_props:
        if entry.key == "namespace":
            return _from_namespace(text(entry.value))
    # An optimiser that replaces nodes names the new one anyhow, but keeps the name of the output.
    for name in (node.name, *(value.name for value in node.outputs[:1] if value)):
        if "/" in name:
            # tf2onnx joins the names of fused nodes with semicolons.
            return tuple(filter(None, name.partition(";")[0].split("/")[:-1]))
    return tuple(_DOTTED_PART.findall(node.name)[:-1]) if dotted and "." in node.name else None


def _from_namespace(namespace: str) -> Scope | None:
    """PyTorch's dynamo exporter writes ": Net/blocks.0: Block/blocks.0.attn: Attention/view: aten.view"."""
    if namespace.startswith("_empty_nn_module_stack"):
        return None
    modules = [step.partition(": ")[0] for step in namespace.split("/")[:-1]]
    steps = zip(["", *modules], modules, strict=False)
    return tuple(module.removeprefix(f"{outer}.") for outer, module in steps if module)


def _separate_calls(found: set[Scope]) -> dict[Scope, Scope]:
    """Give each call of a shared module its own scope.

    PyTorch's older exporter numbers only the last part: the second pass through `layer` holds
    `layer_1`, `layer/attention_1` and `layer/attention/query_1`.
    """
    calls: dict[Scope, dict[Scope, str]] = {}
    parents = {scope[:depth] for scope in found for depth in range(len(scope))}
    for scope in found - parents:
        if scope and (match := _LATER_CALL.fullmatch(scope[-1])) and (*scope[:-1], match[1]) in found:
            calls.setdefault((*scope[:-1], match[1]), {})[scope] = match[2]
    renamed = {}
    for first, later in calls.items():
        depth = next(d for d in range(1, len(first) + 1) if len(calls.get(first[:d], ())) == len(later))
        for scope, number in later.items():
            renamed[scope] = (*first[: depth - 1], f"{first[depth - 1]}_{number}", *first[depth:])
    return renamed


def common_scope(found: Iterable[Scope]) -> Scope:
    found = list(found)
    if not found:
        return ()
    first, last = min(found), max(found)
    return first[: next((i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))]


def _adopt(nodes: Sequence[Node], known: dict[Node, Scope]) -> None:
    """Put each node without a scope in the one that its nearest scoped neighbours share."""
    above: dict[Node, Scope] = {}
    below: dict[Node, Scope] = {}
    strays = [node for node in nodes if node not in known]
    for node in strays:
        producers = [value.producer for value in node.inputs if value and value.producer]
        if found := [known.get(n, above.get(n, ())) for n in producers if n in known or n in above]:
            above[node] = common_scope(found)
    for node in reversed(strays):
        users = [user for value in node.outputs if value for user in value.consumers]
        if found := [known.get(n, below.get(n, ())) for n in users if n in known or n in below]:
            below[node] = common_scope(found)
    for node in strays:
        sides = (below,) if node.op_type == "DynamicQuantizeLinear" else (above, below)
        known[node] = common_scope(side[node] for side in sides if node in side)
