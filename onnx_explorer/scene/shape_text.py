"""Shapes and types as the picture writes them."""

import re
from collections.abc import Iterable

from onnx_explorer.model.value_types import Dim, Shape, ValueType

_SHORT_NAMES = {"batch_size": "batch", "sequence_length": "seq", "seq_len": "seq", "num_channels": "channels"}
_SHORTENABLE = re.compile("|".join(_SHORT_NAMES))
_ARITHMETIC = re.compile(r"[-+*/]")


class ShapeText:
    """Shortens the commonest long names of dimensions, if the `declared` ones then still differ."""

    def __init__(self, declared: Iterable[Dim]) -> None:
        names = {name for name in declared if isinstance(name, str)}
        self._may_shorten = len(set(map(_shortened, names))) == len(names)

    def as_list(self, shape: Shape) -> str:
        """Such as `[batch, 3]`."""
        return f"[{', '.join(map(self._size, shape))}]"

    def as_product(self, shape: Shape) -> str:
        """Such as `batch×(h+1)`. One size alone has brackets, so that it does not pass for a count."""
        if len(shape) == 1:
            return self.as_list(shape)
        return "×".join(map(self._factor, shape)) or "scalar"

    def of_type(self, known: ValueType) -> str:
        """Such as `float32[batch, 3]`."""
        if known.shape is None:
            return str(known)
        return str(known._replace(shape=None)) + self.as_list(known.shape)

    def _size(self, size: Dim) -> str:
        if size is None or str(size).startswith("unk__"):
            return "?"
        if self._may_shorten:
            return _shortened(str(size))
        return str(size)

    def _factor(self, size: Dim) -> str:
        words = self._size(size).replace(" ", "")
        return f"({words})" if _ARITHMETIC.search(words) else words


def _shortened(name: str) -> str:
    return _SHORTENABLE.sub(lambda match: _SHORT_NAMES[match[0]], name)
