"""`ox.edit.insert`."""

from collections.abc import Sequence

from onnx_explorer.arguments import one_or_several
from onnx_explorer.edit.changes import is_used
from onnx_explorer.edit.splicing.newer_opset import at_needed_opset
from onnx_explorer.edit.splicing.sites import converted_twin
from onnx_explorer.edit.splicing.splice import Make, Splice, check_callable, naming, takes
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model


def insert(model: ModelSource, value: str | Value | Sequence[str | Value], make: Make) -> Model:
    """Give the users of a value, or of each of several, what `make(b, value)` builds from it.

        ox.edit.insert(model, "logits", lambda b, x: b.op.Clip(x, -20, 20))

    `b` is a builder. An output keeps its name, and now gives the new value. After an input,
    `b.input(x.name, "uint8", shape)` declares what is fed from now on.
    """
    original = load(model)
    check_callable(make, "lambda b, x: b.op.Clip(x, 0, 6)")
    if not takes(make, 1):
        raise Error("The function must take the builder and the value, as lambda b, x: b.op.Relu(x) does.")
    values = list(dict.fromkeys(map(original.value, one_or_several(value))))
    if not values:
        raise Error("The list of values is empty, so nothing would be inserted.")

    def edit(current: Model) -> Model:
        if current is original:
            return _inserted(current, values, make)
        return _inserted(current, [converted_twin(current, each) for each in values], make)

    return at_needed_opset(original, edit)


def _inserted(model: Model, values: Sequence[Value], make: Make) -> Model:
    splice = Splice(model)
    changed = []
    for value in values:
        with naming(f"Cannot insert after {value.id!r}"):
            changed.append(_insert_after(splice, value, make))
    if not any(changed):
        raise Error("The function gave nothing new, so nothing would change. Return the new value.")
    return splice.finish()


def _insert_after(splice: Splice, value: Value, make: Make) -> bool:
    """Whether anything changes."""
    if not is_used(value):
        raise Error("Nothing uses it. Make it an output first, with ox.extract(model, outputs=...).")
    near = [value.producer] if value.producer else []
    built = splice.build(make, [value], [value], near)
    if built is None:
        return False
    if len(built.results) != 1:
        raise Error(f"The function returned {len(built.results)} values. Return the one that its users get.")
    (new,) = built.results
    splice.adopt(built)
    if new.name == value.name:
        return bool(built.holder.input)
    splice.note_types(value, new, None)
    splice.transaction.insert(value.graph, built.holder.node)
    splice.transaction.rewire(value, new.name)
    return True
