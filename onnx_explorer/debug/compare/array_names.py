"""Which of a model's values the name of a recorded array may mean."""

import functools
import itertools
import re
from collections.abc import Collection, Mapping

from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import border
from onnx_explorer.patterns.module_paths import nodes_by_module
from onnx_explorer.wording import suggestion


def meanings_of(model: Model, keys: Collection[str], names: Mapping[str, str]) -> dict[str, list[Value]]:
    """By `names`, as an id, or as a module's path, which has a value for each call. A key with none is left out."""
    for key in names:
        if key not in keys:
            raise Error(
                f"names= has {key!r}, which is no recorded array.{suggestion(str(key), keys)} Map keys to ids."
            )
    calls = functools.cache(lambda: _calls_of_modules(model, keys))
    meanings = {}
    for key in keys:
        name = names.get(key, key)
        value = _value_called(model, name)
        values = [value] if value else _results(model, calls().get(_dotted(name), []))
        if values:
            meanings[key] = values
    return meanings


def _value_called(model: Model, name: str) -> Value | None:
    if name in model.values_by_id:
        return model.values_by_id[name]
    node = model.nodes_by_id.get(name)
    return node.first_output if node else None


def _results(model: Model, calls: list[list[Node]]) -> list[Value]:
    """The last value that leaves each call."""
    return [value for nodes in calls for value in border(nodes, model.graph)[1][-1:]]


def _calls_of_modules(model: Model, keys: Collection[str]) -> dict[str, list[list[Node]]]:
    """The nodes of each call of each module. PyTorch's exporter writes the second call of `relu` as `relu_1`."""
    groups = {_dotted(path): nodes for path, nodes in nodes_by_module(model).items()}
    calls = {path: [nodes] for path, nodes in groups.items()}
    for path, nodes in groups.items():
        first = re.sub(r"_\d+$", "", path)
        if first != path and first in calls and path not in keys:
            calls[first].append(nodes)
    return calls


def _dotted(path: str) -> str:
    """PyTorch's exporter writes the module `layer1.0` as `layer1/layer1.0`."""
    steps = itertools.pairwise([*path.strip("/").split("/"), ""])
    return ".".join(step for step, following in steps if not following.startswith(f"{step}."))
