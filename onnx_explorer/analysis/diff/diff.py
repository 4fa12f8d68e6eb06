"""`ox.diff`: what differs between two models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from onnx_explorer.analysis.diff.change import Change
from onnx_explorer.analysis.diff.graph_changes import graph_changes
from onnx_explorer.analysis.diff.header_facts import header_changes, signature_changes
from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.analysis.diff.weight_changes import weight_change
from onnx_explorer.display import Shown
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.index import collector_paused
from onnx_explorer.model.model import Model, distinct_titles
from onnx_explorer.progress import with_progress
from onnx_explorer.steps import Steps
from onnx_explorer.wording import first_lines, plural


@dataclass(frozen=True, repr=False)
class Diff(Shown):
    """What model `b` adds to, removes from and changes in model `a`.

    `renamed` maps the ids of matched nodes and weights whose names differ. A new name alone is no change.
    """

    INTERFACE = ("same", "changes", "added", "removed", "changed", "renamed", "a", "b")

    a: Model
    b: Model
    changes: tuple[Change, ...]
    renamed: Mapping[str, str]
    matching: Matching
    """Which graph, node and value of `b` stands for each of `a`."""

    def __bool__(self) -> bool:
        raise Error("A diff is neither true nor false. Test its .same or .changes.")

    def __reduce__(self) -> tuple[Callable[..., "Diff"], tuple[object, ...]]:
        return _restored, (self.a, self.b, self.changes)

    @property
    def same(self) -> bool:
        """Whether nothing differs that can change a result."""
        return not self.changes

    @property
    def added(self) -> tuple[Change, ...]:
        return tuple(each for each in self.changes if each.kind == "added")

    @property
    def removed(self) -> tuple[Change, ...]:
        return tuple(each for each in self.changes if each.kind == "removed")

    @property
    def changed(self) -> tuple[Change, ...]:
        return tuple(each for each in self.changes if each.kind == "changed")

    @property
    def title(self) -> str:
        return " → ".join(distinct_titles(self.a, self.b))

    @property
    def tally(self) -> str:
        """How many changes it has of each kind, and how many parts are renamed, in a sentence or two."""
        by_kind = {"added": self.added, "removed": self.removed, "changed": self.changed}
        counts = [f"{len(changes):,} {kind}" for kind, changes in by_kind.items() if changes]
        words = f"{', '.join(counts) or 'The models are the same'}."
        if self.renamed:
            words += f" {plural(len(self.renamed), 'part')} with another name matched by structure."
        return words

    def __repr__(self) -> str:
        return "\n".join([f"{self.title}: {self.tally}", *first_lines(self.changes)])


def diff(a: ModelSource, b: ModelSource) -> Diff:
    """The nodes, attributes, stored shapes and weights that `b` adds, removes or changes."""
    a, b = load(a), load(b)
    if a is b:
        b = b.twin()
    with collector_paused():
        matching = Matching(a, b)
        messages = list(header_changes(a, b))
        for before, after in matching.graphs.items():
            if isinstance(before, Function) and isinstance(after, Function):
                messages += signature_changes(before, after)
        changes = [Change("changed", "model", None, None, message) for message in messages]
        for before, after in matching.graphs.items():
            changes += graph_changes(before, after, matching)
    changes += with_progress(_weight_changes(matching), "Comparing weights")
    return Diff(a, b, tuple(changes), _renamed(matching), matching)


def _restored(a: Model, b: Model, changes: tuple[Change, ...]) -> Diff:
    """A diff from its pickle. The matching links the parts of both models, so it is made again."""
    with collector_paused():
        matching = Matching(a, b)
    return Diff(a, b, changes, _renamed(matching), matching)


def _renamed(matching: Matching) -> dict[str, str]:
    pairs: list[tuple[Node | Value, Node | Value]] = list(matching.nodes.items())
    pairs += [(a, b) for a, b in matching.values.items() if a.origin == "initializer"]
    return {a.id: b.id for a, b in pairs if a.name != b.name}


def _weight_changes(matching: Matching) -> Steps[list[Change]]:
    pairs = [(a, b) for a, b in matching.values.items() if a.is_constant and b.is_constant]
    changes = []
    for done, (a, b) in enumerate(pairs):
        found = weight_change(a, b)
        if found:
            changes.append(Change("changed", "weight", a.id, b.id, found.message, found.amount))
        yield done / len(pairs)
    return changes
