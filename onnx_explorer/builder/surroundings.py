"""What inference knows of an existing model's values, in the form in which a builder's `Var`s hold it."""

import functools
from collections import defaultdict
from typing import TypeVar

from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.shapes.infer import inferring
from onnx_explorer.shapes.known import Known, either
from onnx_explorer.shapes.sizes import Names, Number, depends_on_data
from onnx_explorer.shapes.walker import Frame
from onnx_explorer.steps import finish

N = TypeVar("N", bound=Number | None)


class Surroundings:
    """Unlike `Types`, it has the elements of small tensors, and knows which unknown sizes are equal."""

    def __init__(self, model: Model) -> None:
        shapes = input_shapes(model)
        inference = finish(inferring(model, shapes, visit=known_by_id))
        assert isinstance(inference.visited, dict)
        self.findings = inference.findings
        self._known: dict[str, Known] = inference.visited
        self._unknown_sizes: dict[str, str] = {}  # from inference's to the builder's
        self._dimensions = dimension_names(shapes)

    def new_names(self) -> Names:
        """With the symbols that inference gave to the inputs' dimensions."""
        names = Names()
        for name in self._dimensions:
            names.symbol(name)
        return names

    def known(self, value: Value, names: Names) -> Known:
        """`names` come from `new_names`."""

        def adopted(size: N) -> N | str:
            if not (isinstance(size, str) and depends_on_data(size)):
                return size
            if size not in self._unknown_sizes:
                self._unknown_sizes[size] = names.unknown()
            return self._unknown_sizes[size]

        known = self._known.get(value.id, Known())
        if not known.is_typed and value.stated_type:
            return Known(value.stated_type.element)
        if known.contents is not None:
            known = known._replace(contents=tuple(map(adopted, known.contents)))
        return known.with_sizes(lambda size: names.unknown() if size is None else adopted(size))


def known_by_id(top: Frame) -> dict[str, Known]:
    """This runs in the worker. A value in a function gets what holds in all of its calls."""
    seen: dict[str, list[Known]] = defaultdict(list)
    for frame in top.all():
        for value, known in frame.known.items():
            seen[value.id].append(known)
    return {value_id: functools.reduce(either, found) for value_id, found in seen.items()}
