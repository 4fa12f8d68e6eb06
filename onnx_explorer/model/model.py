"""`Model`: an immutable view of a skeleton and the weights that it refers to."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from onnx import ModelProto

from onnx_explorer.display import Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.findings import Finding
from onnx_explorer.model import traversal
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.index import Index
from onnx_explorer.model.optimizations import RuntimeOptimization, SavedOptimization
from onnx_explorer.model.printing import model_text
from onnx_explorer.model.protos import all_tensors, copy_of, opsets_of
from onnx_explorer.model.weights import Weights
from onnx_explorer.tensors.storage import Store
from onnx_explorer.wording import listing, plural, suggestion, text

T = TypeVar("T")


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

    INTERFACE = (
        *("nodes", "inputs", "outputs", "initializers", "functions", "opsets", "ir_version", "metadata"),
        *("findings", "runtime_optimizations", "walk", "node", "value", "find", "to_proto", "to_text"),
    )

    # From a group's id to its nodes. A higher layer knows the groups, so the package sets this.
    group_finder: ClassVar[Callable[["Model", object], list[Node]]]

    def __init__(
        self,
        skeleton: ModelProto,
        weights: Weights,
        source: Source,
        findings: tuple[Finding, ...] = (),
        optimizations: tuple[SavedOptimization, ...] = (),
    ) -> None:
        self.skeleton = skeleton  # It is shared, so a change goes through a `Draft`.
        self.weights = weights
        self.source = source
        self._findings = findings
        self._optimizations = optimizations
        self._remembered: dict[object, Any] = {}

    @classmethod
    def of_bytes(cls, skeleton: bytes) -> "Model":
        """A serialised skeleton with no weights behind it, as the worker gets one."""
        return cls(ModelProto.FromString(skeleton), Weights(), Source())

    def twin(self, source: Source | None = None) -> "Model":
        """The same model, with nodes and values of its own."""
        return Model(self.skeleton, self.weights, source or self.source, self._findings, self._optimizations)

    def with_findings(self, findings: Sequence[Finding]) -> "Model":
        """The same model, with these findings after its own."""
        if not findings:
            return self
        together = (*self._findings, *findings)
        return Model(self.skeleton, self.weights, self.source, together, self._optimizations)

    def __getstate__(self) -> dict[str, object]:
        """A pickle or a copy refers to the same files. What was worked out for this process stays behind."""
        return vars(self) | {"_remembered": {}}

    @functools.cached_property
    def _index(self) -> Index:
        return Index(self.skeleton, self.weights)

    @property
    def title(self) -> str:
        if not self.source.name:
            return text(self.skeleton.graph.name) or "model"
        return f"{self.source.name} (edited)" if self.source.is_edited else self.source.name

    @property
    def graph(self) -> Graph:
        """The main graph."""
        return self._index.main

    @property
    def graphs(self) -> list[Graph]:
        """The main graph and the functions, each followed by the bodies in it."""
        return self._index.graphs

    @property
    def nodes_by_id(self) -> Mapping[str, Node]:
        """Of every graph."""
        return self._index.nodes

    @property
    def values_by_id(self) -> Mapping[str, Value]:
        """Of every graph."""
        return self._index.values

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The top-level nodes, in file order."""
        return self.graph.nodes

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The inputs that must be fed. One with a stored default is among the initializers."""
        return self.graph.inputs

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self.graph.outputs

    @property
    def initializers(self) -> tuple[Value, ...]:
        return self.graph.initializers

    @property
    def functions(self) -> tuple[Function, ...]:
        return self._index.functions

    @property
    def opsets(self) -> Mapping[str, int]:
        """Domain to version, with "" for the default domain."""
        return opsets_of(self.skeleton.opset_import)

    @property
    def ir_version(self) -> int:
        return self.skeleton.ir_version

    @property
    def metadata(self) -> Mapping[str, str]:
        return {text(entry.key): text(entry.value) for entry in self.skeleton.metadata_props}

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What loading and inference noticed."""
        return self._findings

    @property
    def runtime_optimizations(self) -> tuple[RuntimeOptimization, ...]:
        """The rewrites that an `.ort` file saves for ONNX Runtime to apply when it loads the model."""

        def with_ids(saved: SavedOptimization) -> RuntimeOptimization:
            nodes, target = self.graphs[saved.graph].nodes, saved.input_count
            ids = tuple(None if position is None else nodes[position].id for position in saved.positions)
            return replace(saved.record, inputs=ids[:target], target=ids[target], outputs=ids[target + 1 :])

        return tuple(map(with_ids, self._optimizations))

    def walk(self) -> Iterator[Node]:
        """Every node: a body follows the node that owns it, and functions come last."""
        return traversal.walk((self.graph, *self.functions))

    def node(self, id: str | Node) -> Node:  # noqa: A002
        """The node with this id. A `Node`, even of another model, stands for its id."""
        wanted = id_of(id)
        if wanted not in self.nodes_by_id:
            raise _not_found("node", wanted, self.nodes_by_id, self.values_by_id)
        return self.nodes_by_id[wanted]

    def value(self, id: str | Value) -> Value:  # noqa: A002
        """The value with this id. A `Value`, even of another model, stands for its id."""
        wanted = id_of(id)
        if wanted not in self.values_by_id:
            raise _not_found("value", wanted, self.values_by_id, self.nodes_by_id)
        return self.values_by_id[wanted]

    def part(self, given: str | Node | Value) -> Node | Value:
        """A node or a value. An id that both have means the node."""
        if isinstance(given, Node):
            return self.node(given)
        if isinstance(given, Value):
            return self.value(given)
        part = self.nodes_by_id.get(id_of(given)) or self.values_by_id.get(given)
        if part is None:
            hint = (
                suggestion(given, [*self.nodes_by_id, *self.values_by_id]) or " Find ids with model.find()."
            )
            raise NotFoundError(f"The model has no node or value with the id {given!r}.{hint}")
        return part

    def find(
        self, op_type: str | None = None, name: str | re.Pattern[str] | None = None, *, group: object = None
    ) -> list[Node]:
        """Nodes anywhere in the model: by operator, by a part of the name or a compiled pattern, and by group."""
        if not (isinstance(op_type, str | None) and isinstance(name, str | re.Pattern | None)):
            raise Error("op_type is one operator's name, and name is text or a compiled pattern.")
        pattern = re.compile(re.escape(name)) if isinstance(name, str) else name
        nodes: Iterable[Node] = self.walk()
        if group is not None:
            own = Model.group_finder(self, group)
            nodes = filter({*own, *traversal.nodes_within(own)}.__contains__, nodes)
        return [
            node
            for node in nodes
            if op_type in (None, node.op_type) and (pattern is None or pattern.search(node.name))
        ]

    def to_proto(self) -> ModelProto:
        """A new `ModelProto` with every weight read into it."""
        proto = copy_of(self.skeleton)
        if self.weights.are_outside:
            for tensor in all_tensors(proto):
                self.weights.embed(tensor)
        return proto

    def to_text(self, weights: bool | None = None) -> str:
        """ONNX's text syntax. By default, the values of weights are left out past 200,000 elements in all."""
        return model_text(self.skeleton, self.weights, weights)

    def __repr__(self) -> str:
        inputs = listing(f"{value.name}: {value.type}" for value in self.inputs)
        outputs = listing(f"{value.name}: {value.type}" for value in self.outputs)
        return f"<Model {self.title!r}: {plural(len(self.nodes_by_id), 'node')}, ({inputs}) -> ({outputs})>"


