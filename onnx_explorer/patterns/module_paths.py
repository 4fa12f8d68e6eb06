"""The paths of the modules that nodes came from, such as `encoder/layer.0`, whether or not each is a group."""

from collections.abc import Iterable
from dataclasses import replace

from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.traversal import running_order
from onnx_explorer.patterns.scopes import scopes


@once_per_model
def nodes_by_module(model: Model) -> dict[str, list[Node]]:
    """The top-level nodes under each module."""
    modules: dict[str, list[Node]] = {}
    for node, scope in scopes(running_order(model.graph)).items():
        for depth in range(1, len(scope) + 1):
            modules.setdefault("/".join(scope[:depth]), []).append(node)
    return modules


def module_beside(node: Node) -> str:
    """The path to show beside an id such as `node_Conv_318`. Empty if it is unknown, or the id already says it."""
    scope = scopes([node])[node]
    if all(step in node.id for step in scope):
        return ""
    return "/".join(scope)


def with_modules(findings: Iterable[Finding], model: Model) -> tuple[Finding, ...]:
    """The same findings, each knowing the module of its node."""

    def placed(finding: Finding) -> Finding:
        node = model.nodes_by_id.get(finding.node or "")
        return replace(finding, module=module_beside(node)) if node else finding

    return tuple(map(placed, findings))
