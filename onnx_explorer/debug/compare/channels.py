"""The channel of a value that a node harms most. One scale for a whole tensor can wipe out a small one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from onnx_explorer.debug.compare.comparison import NOISE, Row
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node
from onnx_explorer.tensors.dtypes import as_real, category
from onnx_explorer.tensors.tensor import Tensor, as_slice, blocks, whole
from onnx_explorer.wording import percent, plural

# With fewer elements, a channel is near zero by chance, and any noise looks like a loss.
_LEAST_ELEMENTS = 4
_LEAST_ACTIVE = 0.25  # The same holds for a channel that a Relu has all but switched off.
_ENOUGH_ELEMENTS = 16  # Below this, a loss is reported only of a channel that is wiped out or far too small.
_SMALL = 0.01
_LOST = 0.5  # the relative error at which a channel holds more noise than it is worth
_LOW = 0.1  # an error of the whole value that does not show such a loss
_CHANNELS_LAST = ("MatMul", "Gemm", "Gather", "LayerNorm", "Attention")


class Channel(NamedTuple):
    axis: int
    position: int
    error: float
    is_lost: bool


def worst_channel(a: Tensor, b: Tensor, region: Sequence[Node]) -> Channel | None:
    """`b` is what the `region` gave."""
    if len(a.shape) < 2 or not a.size or {category(a.dtype), category(b.dtype)} != {"float"}:
        return None
    axis = _channel_axis(len(a.shape), region)
    if a.shape[axis] < 2:
        return None
    elements = a.size // a.shape[axis]
    signal, noise, kept, active = _sums(a, b, axis)
    counts = np.isfinite(signal + noise) & (noise > 0)
    counts &= signal > NOISE**2 * signal.mean()  # Training leaves dead channels, which nothing depends on.
    counts &= active >= _LEAST_ACTIVE * elements
    if elements < _LEAST_ELEMENTS:
        if any(node.op_type == "QuantizeLinear" or "QLinear" in node.op_type for node in region):
            return None
        counts &= kept == 0  # Only weights that are all gone give exactly 0.
    if not counts.any():
        return None
    errors = np.sqrt(np.divide(noise, signal, out=np.zeros_like(noise), where=counts))
    position = int(np.lexsort((signal, errors))[-1])  # Of those that are wiped out, the largest.
    is_small = signal[position] < _SMALL**2 * np.median(signal)
    is_no_chance = elements >= _ENOUGH_ELEMENTS or is_small or not kept[position]
    return Channel(axis, position, float(errors[position]), bool(errors[position] >= _LOST and is_no_chance))


def _channel_axis(rank: int, region: Sequence[Node]) -> int:
    for node in reversed(region):
        if "Conv" in node.op_type or node.op_type.endswith(("Pool", "BatchNormalization")):
            return 1
        if any(word in node.op_type for word in _CHANNELS_LAST):
            return rank - 1
    return 1 if rank > 3 else rank - 1


def _sums(a: Tensor, b: Tensor, axis: int) -> np.typing.NDArray[np.float64]:
    """For each channel, the sums of the squares of a, of b − a and of b, and how many of a are not 0."""
    sums = np.zeros((4, a.shape[axis]))
    axes = list(range(len(a.shape)))
    for window in blocks(whole(a.shape)):
        left, right = (as_real(each.read(window)).astype(np.float64) for each in (a, b))
        for total, block in zip(sums, (left, right - left, right, np.sign(left)), strict=True):
            total[as_slice(window[axis])] += np.einsum(block, axes, block, axes, [axis])
    return sums


def lost_channels(rows: Iterable[Row]) -> Iterator[Finding]:
    """One finding, at the worst of the channels whose loss the total hides."""
    lost = [row for row in rows if row.loses_channel and (row.added or 0) < _LOW]
    if not lost:
        return
    row = max(lost, key=lambda each: each.channel_error or 0)
    message = (
        f"Channel {row.channel} (axis {row.channel_axis}) of {row.value!r} gets an error of "
        f"{percent(row.channel_error)} here, while the whole value gets {percent(row.added)}."
    )
    if len(lost) > 1:
        message += f" A channel is lost in {plural(len(lost) - 1, 'more value')} too."
    hint = "If one scale serves all channels, quantise with per_channel=True, or keep this part in float."
    yield Finding("warning", "channel-lost", message, hint, row.node, row.value)
