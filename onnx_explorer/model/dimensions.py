"""The named dimensions of a model's inputs, and giving them sizes."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeGuard

from onnx_explorer.arguments import checked_text
from onnx_explorer.errors import Error
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.value_types import Dim, Shape, shape_text
from onnx_explorer.wording import listing, suggestion

# As a user gives them: inputs to shapes, and dimension names to sizes.
Shapes: TypeAlias = Mapping[str, int | Sequence[Dim]]
NamedShape: TypeAlias = tuple[int | str, ...]  # Every size is a number or has a name.
InputShapes: TypeAlias = dict[str, NamedShape]


def _named(input_name: str, shape: Shape, taken: set[Dim]) -> NamedShape:
    """The shape with a new name for each anonymous dimension. Those are added to `taken`."""

    def invent(axis: int) -> str:
        name = re.sub(r"^(?=\d)|\W", "_", f"{input_name}_dim{axis}")  # an identifier
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    return tuple(invent(axis) if size is None else size for axis, size in enumerate(shape))


def input_shapes(model: Model) -> InputShapes:
    """The shapes of the inputs whose rank is known. An anonymous dimension is named like `x_dim0`."""
    return dict(_declared_shapes(model))


@once_per_model
def _declared_shapes(model: Model) -> InputShapes:
    declared = {value.name: value.shape for value in model.inputs if value.shape is not None}
    taken = {size for shape in declared.values() for size in shape}
    return {name: _named(name, shape, taken) for name, shape in declared.items()}


def dimension_names(shapes: InputShapes) -> list[str]:
    kinds = dict.fromkeys(shapes.values())
    return list(dict.fromkeys(size for shape in kinds for size in shape if isinstance(size, str)))


def with_sizes(shapes: InputShapes, sizes: Mapping[str, int | str]) -> InputShapes:
    """The shapes, with each dimension that `sizes` names replaced."""

    def replaced(size: int | str) -> int | str:
        return size if isinstance(size, int) else sizes.get(size, size)

    kinds = set(shapes.values())  # A cache has sixty alike.
    new_shapes = {shape: tuple(map(replaced, shape)) for shape in kinds}
    return {name: new_shapes[shape] for name, shape in shapes.items()}


def checked_size(given: object, where: str) -> Dim:
    """A size as a user gives it, as a number, a name or None. `where` is for the error."""
    if isinstance(given, str) and re.fullmatch(r"\s*-?[0-9]{1,19}\s*", given):
        given = int(given)  # As a name, it would look like a fixed size and not be one.
    if given is None or (isinstance(given, str | numbers.Integral) and given in ("?", -1)):
        return None
    if isinstance(given, str) and given:
        return checked_text(given, f"A size for {where}")
    if isinstance(given, numbers.Integral) and not isinstance(given, bool) and 0 <= int(given) < 2**62:
        return int(given)
    raise Error(f"{given!r} is not a size for {where}. Use a whole number from 0 up, a name, or None.")


def resized(model: Model, wanted: Shapes | None, any_rank: bool = False) -> InputShapes:
    """The inputs' shapes, with the sizes in `wanted`. One name has one size in all inputs."""
    if wanted is None:
        return input_shapes(model)
    if not isinstance(wanted, Mapping):
        raise Error('shapes is a dict, such as {"batch": 1} or {"x": [1, 3, 224, 224]}.')
    resizing = _Resizing(model, any_rank)
    for key, given in wanted.items():
        if _is_shape(given):
            resizing.set_input(key, given)
        else:
            resizing.set_dimension(key, given)
    return resizing.result()


def _is_shape(given: object) -> TypeGuard[Iterable[object]]:
    return isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1


class _Resizing:
    """Gathers the shapes and sizes that a user gives, and refuses those that do not fit."""

    def __init__(self, model: Model, any_rank: bool) -> None:
        self._any_rank = any_rank
        self._inputs = [value.name for value in model.inputs]
        self._shapes = input_shapes(model)
        self._dimensions = dimension_names(self._shapes)
        self._taken: set[Dim] = set(self._dimensions)
        self._sizes: dict[str, int | str] = {}

    def set_dimension(self, name: str, given: object) -> None:
        if name in self._dimensions:
            self._bind(name, checked_size(given, repr(name)))
        elif name in self._inputs:
            raise Error(f"{name!r} is an input, so give it a whole shape.")
        else:
            raise self._unknown(name)

    def set_input(self, name: str, given: Iterable[object]) -> None:
        if name not in self._inputs:
            if name in self._dimensions:
                raise Error(f"{name!r} is a dimension, so give it a size.")
            raise self._unknown(name)
        shape = tuple(checked_size(each, f"input {name!r}") for each in given)
        before = self._shapes.get(name)
        if before is not None and len(before) == len(shape):
            shape = tuple(map(self._size_in_place_of, before, shape))
        elif before is not None and not self._any_rank:
            raise Error(
                f"Input {name!r} is {shape_text(before)}, so its shape needs {len(before)} sizes, not {len(shape)}."
            )
        self._shapes[name] = _named(name, shape, self._taken)

    def result(self) -> InputShapes:
        return with_sizes(self._shapes, self._sizes)

    def _size_in_place_of(self, old: int | str, new: Dim) -> Dim:
        """A named dimension takes its new size in the other inputs too. Given None, it stays."""
        if isinstance(old, int):
            return new
        if new is None or new == old:
            return old
        self._bind(old, new)
        return new

    def _bind(self, name: str, size: Dim) -> None:
        if size is None:
            return
        earlier = self._sizes.setdefault(name, size)
        if earlier != size:
            raise Error(f"Dimension {name!r} is given both {earlier!r} and {size!r}. Give it one size.")

    def _unknown(self, key: str) -> Error:
        near = suggestion(str(key), [*self._inputs, *self._dimensions])
        return Error(
            f"The model has no input or dimension {key!r}.{near} "
            f"Inputs: {listing(self._inputs) or 'none'}. Dimensions: {listing(self._dimensions) or 'none'}."
        )
