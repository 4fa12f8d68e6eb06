"""How the error of a comparison is spread over its samples."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from onnx_explorer.debug.data_sets import sample_name


class Agreement(NamedTuple):
    """How often the two models choose the same class in one output. A sample may hold many choices."""

    output: str
    same: int
    total: int

    def __str__(self) -> str:
        share = math.floor(self.same / self.total * 1000) / 10  # Never rounded up to 100%.
        return f"{self.same:,} of {self.total:,} ({share:g}%)"


@dataclass(frozen=True)
class Spread:
    """Each tuple has an item for each sample that ran. `worst` is the one that was compared node by node."""

    errors: tuple[float, ...]
    is_close: tuple[bool, ...]
    is_same_class: tuple[bool, ...]  # empty where no output is a choice of class
    files: tuple[str, ...]
    agreement: Agreement | None
    worst: int

    def name(self, position: int) -> str:
        return sample_name(position, self.files[position] if self.files else "")

    @property
    def worst_first(self) -> list[int]:
        """A label can change while the floats hardly do, so being outside the tolerance counts first."""
        return sorted(range(len(self.errors)), key=lambda at: (self.is_close[at], -self.errors[at]))

    @property
    def figures(self) -> dict[str, float]:
        """Each but the mean is some sample's own error."""
        ordered = sorted(self.errors)

        def reached_by(share: float) -> float:
            return ordered[math.ceil(share * len(ordered)) - 1]

        return {
            "least": ordered[0],
            "median": reached_by(0.5),
            "mean": sum(ordered) / len(ordered),
            "95th percentile": reached_by(0.95),
            "most": ordered[-1],
        }
