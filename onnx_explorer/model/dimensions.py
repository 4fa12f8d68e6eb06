"""The named dimensions of a model's inputs, and giving them sizes."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from onnx_explorer.errors import Error
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import Dim, Shape, shape_text
from onnx_explorer.wording import listing, suggestion

Shapes: TypeAlias = Mapping[str, int | Sequence[Dim]]
InputShapes: TypeAlias = dict[str, tuple[int | str, ...]]


def _named(name: str, shape: Shape, taken: set[Dim]) -> tuple[int | str, ...]:
    def own(axis: int) -> str:
        invented = re.sub(r"^(?=\d)|\W", "_", f"{name}_dim{axis}")
        while invented in taken:
            invented += "_"
        taken.add(invented)
        return invented

    return tuple(own(axis) if size is None else size for axis, size in enumerate(shape))


def input_shapes(model: Model) -> InputShapes:
    """Of the inputs whose rank is known. An anonymous dimension is named like `x_dim0`."""
    declared = {value.name: shape for value in model.inputs if (shape := value.shape) is not None}
    taken = {size for shape in declared.values() for size in shape}
    return {name: _named(name, shape, taken) for name, shape in declared.items()}


def dimension_names(shapes: InputShapes) -> list[str]:
    return list(dict.fromkeys(size for shape in shapes.values() for size in shape if isinstance(size, str)))


def checked_size(given: object, where: str) -> Dim:
    if isinstance(given, str) and re.fullmatch(r"\s*-?[0-9]{1,19}\s*", given):
        given = int(given)  # As a name, it would look like a fixed size and not be one.
    if given is None or (isinstance(given, str | numbers.Integral) and given in ("?", -1)):
        return None
    if isinstance(given, str) and given:
        return given
    if isinstance(given, numbers.Integral) and not isinstance(given, bool) and 0 <= int(given) < 2**62:
        return int(given)
    raise Error(f"{given!r} is not a size for {where}. Use a whole number from 0 up, a name, or None.")


def resized(model: Model, wanted: Shapes | None, any_rank: bool = False) -> InputShapes:
    """`wanted` maps inputs to shapes and dimension names to sizes. One name has one size in all inputs."""
    shapes = input_shapes(model)
    if wanted is None:
        return shapes
    if not isinstance(wanted, Mapping):
        raise Error('shapes is a dict, such as {"batch": 1} or {"x": [1, 3, 224, 224]}.')
    names, inputs = dimension_names(shapes), [value.name for value in model.inputs]
    sizes: dict[str, Dim] = {}
    taken: set[Dim] = set(names)

    def bind(name: str, size: Dim) -> None:
        if size is not None and sizes.setdefault(name, size) != size:
            raise Error(f"Dimension {name!r} is given both {sizes[name]!r} and {size!r}. Give it one size.")

    whole = {}
    for key, given in wanted.items():
        is_shape = isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1
        if key not in (inputs if is_shape else names):
            if key in (*inputs, *names):
                raise Error(
                    f"{key!r} is {'a dimension, so give it a size' if is_shape else 'an input, so give it a whole shape'}."
                )
            known = f" Inputs: {listing(inputs) or 'none'}. Dimensions: {listing(names) or 'none'}."
            raise Error(
                f"The model has no input or dimension {key!r}.{suggestion(str(key), [*inputs, *names])}{known}"
            )
        if not is_shape:
            bind(key, checked_size(given, repr(key)))
            continue
        shape = tuple(checked_size(each, f"input {key!r}") for each in given)  # type: ignore[union-attr]
        before = shapes.get(key)
        if before is not None and len(before) != len(shape) and not any_rank:
            raise Error(
                f"Input {key!r} is {shape_text(before)}, so its shape needs {len(before)} sizes, not {len(shape)}."
            )
        if before is not None and len(before) == len(shape):
            shape = tuple(
                old if new is None and isinstance(old, str) else new
                for old, new in zip(before, shape, strict=True)
            )
            for old, new in zip(before, shape, strict=True):
                if isinstance(old, str) and new != old:
                    bind(old, new)
        whole[key] = _named(key, shape, taken)
    return {
        name: tuple(
            size if isinstance(size, int) or (new := sizes.get(size)) is None else new for size in shape
        )
        for name, shape in (shapes | whole).items()
    }
