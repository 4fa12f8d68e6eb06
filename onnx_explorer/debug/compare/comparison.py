"""The result of `ox.compare`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from onnx_explorer.display import Shown
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import listing, plural, text_table

MASKED = -9000  # The mildest attention mask in use adds -10,000 to a score.
_NOISE = 1e-6  # Float32 arithmetic in another order adds about this much.
_MOST_LISTED = 12


@dataclass(frozen=True)
class Row:
    """One pair of values. `node` and `value` are ids in the comparison's `model`, and `reference` on the other side.

    `absolute` is the largest difference, `relative` is ‖b − a‖ / ‖a‖, and `sqnr` is that in dB. `added` is the
    relative error when the nodes of its `region` get the reference's inputs; None if that was not measured.
    """

    node: str | None
    value: str
    reference: str
    close: bool
    absolute: float
    relative: float
    cosine: float
    sqnr: float
    added: float | None = None
    region: tuple[str, ...] = ()
    note: str = ""
    is_masked: bool = field(default=False, repr=False, compare=False)
    sides: Callable[[], tuple[Tensor, Tensor] | None] = field(default=lambda: None, repr=False, compare=False)


def percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return ""
    if math.isinf(share):
        return "inf"
    if 0 < share < 1e-5:
        return f"{share:.0e}"
    return f"{share:.0%}" if share >= 0.1 else f"{share * 100:.2g}%"


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """`close` is True only if something was compared and every output is within the tolerance."""

    model: Model
    close: bool
    rows: tuple[Row, ...]
    findings: tuple[Finding, ...]
    title: str

    def __bool__(self) -> bool:
        raise Error("A comparison is neither true nor false. Test its .close.")

    @property
    def culprits(self) -> list[Row]:
        """The rows whose nodes add error of their own, the worst first."""
        adding = (row for row in self.rows if row.added and (row.added > _NOISE or row.note))
        return sorted(adding, key=lambda row: -(row.added or 0))

    @property
    def verdict(self) -> str:
        if not self.rows:
            return "Nothing was compared."
        apart = sum(not row.close for row in self.rows)
        verb = "is" if apart == 1 else "are"
        counts = f"{apart:,} of {plural(len(self.rows), 'value')} compared {verb} outside the tolerance"
        return f"{'Close' if self.close else 'Not close'}: {counts}."

    def __repr__(self) -> str:
        culprits = self.culprits
        rows = [
            (
                str(row.node),
                percent(row.added),
                percent(row.relative),
                f"{row.absolute:.3g}",
                f"{row.cosine:.5f}",
                f"{row.sqnr:z.1f}",
            )
            for row in culprits[:_MOST_LISTED]
        ]
        table = [text_table(("node", "adds", "relative", "absolute", "cosine", "SQNR dB"), rows)] * bool(rows)
        rest = [f"and {len(culprits) - _MOST_LISTED:,} more in .culprits"] * (len(culprits) > _MOST_LISTED)
        notes = [f"{row.value}: {row.note}" for row in self.rows if row.note][:3]
        return "\n".join([f"{self.title}. {self.verdict}", *map(str, self.findings), *table, *rest, *notes])


def comparison_of(
    model: Model, close: bool, rows: Mapping[Value, Row], findings: list[Finding], title: str
) -> Comparison:
    if not rows:
        findings.insert(
            0,
            Finding(
                "error",
                "nothing-matched",
                "No value of one side could be matched with one of the other.",
                "Give matching values the same names.",
            ),
        )
    if masked := [repr(row.value) for row in rows.values() if row.is_masked]:
        message = (
            f"Masks differ in {listing(masked, 3)}. "
            f"Where both sides are below {MASKED:,}, a Softmax gives 0 for either, so they count as equal."
        )
        findings.append(Finding("info", "masks-differ", message, ""))
    return Comparison(model, close and bool(rows), tuple(rows.values()), tuple(findings), title)
