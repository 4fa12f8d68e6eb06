"""Numbers that an operator accepts for an input that steers it, such as axes, sizes or lengths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from onnx_explorer.model.graph import Node, Value


@dataclass(frozen=True)
class Use:
    """A node that needs `count` numbers. `shape_of` gives an empty shape for one that is unknown."""

    node: Node
    count: int
    shape_of: Callable[[Value | None], tuple[int, ...]]
    sizes: Mapping[str, int]  # of the inputs' named dimensions

    def shape(self, position: int = 0) -> tuple[int, ...]:
        return self.shape_of(self.node.input_at(position))

    @property
    def result(self) -> tuple[int, ...]:
        """The shape that the model declares for the node's output, if all its sizes are known."""
        output = self.node.first_output
        declared = (output and output.shape) or ()
        sizes = [self.sizes.get(size) if isinstance(size, str) else size for size in declared]
        return () if None in sizes else tuple(size for size in sizes if size is not None)

    def along_axis(self, default: int) -> int:
        return self.shape()[self.node.int_attribute("axis", default)]


def _all(number: int) -> Callable[[Use], Sequence[int]]:
    return lambda _: [number]


def _first_axes(use: Use) -> Sequence[int]:
    return range(use.count)


def _axes_of_size_one(use: Use) -> Sequence[int]:
    return [axis for axis, size in enumerate(use.shape()) if size == 1][: use.count]


def _reshaped(use: Use) -> Sequence[int]:
    if len(use.result) == use.count:
        return use.result
    shape = use.shape()
    return shape if len(shape) == use.count else [1] * (use.count - 1) + [-1]


def _resized(use: Use) -> Sequence[int]:
    """The declared result, or else the data's own sizes, which every mode accepts."""
    shape = use.result or use.shape()
    axes = use.node.ints_attribute("axes")
    return [shape[axis] for axis in axes] if axes else shape


def _scales(use: Use) -> Sequence[float]:
    """Those that give the declared result. Batch and channels stay, as most modes need."""
    before, after = use.shape(), use.result
    if not before or len(before) != len(after):
        return [1]
    axes = use.node.ints_attribute("axes") or range(len(before))
    # The size is rounded down, so a scale that is not whole aims a little above it.
    return [(after[axis] + (0.25 if after[axis] % before[axis] else 0)) / before[axis] for axis in axes]


def _whole_region(use: Use) -> Sequence[int]:
    return [0] * (use.count // 2) + [1] * (use.count // 2)


def _even_parts(use: Use) -> Sequence[int]:
    each, rest = divmod(use.along_axis(0), use.count)
    return [each + 1] * rest + [each] * (use.count - rest)


def _image_of_blocks(use: Use) -> Sequence[int]:
    """For blocks of `_block`, with no padding, stride or dilation: one row of them."""
    return [1] * (use.count - 1) + [_block(use)[-1] + use.shape()[2] - 1]


def _block(use: Use) -> Sequence[int]:
    channels = use.result[1] if use.result else 1
    return [1] * (use.count - 1) + [use.shape()[1] // channels]


def _steps_of_recurrence(use: Use) -> Sequence[int]:
    return [use.shape()[use.node.int_attribute("layout", 0)]]


def _tokens_so_far(use: Use) -> int:
    """Of a GroupQueryAttention: those in its cache, and the new ones."""
    past = use.shape(3)[2] if use.node.input_at(3) else 0
    return past + use.shape()[1]


# By operator and the input's position. One number stands for all of the input's.
SETTINGS: dict[tuple[str, int], Callable[[Use], Sequence[float]]] = {
    ("Attention", 6): lambda use: [use.shape(1)[-2]],
    ("CenterCropPad", 1): _resized,
    ("Col2Im", 1): _image_of_blocks,
    ("Col2Im", 2): _block,
    ("ConstantOfShape", 0): lambda use: use.result,
    ("CumProd", 1): _all(0),
    ("CumSum", 1): _all(0),
    ("DFT", 2): _all(-2),
    ("Expand", 1): lambda use: use.result or [1],
    ("GRU", 4): _steps_of_recurrence,
    ("GroupQueryAttention", 5): lambda use: [_tokens_so_far(use) - 1],
    ("GroupQueryAttention", 6): lambda use: [_tokens_so_far(use)],
    ("LSTM", 4): _steps_of_recurrence,
    ("MaxUnpool", 2): lambda use: use.result,
    ("OneHot", 1): _all(4),
    ("Pad", 1): _all(0),
    ("Pad", 3): _first_axes,
    ("RNN", 4): _steps_of_recurrence,
    ("Reduce", 1): _first_axes,
    ("Reshape", 1): _reshaped,
    ("Resize", 1): lambda use: _whole_region(use) if len(use.node.inputs) > 2 else _scales(use),
    ("Resize", 2): _scales,
    ("Resize", 3): _resized,
    ("ReverseSequence", 1): lambda use: [use.shape()[use.node.int_attribute("time_axis", 0)]],
    ("RotaryEmbedding", 3): lambda use: (
        [] if use.node.domain else [at % use.shape(1)[0] for at in range(use.count)]
    ),
    ("SequenceAt", 1): _all(0),
    ("SequenceErase", 1): _all(0),
    ("SequenceInsert", 2): _all(0),
    ("Slice", 1): _all(0),
    ("Slice", 3): _first_axes,
    ("Slice", 4): _all(1),
    ("Split", 1): _even_parts,
    ("SplitToSequence", 1): _even_parts,
    ("Squeeze", 1): _axes_of_size_one,
    ("TensorScatter", 2): _all(0),
    ("TopK", 1): lambda use: [min(use.along_axis(-1), 3) if use.shape() else 1],
    ("Unsqueeze", 1): _first_axes,
    ("Upsample", 1): _scales,
}
