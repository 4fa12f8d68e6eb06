"""The result of `ox.compare`."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field

from onnx_explorer.debug.compare.spread import Spread
from onnx_explorer.debug.data_sets import DataSet
from onnx_explorer.debug.harm.harm import Harm
from onnx_explorer.debug.harm.measuring_harm import measuring_harm
from onnx_explorer.debug.output_metrics import Metric, checked_metric
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.run_types import RunTypes
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.display import Public, Shown
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding, has_errors
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.module_paths import module_beside, with_modules
from onnx_explorer.progress import with_progress
from onnx_explorer.tensors.tensor import Tensor
from onnx_explorer.wording import listing, percent, plural, text_table

MASKED = -9000  # The mildest attention mask in use adds -10,000 to a score.
NOISE = 1e-6  # Float32 arithmetic in another order adds about this much.
_MOST_LISTED = 12
_MOST_NOTES = 3
_FIGURES = ("close", "absolute", "relative", "cosine", "sqnr", "note", "is_masked", "is_blank", "sides")


class Sides:
    """The two tensors of a row, for the explorer to show. `owner` keeps the files that they are in."""

    def __init__(self, reference: Tensor, compared: Tensor, owner: object) -> None:
        self.reference = reference
        self.compared = compared
        self._owner = owner

    def __deepcopy__(self, memo: object) -> "Sides":
        return self  # They never change.

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """The files go with this process, so a pickled row has its figures and no sides."""
        return type(None), ()


@dataclass(frozen=True)
class Runs:
    """The two models with their options, and the samples that they were compared on."""

    a: RunRequest
    b: RunRequest
    data: DataSet

    def __deepcopy__(self, memo: object) -> "Runs":
        return self  # They never change.

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """The samples may be in files that go with this process."""
        return type(None), ()


@dataclass(frozen=True)
class Row(Public):
    """One pair of values. `node` and `value` are ids in the comparison's `model`, and `reference` on the other side.

    `absolute` is the largest difference, `relative` is ‖b − a‖ / ‖a‖, and `sqnr` is that in dB. `added` is the
    relative error when the nodes of its `region` get the reference's inputs; None if that was not measured.
    `channel` is the index, on `channel_axis`, of the channel to which they add most: `channel_error`.
    """

    INTERFACE = (
        *("node", "value", "reference", "close", "absolute", "relative", "cosine", "sqnr"),
        *("added", "region", "note", "channel", "channel_axis", "channel_error"),
    )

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
    is_blank: bool = field(default=False, repr=False, compare=False)  # an output with no number in it
    sides: Sides | None = field(default=None, repr=False, compare=False)
    channel: int | None = None
    channel_axis: int | None = None
    channel_error: float | None = None
    suspects: tuple[str, ...] = field(default=(), repr=False, compare=False)  # its region, less what serves
    stands_for: int = field(default=0, repr=False, compare=False)  # so many such nodes of the reference
    place: str = field(default="", repr=False, compare=False)  # the pass or call that adds most
    is_amplifier: bool = field(default=False, repr=False, compare=False)  # see thresholds.py
    is_miscount: bool = field(default=False, repr=False, compare=False)  # It changes integers.
    is_retyped: bool = field(default=False, repr=False, compare=False)  # an output, as from float to int
    loses_channel: bool = field(default=False, repr=False, compare=False)
    tensor_count: int = field(default=1, repr=False, compare=False)  # The figures are those of the worst.

    @property
    def blame(self) -> float:
        """The error that is put down to its nodes, or 0 if that is only rounding."""
        if self.is_amplifier:
            return self.relative
        if self.added and (self.added > NOISE or self.note or self.is_miscount):
            return self.added
        return 0.0

    def measured_again(self, row: "Row") -> "Row":
        """With the figures of `row`, which is of the same value in another run, and its own blame."""
        return dataclasses.replace(self, **{name: getattr(row, name) for name in _FIGURES})

    @property
    def is_region(self) -> bool:
        return len(self.suspects) > 1

    @property
    def remarks(self) -> list[str]:
        """What a list of culprits says after the name of its node or region."""
        found = [self.place]
        if self.stands_for > max(1, len(self.suspects)):
            found.append(f"for {self.stands_for:,} nodes of a")
        if self.is_amplifier:
            found.append("amplifies a tiny difference")
        return list(filter(None, found))

    def remarks_in(self, model: Model) -> list[str]:
        """With its value first, where one node has a row for each of several results."""
        if self.node and not self.is_region and len(model.node(self.node).makes) > 1:
            return [f"in {self.value}", *self.remarks]
        return self.remarks


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """`close` is True only if both sides ran as asked, and every output is within the tolerance.

    Against recorded arrays it is about each value that has an array, and a finding names the outputs that have none.
    """

    INTERFACE = ("model", "close", "rows", "culprits", "harm", "findings", "worst", "errors", "agreement")

    model: Model
    close: bool
    rows: tuple[Row, ...]
    findings: tuple[Finding, ...]
    title: str
    run_types: RunTypes = field(compare=False)
    runs: Runs | None = field(default=None, compare=False)  # None against recorded arrays
    spread: Spread | None = None  # only with data=

    def __bool__(self) -> bool:
        raise Error("A comparison is neither true nor false. Test its .close.")

    @property
    def worst(self) -> int | None:
        """With `data`, the index of the worst sample, which `rows` and `culprits` are about."""
        return self.spread.worst if self.spread else None

    @property
    def errors(self) -> tuple[float, ...]:
        """With `data`, each sample's ‖b − a‖ / ‖a‖ over the float outputs."""
        return self.spread.errors if self.spread else ()

    @property
    def agreement(self) -> float | None:
        """With `data`, the share of choices in which the top class is the same. None if no output is a choice."""
        found = self.spread.agreement if self.spread else None
        return found.same / found.total if found else None

    @property
    def culprits(self) -> list[Row]:
        """The rows whose nodes add error of their own, or make a large one of next to none. The worst first."""
        found = (row for row in self.rows if row.blame or (row.is_retyped and row.node))
        return sorted(found, key=lambda row: -row.blame)

    def harm(self, metric: Metric | None = None, *, samples: int = 16) -> Harm:
        """Rank the weights and activations of less precision by what each alone does to the outputs.

        `metric(reference_outputs, outputs)` gives a number for one sample, and lower is better. The default is
        ‖b − a‖ / ‖a‖. Each part takes up to one run for each sample, so at most `samples` of them are used.
        """
        if self.runs is None:
            raise Error(
                "Harm needs both models and their feeds, which a comparison with arrays or PyTorch, or one that "
                "was pickled, does not have. Call ox.compare(reference, model, data=...) on two ONNX models."
            )
        a, b, data = self.runs.a, self.runs.b, self.runs.data
        if a.overrides or b.overrides:
            raise Error(
                "Harm is measured on whole runs, which cannot keep a trace's override=. "
                "Compare the two models themselves, and call .harm() on that."
            )
        work = measuring_harm(a, b, data, checked_metric(metric), samples, self.title, self.run_types)
        return with_progress(work, "Measuring harm")

    @property
    def verdict(self) -> str:
        if not self.rows:
            return "Nothing was compared."
        apart = sum(not row.close for row in self.rows)
        compared = f"{plural(len(self.rows), 'value')} compared"
        if self.spread and (self.close or not all(self.spread.is_close)):
            apart = self.spread.is_close.count(False)
            compared = plural(len(self.spread.errors), "sample")
        if not apart and not self.close:
            return f"Not close: the comparison is incomplete. It covers {plural(len(self.rows), 'value')}."
        verb = "is" if apart == 1 else "are"
        counts = f"{apart:,} of {compared} {verb} outside the tolerance"
        if not self.close:
            return f"Not close: {counts}."
        if any(each.code in ("unmatched-outputs", "blank-outputs") for each in self.findings):
            return f"Close as far as it goes: {counts}."
        return f"Close: {counts}."

    def __repr__(self) -> str:
        lines = [f"{self.title}. {self.verdict}", *map(str, self.findings)]
        if self.spread:
            lines += _spread_lines(self.spread)
        culprits = self.culprits
        if culprits:
            head: tuple[str, ...] = ("node", "adds", "relative", "absolute", "cosine", "SQNR dB")
            cells = [_cells(row, self.model) for row in culprits[:_MOST_LISTED]]
            channels = [channel_text(row) for row in culprits[:_MOST_LISTED]]
            if any(channels):
                head += ("worst channel",)
                cells = [(*line, channel) for line, channel in zip(cells, channels, strict=True)]
            lines.append(text_table(head, cells))
        if len(culprits) > _MOST_LISTED:
            lines.append(f"and {len(culprits) - _MOST_LISTED:,} more in .culprits")
        lines += [f"{row.value}: {row.note}" for row in self.rows if row.note][:_MOST_NOTES]
        return "\n".join(lines)


