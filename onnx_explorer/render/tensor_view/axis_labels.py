"""`labels=`: names for the positions along a dimension, and which axes of a tensor they belong on."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import Dim
from onnx_explorer.scene.metrics import printable
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.wording import listing, plural, shorten, suggestion, text

MOST_LABELS = 300_000  # of one dimension; enough for a vocabulary
_LONGEST_LABEL = 24
_MOST_AXES_BY_LENGTH = 2  # The rows and columns of an attention map, but not as many heads before them.
_EXAMPLE = 'such as {"seq": ["The", "cat", "sat"]}'

Labels = Mapping[Any, Iterable[object]]  # as a user gives them
Names = tuple[str, ...]


class AxisNames(NamedTuple):
    """The labels of one axis, and the key that they were given under."""

    key: str
    names: Names
    is_guessed: bool = False  # Only its length says that they belong here.


@dataclass(frozen=True)
class AxisLabels:
    """`dimensions` has, for each key that is one, the names that the model has for that dimension."""

    given: Mapping[str | int, Names] = field(default_factory=dict)
    dimensions: Mapping[str, Set[str]] = field(default_factory=dict)
    symbolic: Types = field(default_factory=Types)

    @classmethod
    def of_shapes(cls, labels: object, shapes: Sequence[tuple[int, ...]]) -> "AxisLabels":
        """For tensors that stand alone, whose axes have no names."""
        found = cls(_checked(labels))
        for key, names in found.given.items():
            if not any(cls({key: names}).on(shape) for shape in shapes):
                there = listing(str(list(shape)) for shape in dict.fromkeys(shapes)) or "no tensor"
                raise Error(
                    f"{_counted(key, names)}, and no such axis of {there} is that long. Give one for each position."
                )
        return found

    @classmethod
    def of_model(cls, labels: object, model: Model, seen: Types | None) -> "AxisLabels":
        """`seen` has the shapes that the values had in a run, if there was one."""
        given = _checked(labels)
        if not given:
            return cls()
        symbolic = infer_types(model)
        sizes = _sizes_of_dimensions(model, seen)
        dimensions = {}
        for key, names in given.items():
            if isinstance(key, str) and key in sizes:
                if sizes[key] not in (None, len(names)):
                    raise Error(
                        f"{_counted(key, names)}, and that dimension was {sizes[key]} long in this run. "
                        "Give one for each position, special tokens and padding too."
                    )
                dimensions[key] = {key}
                continue
            # A name of the user's own stands for the dimensions of that length, or else for any such axis.
            alike = {name for name, size in sizes.items() if size == len(names)}
            if alike and isinstance(key, str):
                dimensions[key] = alike
            elif seen and not any(
                len(names) in (_sizes(each, seen, symbolic)) for each in model.values_by_id.values()
            ):
                raise Error(
                    f"{_counted(key, names)}, and no value has an axis that long.{suggestion(str(key), sizes)} "
                    f"The model's dimensions: {listing(f'{name} = {size}' for name, size in sizes.items()) or 'none'}."
                )
        return cls(given, dimensions, symbolic)

    def on(self, shape: tuple[int, ...], value: Value | None = None) -> dict[int, AxisNames]:
        """By axis, for a tensor that holds `value`."""
        inferred = self.symbolic.known(value).shape if value else None
        if inferred is None or len(inferred) != len(shape):
            inferred = (None,) * len(shape)
        found: dict[int, AxisNames] = {}
        for key, names in self.given.items():
            fitting = [axis for axis, size in enumerate(shape) if size == len(names)]
            if isinstance(key, int):
                found |= {axis: AxisNames("", names) for axis in fitting if key in (axis, axis - len(shape))}
                continue
            if key in self.dimensions:
                named = [axis for axis in fitting if _mentions(inferred[axis], self.dimensions[key])]
                found |= {axis: AxisNames(key, names) for axis in named}
                # An axis that is known to be something else, such as 12 heads beside 12 tokens, gets none.
                fitting = [
                    axis for axis in fitting if value and not value.is_constant and inferred[axis] is None
                ]
            for axis in fitting[-_MOST_AXES_BY_LENGTH:]:
                found.setdefault(axis, AxisNames(key, names, is_guessed=True))
        return found


def _mentions(size: Dim, dimensions: Set[str]) -> bool:
    """A size such as `past + seq` counts, since it is only asked of an axis that is as long as `seq`."""
    if not isinstance(size, str):
        return False
    return size in dimensions or not dimensions.isdisjoint(re.findall(r"\w+", size))


def _sizes(value: Value, seen: Types, symbolic: Types) -> list[Dim]:
    return [*(seen.known(value).shape or ()), *(symbolic.known(value).shape or ())]


def _sizes_of_dimensions(model: Model, seen: Types | None) -> dict[str, int | None]:
    shapes = input_shapes(model)
    sizes: dict[str, int | None] = dict.fromkeys(dimension_names(shapes))
    if seen is None:
        return sizes
    for value in model.inputs:
        axes = zip(shapes.get(value.name, ()), seen.known(value).shape or (), strict=False)
        sizes |= {name: size for name, size in axes if isinstance(name, str) and isinstance(size, int)}
    return sizes


def _counted(key: str | int, names: Names) -> str:
    return f"labels[{key!r}] has {plural(len(names), 'label')}"


def _checked(labels: object) -> dict[str | int, Names]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping):
        raise Error(f"labels= is a dict from a dimension's name, or an axis's number, to a list, {_EXAMPLE}.")
    for key in labels:
        if not isinstance(key, str | int):
            raise Error(
                f"labels= has the key {key!r}. Use a dimension's name or an axis's number, {_EXAMPLE}."
            )
    return {key: _names(key, given) for key, given in labels.items()}


def _names(key: str | int, given: object) -> Names:
    if isinstance(given, Mapping) and set(given) == set(range(len(given))):  # such as a config's id2label
        given = [given[position] for position in range(len(given))]
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | Mapping | Set):
        raise Error(
            f"labels[{key!r}] is a {type(given).__name__}. Give a list with a label for each position."
        )
    items = list(itertools.islice(given, MOST_LABELS + 1))
    if len(items) > MOST_LABELS:
        raise Error(f"labels[{key!r}] has over {MOST_LABELS:,} labels, which is the limit. Leave it out.")
    if any(isinstance(each, list) or (isinstance(each, np.ndarray) and each.ndim) for each in items):
        if len(items) == 1:  # a batch of one
            return _names(key, items[0])
        raise Error(f"labels[{key!r}] is a list of lists. Give the labels of one sample.")
    words = (text(each) if isinstance(each, bytes) else str(each) for each in items)
    return tuple(shorten(printable(each[: 2 * _LONGEST_LABEL]), _LONGEST_LABEL) for each in words)


def guess_note(labels: Mapping[int, AxisNames]) -> str:
    """What a view says about labels that may be on the wrong axis."""
    guessed = [str(axis) for axis, each in sorted(labels.items()) if each.is_guessed]
    if not guessed:
        return ""
    return f"The labels are on {'axis' if len(guessed) == 1 else 'axes'} {listing(guessed)} by length alone."
