"""`Model`: an immutable view of a skeleton and the weights that it refers to."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from onnx import ModelProto

from onnx_explorer.display import Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.index import Index
from onnx_explorer.model.optimizations import RuntimeOptimization, SavedOptimization
from onnx_explorer.model.printing import model_text
from onnx_explorer.model.protos import all_tensors, copy_of, opsets_of
from onnx_explorer.model.weights import Weights
from onnx_explorer.tensors.storage import Store
from onnx_explorer.wording import listing, plural, suggestion, text


@dataclass(frozen=True)
class Source:
    """Where a model came from. `path` is set only while the model equals the file."""

    name: str = ""
    path: Path | None = None
    size: int | None = None
    ort: Store | None = None  # the bytes of an `.ort` file, which only ONNX Runtime can run as they are
    is_edited: bool = False


class Model(Shown):
    """An ONNX model, with its weights left on disk. Get one from `ox.load`."""

    def __init__(
        self,
        skeleton: ModelProto,
        weights: Weights,
        source: Source,
        findings: tuple[Finding, ...] = (),
        optimizations: tuple[SavedOptimization, ...] = (),
    ) -> None:
        self._proto = skeleton
        self._weights = weights
        self._source = source
        self._findings = findings
        self._optimizations = optimizations
        self._census: Any = None  # See census.py.

    @cached_property
    def _index(self) -> Index:
        return Index(self._proto, self._weights)

    @property
    def _title(self) -> str:
        if self._source.name:
            return self._source.name + " (edited)" * self._source.is_edited
        return text(self._proto.graph.name) or "model"

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The top-level nodes, in file order."""
        return self._index.main.nodes

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The inputs that must be fed. One with a stored default is among the initializers."""
        return self._index.main.inputs

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._index.main.outputs

    @property
    def initializers(self) -> tuple[Value, ...]:
        return self._index.main.initializers

    @property
    def functions(self) -> tuple[Function, ...]:
        return self._index.functions

    @property
    def opsets(self) -> Mapping[str, int]:
        """Domain to version, with "" for the default domain."""
        return opsets_of(self._proto.opset_import)

    @property
    def ir_version(self) -> int:
        return self._proto.ir_version

    @property
    def metadata(self) -> Mapping[str, str]:
        return {text(entry.key): text(entry.value) for entry in self._proto.metadata_props}

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What loading and inference noticed."""
        return self._findings

    @property
    def runtime_optimizations(self) -> tuple[RuntimeOptimization, ...]:
        """The rewrites that an `.ort` file saves for ONNX Runtime to apply when it loads the model."""

        def named(saved: SavedOptimization) -> RuntimeOptimization:
            nodes, at = self._index.graphs[saved.graph].nodes, saved.input_count
            ids = tuple(None if position is None else nodes[position].id for position in saved.positions)
            return replace(saved.record, inputs=ids[:at], target=ids[at], outputs=ids[at + 1 :])

        return tuple(map(named, self._optimizations))

    def walk(self) -> Iterator[Node]:
        """Every node: a body follows the node that owns it, and functions come last."""
        pending = [node for graph in (self._index.main, *self.functions) for node in graph.nodes][::-1]
        while pending:
            node = pending.pop()
            yield node
            pending += [inner for body in node._bodies for inner in body.nodes][::-1]

    def node(self, id: str) -> Node:  # noqa: A002
        """The node with this id."""
        if node := self._index.nodes.get(id):
            return node
        raise _not_found("node", id, self._index.nodes, self._index.values)

    def value(self, id: str) -> Value:  # noqa: A002
        """The value with this id."""
        if value := self._index.values.get(id):
            return value
        raise _not_found("value", id, self._index.values, self._index.nodes)

    def find(self, op_type: str | None = None, name: str | re.Pattern[str] | None = None) -> list[Node]:
        """Nodes anywhere in the model, by operator and by a part of the name or a compiled pattern."""
        if not (isinstance(op_type, str | None) and isinstance(name, str | re.Pattern | None)):
            raise Error("op_type is one operator's name, and name is text or a compiled pattern.")
        pattern = re.compile(re.escape(name)) if isinstance(name, str) else name
        return [
            node
            for node in self.walk()
            if op_type in (None, node.op_type) and (pattern is None or pattern.search(node.name))
        ]

    def to_proto(self) -> ModelProto:
        """A new `ModelProto` with every weight read into it."""
        proto = copy_of(self._proto)
        if self._weights.lifted or self._weights.files:
            for tensor in all_tensors(proto):
                self._weights.embed(tensor)
        return proto

    def to_text(self, weights: bool | None = None) -> str:
        """ONNX's text syntax. By default, the values of weights are left out past 200,000 elements in all."""
        return model_text(self._proto, self._weights, weights)

    def __repr__(self) -> str:
        inputs, outputs = (
            listing(f"{v.name}: {v.type}" for v in side) for side in (self.inputs, self.outputs)
        )
        return f"<Model {self._title!r}: {plural(len(self._index.nodes), 'node')}, ({inputs}) -> ({outputs})>"


def _not_found(
    kind: str, wanted: str, parts: Mapping[str, Node | Value], others: Mapping[str, object]
) -> Error:
    if namesakes := [repr(part.id) for part in parts.values() if part.name == wanted]:
        return NotFoundError(f"More than one {kind} is named {wanted!r}. Use an id: {listing(namesakes)}.")
    if wanted in others:
        other = "value" if kind == "node" else "node"
        return NotFoundError(f"{wanted!r} is a {other}, not a {kind}. Use model.{other}({wanted!r}).")
    hint = suggestion(str(wanted), parts) or f" Its {kind}s include {listing(map(repr, parts), 4) or 'none'}."
    return NotFoundError(f"The model has no {kind} {wanted!r}.{hint}")
