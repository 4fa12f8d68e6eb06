"""The result of `Comparison.harm`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import overload

from onnx_explorer.debug.harm.parts import Kind
from onnx_explorer.debug.run_types import RunTypes
from onnx_explorer.display import Public, Shown
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model
from onnx_explorer.wording import byte_size, percent, plural, text_table

_MOST_LISTED = 12
_NOUNS: dict[Kind, str] = {"weight": "weight", "activation": "activation", "float16": "float16 block"}


@dataclass(frozen=True)
class HarmRow(Public):
    """A weight or activation, by its `name` in the reference. `node` and `nodes` are ids in the compared model.

    `harm` is the mean error of the outputs when this part alone has less precision. `bytes` is what it saves.
    """

    INTERFACE = ("name", "kind", "harm", "bytes", "node", "nodes")

    name: str
    kind: Kind
    harm: float
    bytes: int
    node: str
    nodes: tuple[str, ...] = field(repr=False)
    module: str = field(default="", repr=False)  # where it is, if its name does not say

    @property
    def label(self) -> str:
        return f"{self.name} in {self.module}" if self.module else self.name


@dataclass(frozen=True, repr=False)
class Harm(Shown, Sequence[HarmRow]):
    """The rows, the most harmful first. `total` is the error of the whole model, on the same samples."""

    INTERFACE = ("model", "rows", "total", "findings")

    model: Model
    rows: tuple[HarmRow, ...]
    total: float
    findings: tuple[Finding, ...]
    title: str
    sample_count: int
    is_relative: bool  # measured by the default metric
    run_types: RunTypes = field(compare=False)

    @overload
    def __getitem__(self, index: int) -> HarmRow: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[HarmRow, ...]: ...

    def __getitem__(self, index: int | slice) -> HarmRow | tuple[HarmRow, ...]:
        return self.rows[index]

    def __iter__(self) -> Iterator[HarmRow]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def figure(self, harm: float) -> str:
        return percent(harm) if self.is_relative else f"{harm:z.3g}"

    @property
    def headline(self) -> str:
        samples = plural(self.sample_count, "sample")
        if self.is_relative:
            whole = f"The outputs are {self.figure(self.total)} off, over {samples}."
        else:
            whole = f"The model adds {self.figure(self.total)} to your metric, over {samples}."
        if not self.rows:
            return whole
        kinds = [row.kind for row in self.rows]
        counts = [plural(kinds.count(kind), noun) for kind, noun in _NOUNS.items() if kind in kinds]
        return f"{whole} Tried one at a time: {' and '.join(counts)}."

    def __repr__(self) -> str:
        lines = [f"Harm in {self.title}. {self.headline}", *map(str, self.findings)]
        cells = [
            (row.label, row.kind, self.figure(row.harm), byte_size(row.bytes) if row.bytes else "")
            for row in self.rows[:_MOST_LISTED]
        ]
        if cells:
            lines.append(text_table(("part", "kind", "harm", "saves"), cells))
        if len(self.rows) > _MOST_LISTED:
            lines.append(f"and {len(self.rows) - _MOST_LISTED:,} more in .rows")
        return "\n".join(lines)