def distinct_titles(a: Model, b: Model) -> tuple[str, str]:
    """Their titles. Two files of one name are led by as many of their folders as tell them apart."""
    if a.title != b.title or a.source.path is None or b.source.path is None:
        return a.title, b.title
    ours, theirs = a.source.path.parts, b.source.path.parts
    for count in range(2, max(len(ours), len(theirs)) + 1):
        if ours[-count:] != theirs[-count:]:
            return Path(*ours[-count:]).as_posix(), Path(*theirs[-count:]).as_posix()
    return a.title, b.title


def once_per_model(compute: Callable[[Model], T]) -> Callable[[Model], T]:
    """Keep a function's result for as long as its model lives. A model never changes, so it stays true."""

    @functools.wraps(compute)
    def remembered(model: Model) -> T:
        if compute not in model._remembered:
            model._remembered[compute] = compute(model)
        result: T = model._remembered[compute]
        return result

    return remembered


def id_of(given: object) -> str:
    """Wherever an id is taken, a `Node` or `Value` stands for its own."""
    if isinstance(given, Node | Value):
        return given.id
    if not isinstance(given, str):
        raise NotFoundError(f"{given!r} is not an id. Give an id as text, or a Node or Value.")
    return given


def _not_found(
    kind: str, wanted: str, parts: Mapping[str, Node | Value], others: Mapping[str, object]
) -> Error:
    namesakes = [repr(part.id) for part in parts.values() if part.name == wanted]
    if namesakes:
        return NotFoundError(f"More than one {kind} is named {wanted!r}. Use an id: {listing(namesakes)}.")
    if wanted in others:
        other = "value" if kind == "node" else "node"
        return NotFoundError(f"{wanted!r} is a {other}, not a {kind}. Use model.{other}({wanted!r}).")
    hint = suggestion(wanted, parts) or f" Its {kind}s include {listing(map(repr, parts), 4) or 'none'}."
    return NotFoundError(f"The model has no {kind} {wanted!r}.{hint}")
