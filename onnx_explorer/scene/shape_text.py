"""Shapes and types as the picture writes them."""

import itertools
import re
from collections.abc import Iterator

from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.model import Model
from onnx_explorer.model.size_expressions import operands, renamed_size
from onnx_explorer.model.value_types import Dim, Shape, ValueType

_SHORT_NAMES = {"batch_size": "batch", "sequence_length": "seq", "seq_len": "seq", "num_channels": "channels"}
_SHORTENABLE = re.compile(f"(?:{'|'.join(_SHORT_NAMES)})(?![a-z])")
_ARITHMETIC = re.compile(r"[-+*/]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SERIAL_NUMBER = re.compile(r"[0-9]{1,6}$")
_UNKNOWN = "unk__"  # what onnx's inference starts a size's name with, when it knows nothing of it
_LONGEST_NAME = 12


class ShapeText:
    """Gives long names of dimensions short ones, which differ wherever the long ones do.

    `key` has the full name for each short one in the model's inputs and outputs.
    """

    def __init__(self, model: Model) -> None:
        fed = dimension_names(input_shapes(model))
        given = [size for value in model.outputs for size in value.shape or () if isinstance(size, str)]
        sizes = [*fed, *(size for size in given if not size.startswith(_UNKNOWN))]
        names = dict.fromkeys(name for size in dict.fromkeys(sizes) for name in operands(size))
        self._short = {name: name for name in names if name == next(_candidates(name), None)}
        self._taken = set(self._short)
        self._spare_names = (f"d{number}" for number in itertools.count())
        self._written: dict[str, str] = {}
        self.key = {self._short_name(name): name for name in names if name not in self._short}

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
        if isinstance(size, int):
            return str(size)
        if size is None or (size.startswith(_UNKNOWN) and size not in self._short):
            return "?"
        if size not in self._written:
            changed = {name: self._short_name(name) for name in operands(size)}
            self._written[size] = renamed_size(size, {old: new for old, new in changed.items() if old != new})
        return self._written[size]

    def _short_name(self, name: str) -> str:
        if name not in self._short:
            choices = itertools.chain(_candidates(name), self._spare_names)
            self._short[name] = next(each for each in choices if each not in self._taken)
            self._taken.add(self._short[name])
        return self._short[name]

    def _factor(self, size: Dim) -> str:
        words = self._size(size).replace(" ", "")
        return f"({words})" if _ARITHMETIC.search(words) else words


def is_formula(size: Dim) -> bool:
    return isinstance(size, str) and bool(_ARITHMETIC.search(size))


def _candidates(name: str) -> Iterator[str]:
    """The short names that a name could have, the most telling first."""
    usual = _SHORTENABLE.sub(lambda match: _SHORT_NAMES[match[0]], name)
    choices = [] if name.startswith(_UNKNOWN) else [usual, name]
    words = [word.lower() for word in _WORD.findall(usual)]
    initials = "".join(word[0] for word in words)
    serial = _SERIAL_NUMBER.search(name)
    if serial:
        choices += [f"d{serial[0]}", initials + serial[0]]
    elif words:
        choices += ["_".join([*(word[:3] for word in words[:-1]), words[-1]]), words[-1], initials]
    return (each for each in choices if len(each) <= _LONGEST_NAME and not each.isdecimal())
