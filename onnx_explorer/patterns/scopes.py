"""The module that each node came from, as far as its name or its exporter's metadata tell."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from onnx_explorer.model.graph import Node
from onnx_explorer.wording import text

Scope: TypeAlias = tuple[str, ...]

MOST_SCOPE_DEPTH = 32
# A key in the metadata of a merged graph and of its nodes. A node's says which model it came from, as a path.
MERGED_FROM = "onnx_explorer.merged_from"
_NUMBERED_MODULE = re.compile(r"\.\d+\.[A-Za-z]")
_DOTTED_PART = re.compile(r"[^.]+(?:\.\d+(?=\.|$))*")
_LATER_CALL = re.compile(r"(.+)_(\d{1,6})")


def scopes(nodes: Sequence[Node]) -> dict[Node, Scope]:
    """The scope of each of one graph's nodes, which are given in an order in which they can run."""
    if nodes and any(entry.key == MERGED_FROM for entry in nodes[0].graph.proto.metadata_props):
        return _scopes_by_model(nodes)
    return _scopes_in_one_model(nodes)


def _scopes_by_model(nodes: Sequence[Node]) -> dict[Node, Scope]:
    """Each model of a merge is a scope around its own. A node that was added since goes with its neighbours."""
    by_model: dict[str, list[Node]] = {}
    for node in nodes:
        for entry in node.proto.metadata_props:
            if entry.key == MERGED_FROM:
                by_model.setdefault(text(entry.value), []).append(node)
    known: dict[Node, Scope] = {}
    for path, own in by_model.items():
        for node, scope in _scopes_in_one_model(own).items():
            known[node] = (*path.split("/"), *scope)[:MOST_SCOPE_DEPTH]
    return known | _adopted([node for node in nodes if node not in known], known)


def _scopes_in_one_model(nodes: Sequence[Node]) -> dict[Node, Scope]:
    are_dotted = _have_dotted_names(nodes)
    known: dict[Node, Scope] = {}
    for node in nodes:
        scope = _stated_scope(node, are_dotted)
        if scope is not None:
            known[node] = scope[:MOST_SCOPE_DEPTH]
    if not known:
        return dict.fromkeys(nodes, ())
    if any(node.name.startswith("/") for node in known):
        renamed = _separate_calls(set(known.values()))
        known = {node: renamed.get(scope, scope) for node, scope in known.items()}
    return known | _adopted([node for node in nodes if node not in known], known)


def common_scope(found: Iterable[Scope]) -> Scope:
    """The innermost scope that holds them all."""
    found = list(found)
    if not found:
        return ()
    first, last = min(found), max(found)  # What these two share, all between them do.
    for depth, (one, other) in enumerate(zip(first, last, strict=False)):
        if one != other:
            return first[:depth]
    return first


def _have_dotted_names(nodes: Sequence[Node]) -> bool:
    """Whether modules are spelt as in `layers.0.attention`, with no slashes."""
    if any("/" in node.name for node in nodes):
        return False
    return any(_NUMBERED_MODULE.search(node.name) for node in nodes)


def _belongs_with_its_users(node: Node) -> bool:
    """Such a node is named after what it takes."""
    return node.op_type == "DynamicQuantizeLinear"


def _stated_scope(node: Node, is_dotted: bool) -> Scope | None:
    if _belongs_with_its_users(node):
        return None
    for entry in node.proto.metadata_props:
        if entry.key == "namespace":
            return _from_namespace(text(entry.value))
    if "/" in node.name and not node.name.endswith("/"):
        return _from_path(node.name)
    # An optimiser that replaces nodes names the new one anyhow, but keeps the names of the outputs.
    paths = [value.name for value in node.makes if "/" in value.name]
    if paths:
        return common_scope(map(_from_path, paths))
    if "/" in node.name:
        return _from_path(node.name)
    if is_dotted and "." in node.name:
        return tuple(_DOTTED_PART.findall(node.name)[:-1])
    return None


def _from_path(name: str) -> Scope:
    path = name.partition(";")[0]  # tf2onnx joins the names of fused nodes with semicolons.
    return tuple(filter(None, path.split("/")[:-1]))


def _from_namespace(namespace: str) -> Scope | None:
    """PyTorch's dynamo exporter writes ": Net/blocks.0: Block/blocks.0.attn: Attention/view: aten.view"."""
    if namespace.startswith("_empty_nn_module_stack"):
        return None
    modules = [step.partition(": ")[0] for step in namespace.split("/")[:-1]]
    steps = itertools.pairwise(["", *modules])
    return tuple(module.removeprefix(f"{outer}.") for outer, module in steps if module)


def _separate_calls(found: set[Scope]) -> dict[Scope, Scope]:
    """New scopes that give each call of a shared module its own.

    PyTorch's older exporter numbers only the last part: the second pass through `layer` holds
    `layer_1`, `layer/attention_1` and `layer/attention/query_1`.
    """
    calls = _later_calls(found)
    renamed = {}
    for first, later in calls.items():
        # The module that is called again is the outermost one with as many calls as this one.
        depth = next(at for at in range(len(first)) if len(calls.get(first[: at + 1], ())) == len(later))
        for scope, number in later.items():
            renamed[scope] = (*first[:depth], f"{first[depth]}_{number}", *first[depth + 1 :])
    return renamed


def _later_calls(found: set[Scope]) -> dict[Scope, dict[Scope, str]]:
    """For the scope of a module's first call, those of its later calls, each with its number."""
    calls: dict[Scope, dict[Scope, str]] = {}
    parents = {scope[:depth] for scope in found for depth in range(len(scope))}
    for scope in found - parents - {()}:
        match = _LATER_CALL.fullmatch(scope[-1])
        if match is None:
            continue
        first = (*scope[:-1], match[1])
        if first in found:
            calls.setdefault(first, {})[scope] = match[2]
    return calls


def _adopted(strays: list[Node], known: dict[Node, Scope]) -> dict[Node, Scope]:
    """For each node without a scope, the one that its nearest scoped neighbours share."""
    above = _spread(strays, known, _producers)
    below = _spread(reversed(strays), known, _users)
    adopted = {}
    for node in strays:
        if _belongs_with_its_users(node):
            sides = [below]
        else:
            sides = [above, below]
        adopted[node] = common_scope(side[node] for side in sides if node in side)
    return adopted


def _spread(
    strays: Iterable[Node], known: dict[Node, Scope], neighbours: Callable[[Node], list[Node]]
) -> dict[Node, Scope]:
    """Each stray in turn gets the scope that its neighbours on one side share, if any of them has one."""
    reached: dict[Node, Scope] = {}
    for node in strays:
        found = [known.get(each, reached.get(each)) for each in neighbours(node)]
        scoped = [scope for scope in found if scope is not None]
        if scoped:
            reached[node] = common_scope(scoped)
    return reached


def _producers(node: Node) -> list[Node]:
    return [value.producer for value in node.inputs if value and value.producer]


def _users(node: Node) -> list[Node]:
    return [user for value in node.makes for user in value.consumers]
