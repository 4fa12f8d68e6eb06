"""Which nodes each submodule was exported as.

Both exporters write the chain of calls that led to a node, and spell each step as some end of the module's path.
"""

import functools
import re
from collections.abc import Iterator
from typing import TypeAlias

from onnx_explorer.debug.compare.pytorch.hooks import Submodule
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import running_order
from onnx_explorer.patterns.scopes import Scope, scopes

# For each module, a list of nodes for each of its calls, or one for all where the exporter does not tell them apart.
ModuleNodes: TypeAlias = dict[Submodule, list[list[Node]]]

_MOST_WRAPPERS = 2
_MOST_STARTS = 16
_CALL_NUMBER = re.compile(r"[_@]\d+$")


def nodes_of_modules(model: Model, root: Submodule) -> ModuleNodes:
    scope_of = scopes(running_order(model.graph))
    callees_called = functools.cache(_callees_called)

    def chain(start: Submodule, scope: Scope) -> Iterator[tuple[int, Submodule]]:
        """The modules that a scope leads through, each with its depth. A step that names none is passed over."""
        callers = [start]
        for depth, step in enumerate(scope, 1):
            found = [each for caller in callers for each in callees_called(caller, step)]
            yield from ((depth, each) for each in found)
            callers = list(dict.fromkeys(found)) or callers

    def fit(start: Submodule, skipped: int) -> int:
        """How many scopes lead to a module at every step."""
        rests = [scope[skipped:] for scope in distinct if scope[skipped:]]
        return sum(len(dict(chain(start, rest))) == len(rest) for rest in rests)

    # People export a wrapper of the module that they compare, and the other way round.
    distinct = set(scope_of.values())
    ways = [(start, skipped) for start in _starts(root) for skipped in range(_MOST_WRAPPERS + 1)]
    start, skipped = max(ways, key=lambda way: fit(*way))

    chains = {scope: list(chain(start, scope[skipped:])) for scope in distinct}
    groups: dict[Submodule, dict[Scope, list[Node]]] = {}
    for node, scope in scope_of.items():
        for depth, module in chains[scope]:
            groups.setdefault(module, {}).setdefault(scope[: skipped + depth], []).append(node)
    return {module: list(calls.values()) for module, calls in groups.items()}


def _starts(root: Submodule) -> list[Submodule]:
    """The modules that may be the one that was exported."""
    below = [each for callee in root.callees for each in callee.callees]
    return [root, *(each for each in (*root.callees, *below) if each.callees)][:_MOST_STARTS]


def _callees_called(caller: Submodule, step: str) -> list[Submodule]:
    """The older exporter writes the second call of `relu` as `relu_1`."""
    for name in (step, _CALL_NUMBER.sub("", step)):
        paths = {name, f"{caller.path}.{name}"}
        found = [each for each in caller.callees if paths.intersection(each.paths)]
        found = found or [
            each for each in caller.callees if any(_end_alike(path, name) for path in each.paths)
        ]
        if found:
            return found
    return []


def _end_alike(path: str, name: str) -> bool:
    return path.endswith(f".{name}") or name.endswith(f".{path}")