def _spread_lines(spread: Spread) -> list[str]:
    figures = ", ".join(f"{name} {percent(error)}" for name, error in spread.figures.items())
    lines = [f"Error of the outputs: {figures}."]
    if spread.agreement:
        lines.append(f"The top class of {spread.agreement.output!r} agrees in {spread.agreement}.")
    return [*lines, f"The worst is {spread.name(spread.worst)}, which the rows are about."]


def channel_text(row: Row) -> str:
    return "" if row.channel is None else f"{percent(row.channel_error)} in #{row.channel}"


def _culprit_name(row: Row, model: Model) -> str:
    if row.is_region:
        return f"region of {len(row.suspects):,} nodes, {row.suspects[0]} to {row.suspects[-1]}"
    node = model.nodes_by_id.get(row.node or "")
    module = module_beside(node) if node else ""
    return f"{row.node} in {module}" if module else str(row.node)


def _cells(row: Row, model: Model) -> tuple[str, ...]:
    errors = percent(row.blame), percent(row.relative), f"{row.absolute:.3g}"
    return (
        ", ".join([_culprit_name(row, model), *row.remarks_in(model)]),
        *errors,
        f"{row.cosine:.5f}",
        f"{row.sqnr:z.1f}",
    )


def comparison_of(
    trace: Trace, close: bool, rows: Iterable[Row], findings: Iterable[Finding], title: str
) -> Comparison:
    """With the findings that follow from the rows. `trace` is of the side that the rows' ids belong to."""
    rows, findings = tuple(rows), list(findings)
    if not rows and not has_errors(findings):
        message = "No value of one side could be matched with one of the other."
        findings.insert(
            0, Finding("error", "nothing-matched", message, "Give matching values the same names.")
        )
    masked = [repr(row.value) for row in rows if row.is_masked]
    if masked:
        message = (
            f"Masks differ in {listing(masked, 3)}. "
            f"They lead only into a Softmax, so elements below {MASKED:,} on both sides count as equal."
        )
        findings.append(Finding("info", "masks-differ", message, ""))
    blank = [repr(row.value) for row in rows if row.is_blank]
    if blank:
        message = (
            f"On both sides, output {listing(blank, 3)} is empty or all NaN, so its agreement shows little."
        )
        findings.append(
            Finding("warning", "blank-outputs", message, "Compare on feeds that give it numbers.")
        )
    is_close = close and bool(rows) and not has_errors(findings)
    return Comparison(
        trace.model, is_close, rows, with_modules(findings, trace.model), title, trace.run_types
    )
