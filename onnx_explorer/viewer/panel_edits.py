"""Each edit that the panel offers: its words, its call of the public interface, and that call as code."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from onnx_explorer import edit
from onnx_explorer.edit.extract import extract
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import Dim, shape_text
from onnx_explorer.render import edit_controls as ask
from onnx_explorer.render.panel.edit_forms import attribute_as_typed, shape_as_typed
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.metrics import printable
from onnx_explorer.shapes.infer import Types
from onnx_explorer.viewer import edit_sketches
from onnx_explorer.viewer.edit_history import Edit
from onnx_explorer.viewer.typed_edits import attribute_value, shape_value, size_value
from onnx_explorer.wording import shorten

_LONGEST_NAME = 80


def edit_for(request: ask.EditRequest, subject: Subject) -> Edit | None:
    """None if it asks for what the model has already.

    Only the sketch holds nodes and values. The rest goes by id, as the code does.
    """
    model, types = subject.model, subject.types or Types()
    match request:
        case ask.Rename("node", node, typed):
            return _rename(model.node(node), typed)
        case ask.Rename("value", value, typed):
            return _rename(model.value(value), typed)
        case ask.SetAttribute(node, name, typed):
            return _set_attribute(model.node(node), name, typed)
        case ask.SetInputShape(value, typed):
            return _set_shape(model.value(value), typed)
        case ask.SetDimension(dimension, typed):
            return _set_dimension(dimension, typed)
        case ask.SetOutput(value, on):
            return _set_output(model, types, model.value(value), on)
        case ask.Cut(value, keep):
            return _cut(model, types, model.value(value), keeps_before=keep == "before")
        case ask.Bypass(node, position):
            return _bypass(model.node(node), position)
        case ask.Remove(node):
            return _remove(model, types, model.node(node))
        case ask.Fix():
            return _fix(request, subject.findings)
        case ask.FixAll():
            return _fix_all()
    raise NotImplementedError(request)


def _literal(value: object) -> str:
    """Python that gives a plain value. Text is always quoted, so no name from a model can become code."""
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value)


def _call(words: str, name: str, *arguments: object, sketch: Callable[[Model], Model] | None = None) -> Edit:
    """A function of `ox.edit`, with plain values after the model."""
    written = ", ".join(map(_literal, arguments))
    return Edit(
        words,
        code=lambda model: f"ox.edit.{name}({model}, {written})",
        make=lambda model: getattr(edit, name)(model, *arguments),
        sketch=sketch,
    )


def _named(name: str) -> str:
    return printable(shorten(name, _LONGEST_NAME))


def _rename(part: Node | Value, typed: str) -> Edit | None:
    name, part_id = typed.strip(), part.id
    if part.name in (typed, name):
        return None
    if not name:
        raise Error("A name cannot be empty. Type the new one.")
    # A bare id would also mean a node, value or dimension that shares it.
    getter = "node" if isinstance(part, Node) else "value"
    return Edit(
        f"Rename {_named(part_id)} to {_named(name)}",
        code=lambda model: f"ox.edit.rename({model}, {{{model}.{getter}({part_id!r}): {name!r}}})",
        make=lambda model: edit.rename(model, {getattr(model, getter)(part_id): name}),
    )


def _set_attribute(node: Node, name: str, typed: str) -> Edit | None:
    if typed.strip() == attribute_as_typed(node.written_attributes().get(name)):
        return None
    value = attribute_value(typed, node, name)
    if value is None:
        words = f"Unset {_named(name)} of {_named(node.id)}"
    else:
        words = f"Set {_named(name)} of {_named(node.id)} to {_named(typed.strip())}"
    sketch = partial(edit_sketches.with_attribute, node=node, name=name, value=value)
    return _call(words, "set_attribute", node.id, name, value, sketch=None if value is None else sketch)


def _set_shape(value: Value, typed: str) -> Edit | None:
    if typed.strip() == shape_as_typed(value):
        return None
    shape = shape_value(typed, value.name)
    if tuple(shape) == value.shape:
        return None
    return _resize(f"Make {_named(value.name)} {_named(shape_text(tuple(shape)))}", value.name, shape)


def _set_dimension(dimension: str, typed: str) -> Edit | None:
    size = size_value(typed, repr(dimension)) if typed.strip() else None
    if size is None or size == dimension:
        return None
    return _resize(f"Set {_named(dimension)} to {_named(str(size))}", dimension, size)


def _resize(words: str, key: str, size: int | Sequence[Dim]) -> Edit:
    shapes = {key: size}
    return _call(words, "set_input_shapes", shapes, sketch=partial(edit_sketches.with_shapes, shapes=shapes))


def _set_output(model: Model, types: Types, value: Value, on: bool) -> Edit | None:
    if on == (value in model.outputs):
        return None
    if not value.graph.is_main:
        raise Error(
            f"{value.id!r} is inside a body or function, so it cannot be an output. Trace the model to see it."
        )
    value_id = value.id

    def outputs(model: Model) -> list[Value]:
        if on:
            return [*model.outputs, model.value(value_id)]
        return [each for each in model.outputs if each.id != value_id]

    def outputs_as_code(model: str) -> str:
        if on:
            return f"[*{model}.outputs, {value_id!r}]"
        return f"[each for each in {model}.outputs if each.id != {value_id!r}]"

    return Edit(
        f"Make {_named(value_id)} an output" if on else f"Drop the output {_named(value_id)}",
        code=lambda model: f"ox.extract({model}, {model}.inputs, {outputs_as_code(model)})",
        make=lambda model: extract(model, model.inputs, outputs(model)),
        sketch=partial(edit_sketches.between, types=types, given=model.inputs, wanted=outputs(model)),
    )


def _cut(model: Model, types: Types, value: Value, keeps_before: bool) -> Edit:
    ids = [value.id]
    if keeps_before:
        words, end = f"End at {_named(value.id)}", "outputs"
        sketch = partial(edit_sketches.between, types=types, given=[], wanted=[value])
    else:
        words, end = f"Start at {_named(value.id)}", "inputs"
        sketch = partial(edit_sketches.between, types=types, given=[value], wanted=model.outputs)
    return Edit(
        words,
        code=lambda model: f"ox.extract({model}, {end}={ids!r})",
        make=lambda model: extract(model, outputs=ids) if keeps_before else extract(model, inputs=ids),
        sketch=sketch if value.graph.is_main else None,
    )


def _bypass(node: Node, position: int) -> Edit:
    source = dict(enumerate(node.inputs)).get(position)
    sketch = None
    if source and node.first_output:
        sketch = partial(edit_sketches.bypassed, node=node, result=node.first_output, source=source)
    positions = [position] if position else []
    return _call(f"Bypass {_named(node.id)}", "bypass_node", node.id, *positions, sketch=sketch)


def _remove(model: Model, types: Types, node: Node) -> Edit:
    sketch = None
    if node.graph.is_main and set(node.makes).isdisjoint(model.outputs):
        sketch = partial(edit_sketches.without, types=types, node=node)
    return _call(f"Remove {_named(node.id)}", "remove_node", node.id, sketch=sketch)


def _fix(request: ask.Fix, findings: Sequence[Finding]) -> Edit:
    asked = (ask.Fix(each.code, each.message, each.node, each.value) for each in findings)
    finding = dict(zip(asked, findings, strict=True)).get(request)
    if finding is None:
        raise Error("This finding is out of date. Try again.")
    fields = {"node": finding.node, "value": finding.value, "field_name": finding.field_name}
    arguments = [repr(each) for each in (finding.severity, finding.code, finding.message)]
    arguments += [f"{name}={given!r}" for name, given in fields.items() if given]
    place = finding.node or finding.value
    return Edit(
        f"Fix {finding.code} at {_named(place)}" if place else f"Fix {finding.code}",
        code=lambda model: f"ox.edit.fix({model}, ox.Finding({', '.join(arguments)}))",
        make=lambda model: edit.fix(model, finding),
    )


def _fix_all() -> Edit:
    # Imported here, so that no other edit waits for the runtime.
    from onnx_explorer.analysis.check.check import check

    return Edit(
        "Fix all that has a safe repair",
        code=lambda model: f"ox.edit.fix({model}, ox.check({model}))",
        make=lambda model: edit.fix(model, check(model)),
    )
