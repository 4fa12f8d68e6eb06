"""Groups of nodes by the path of their scope, for the calls that take or report one."""

from onnx_explorer.errors import NotFoundError
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import running_order
from onnx_explorer.patterns.scopes import scopes
from onnx_explorer.wording import listing, suggestion


def groups_of(model: Model) -> dict[str, list[Node]]:
    """The top-level nodes under each scope, by its path, such as `encoder/layer.0`."""
    groups: dict[str, list[Node]] = {}
    for node, scope in scopes(running_order(model.graph)).items():
        for depth in range(1, len(scope) + 1):
            groups.setdefault("/".join(scope[:depth]), []).append(node)
    return groups


def find_group(groups: dict[str, list[Node]], name: str) -> list[Node]:
    """By its path, or by the end of its path if only one group ends so."""
    wanted = name.strip("/")
    if wanted in groups:
        return groups[wanted]
    matches = [path for path in groups if path.endswith(f"/{wanted}")]
    if len(matches) == 1:
        return groups[matches[0]]
    if matches:
        paths = listing(map(repr, matches), 4)
        raise NotFoundError(f"More than one group is called {name!r}. Use a path: {paths}.")
    if groups:
        hint = suggestion(wanted, groups) or f" Its groups include {listing(map(repr, groups), 4)}."
    else:
        hint = " Its node names hold no scopes."
    raise NotFoundError(f"The model has no group {name!r}.{hint}")
