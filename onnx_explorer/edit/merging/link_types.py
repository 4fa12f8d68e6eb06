"""Whether each linked value fits the input that it feeds, and what follows for the sizes of both models."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from onnx import ModelProto, TensorShapeProto

from onnx_explorer.builder.name_pool import NamePool
from onnx_explorer.edit.merging.link_reading import Links
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_bodies, value_infos
from onnx_explorer.model.size_expressions import operands, renamed_size
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.shapes.known import Known, shapes_in, without_shapes
from onnx_explorer.tensors.dtypes import element_name
from onnx_explorer.wording import text


class _Link(NamedTuple):
    source: Value
    target: Value
    given: Known
    taken: Known

    @property
    def axes(self) -> Iterator[tuple[int, Dim, Dim]]:
        """Each axis with its size at both ends. There are none if a rank is unknown."""
        for axis, sizes in enumerate(zip(self.given.shape or (), self.taken.shape or (), strict=False)):
            yield axis, *sizes

    def misfit(self, next_step: str) -> Error:
        return Error(
            f"The first model's {self.source.name!r} is {self.given.value_type()}, and the second's input "
            f"{self.target.name!r} takes {self.taken.value_type()}. {next_step}"
        )


class LinkedSizes:
    """It refuses a link whose types cannot fit. `write` then gives each size one name in both models.

    A dimension of the second model takes the size that a link gives it. Any other stays apart from the
    first's, even if it has the same name: an encoder's `seq` is not its decoder's.
    """

    def __init__(self, first: Model, second: Model, links: Links) -> None:
        self._first, self._second = first, second
        self._links = list(_typed(first, second, links))
        self._fixed: dict[str, int] = {}  # the first's dimensions for which the second takes one size only
        self.findings: list[Finding] = []
        self._input_dimensions = set(dimension_names(input_shapes(first)))
        for link in self._links:
            _check_type(link)
            self._check_sizes(link)

    def write(self, first: ModelProto, second: ModelProto) -> None:
        """Into copies of the two skeletons, whose values still have their names."""
        shapes = input_shapes(self._first)
        for info in first.graph.input:
            for dim, size in zip(
                info.type.tensor_type.shape.dim, shapes.get(text(info.name), ()), strict=False
            ):
                if isinstance(size, str) and size in self._fixed:  # It may have had no name.
                    dim.dim_value = self._fixed[size]
        _substitute(first, self._fixed)
        _substitute(second, self._sizes_of_second())

    def _check_sizes(self, link: _Link) -> None:
        for axis, given, taken in link.axes:
            if not isinstance(taken, int):
                continue
            size = self._settled(given)
            if size == taken:
                continue
            if isinstance(size, int):
                cause = f"Axis {axis} differs"
                if size != given:
                    cause += f", since a link fixes {given!r} at {size}"
                raise link.misfit(f"{cause}. Change one with ox.edit.set_input_shapes or ox.edit.insert.")
            where = f"The second model's {link.target.name!r} takes only {taken} along axis {axis}"
            hint = "To allow other sizes, free it there with ox.edit.set_input_shapes before merging."
            if isinstance(size, str) and size in self._input_dimensions:
                self._fixed[size] = taken
                message = f"{where}, so the first's dimension {size!r} is now fixed at {taken}."
            else:
                message = f"{where}, and {link.source.name!r} has {size or 'an unknown size'} there."
                message += " Nothing checks that any more."
            self.findings.append(Finding("warning", "linked-size", message, hint))

    def _settled(self, size: Dim) -> Dim:
        return self._fixed.get(size, size) if isinstance(size, str) else size

    def _sizes_of_second(self) -> dict[str, int | str]:
        ours, theirs = _names_in(self._first.skeleton), _names_in(self._second.skeleton)
        given_sizes: dict[str, set[Dim]] = {}
        for link in self._links:
            for _, given, taken in link.axes:
                if isinstance(taken, str) and given is not None:
                    given_sizes.setdefault(taken, set()).add(self._settled(given))
        pool = NamePool([*ours, *theirs, *self._input_dimensions])
        sizes: dict[str, int | str] = {}
        for name in sorted(theirs):
            candidates = given_sizes.get(name, set())
            size = candidates.pop() if len(candidates) == 1 else None
            if isinstance(size, int) or (size is not None and size in ours):
                sizes[name] = size
            elif name in ours or name in self._input_dimensions:
                sizes[name] = pool.fresh(name)
        return sizes


def _typed(first: Model, second: Model, links: Links) -> Iterator[_Link]:
    if not links:
        return
    types = infer_types(first)
    for input_name, source_name in links.items():
        source, target = first.graph.values_by_name[source_name], second.graph.values_by_name[input_name]
        given, declared = types.known(source), Known.of_type(source.declared_type)
        if not given.is_typed:
            given = declared
        elif given.element and given.shape is None:
            given = given._replace(shape=declared.shape)
        yield _Link(source, target, given, Known.of_type(target.declared_type))


def _check_type(link: _Link) -> None:
    given, taken = link.given, link.taken
    if not given.is_typed or not taken.is_typed:
        return
    if given.container or taken.container:
        if without_shapes(given).value_type() != without_shapes(taken).value_type():
            raise link.misfit("Convert it first, with ox.edit.insert.")
    elif given.element != taken.element:
        cast = f"lambda b, v: b.op.Cast(v, to={element_name(taken.element)!r})"
        raise link.misfit(f"To convert it: first = ox.edit.insert(first, {link.source.id!r}, {cast})")
    elif given.shape is not None and taken.shape is not None and len(given.shape) != len(taken.shape):
        raise link.misfit("The ranks differ. Put an Unsqueeze or a Reshape after it, with ox.edit.insert.")


def _named_sizes(proto: ModelProto) -> Iterable[TensorShapeProto.Dimension]:
    for body in all_bodies(proto):
        for info in value_infos(body):
            for shape in shapes_in(info.type):
                yield from (dim for dim in shape.dim if dim.dim_param not in ("", "?"))


def _names_in(proto: ModelProto) -> set[str]:
    """Its dimensions, and the names inside those that are expressions."""
    written = {text(dim.dim_param) for dim in _named_sizes(proto)}
    return {name for size in written for name in operands(size) or [size]}


def _substitute(proto: ModelProto, sizes: Mapping[str, int | str]) -> None:
    if not sizes:
        return
    as_text = {name: str(size) for name, size in sizes.items()}
    for dim in _named_sizes(proto):
        before = text(dim.dim_param)
        size = sizes.get(before)
        if isinstance(size, int):
            dim.dim_value = size
        elif renamed_size(before, as_text) != before:
            dim.dim_param = renamed_size(before, as_text)
