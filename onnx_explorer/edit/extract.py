"""`ox.extract`: a part of a model as a model of its own."""

from collections.abc import Iterable, Sequence
from typing import Any

from onnx_explorer.arguments import one_or_several
from onnx_explorer.edit.common import typed_info, unused_name, value_of
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.cutting import constant_values, keep, keep_only, needed_for
from onnx_explorer.model.derive import Draft
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.groups import find_group, groups_of
from onnx_explorer.model.model import Model
from onnx_explorer.model.order import run_order
from onnx_explorer.model.within import graphs_within
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.shapes.known import Known
from onnx_explorer.wording import text

Ids = str | Value | Sequence[str | Value]


def extract(
    model: ModelSource, inputs: Ids | None = None, outputs: Ids | None = None, *, group: str | None = None
) -> Model:
    """The part that computes `outputs` from `inputs`, or one `group`, such as "encoder/layer.0".

    Left out, `outputs` are the model's. Any of the model's inputs that the part still needs are kept.
    """
    model = load(model)
    if group is not None:
        if inputs is not None or outputs is not None:
            raise Error("Give either group= or inputs and outputs, not both.")
        if not isinstance(group, str):
            raise Error('group is the path of one group, such as "encoder/layer.0".')
        hosts = {node.id: [node] for node in model.nodes if node._bodies or node._callee}
        inputs, outputs = border_of(model, find_group(hosts | groups_of(model), group))
    given = _values(model, inputs or [])
    wanted = _values(model, model.outputs if outputs is None else outputs)
    if not wanted:
        raise Error("The part would have no output. Name at least one value in outputs=.")
    return cut(model, given, wanted, infer_types(model))


def border_of(model: Model, nodes: Iterable[Node]) -> tuple[list[Value], list[Value]]:
    """What enters some top-level nodes and what leaves them, leaving out constants."""
    order, inside, main = run_order(model._index.main)[0], set(nodes), model._index.main
    constants = constant_values(order) | set(main.initializers)
    needed_outside = {value for node in order if node not in inside for value in node._needs()} | set(
        main.outputs
    )
    members = [node for node in order if node in inside]
    entering = (
        v for node in members for v in node._needs() if v.producer not in inside and v not in constants
    )
    leaving = [v for node in members for v in node.outputs if v and v in needed_outside]
    return list(dict.fromkeys(entering)), [v for v in leaving if v not in constants] or leaving


def _values(model: Model, ids: Ids) -> list[Value]:
    values = [value_of(model, each) for each in one_or_several(ids)]
    for value in values:
        if value._graph is not model._index.main:
            advice = (
                "Cut at the node around it." if value._graph._owner else "Use ox.edit.inline_functions first."
            )
            raise Error(
                f"{value.id!r} is inside a body or function, where a model cannot begin or end. {advice}"
            )
    return list(dict.fromkeys(values))


def declare(infos: Any, value: Value, types: Types) -> None:
    known = types.known(value)
    if not known.is_typed:
        known = Known.of_type(value._graph._declared_type(value.name))
    if not known.is_typed:
        raise Error(
            f"The type of {value.id!r} cannot be inferred, so the model cannot be cut there. "
            "ox.infer_shapes(model).findings say why."
        )
    typed_info(infos, value.name, known.type_proto())


def cut(model: Model, given: list[Value], wanted: list[Value], types: Types) -> Model:
    main, draft = model._index.main, Draft(model)
    graph = draft.proto.graph
    nodes, values = needed_for(main, wanted, set(given))
    fed = [*given, *(value for value in main.inputs if value in values and value not in given)]
    # A node can stay for one of its outputs while another is cut off and fed.
    for value in (each for each in given if each.producer in nodes):
        assert value.producer
        draft.node(value.producer).output[value.producer.outputs.index(value)] = unused_name(
            f"{value.name}_unused", main._names
        )
    keep_only(graph, main, nodes, values - set(given))
    original = {text(info.name): info for info in (*model._proto.graph.output, *model._proto.graph.input)}
    defaults = [info for info in graph.input if main._names[text(info.name)]._origin == "initializer"]
    del graph.input[:], graph.output[:]
    for infos, ends in ((graph.input, fed), (graph.output, wanted)):
        for value in ends:
            if value._origin == "input" or (value in main.outputs and not types.known(value).is_typed):
                infos.append(original[value.name])
            else:
                declare(infos, value, types)
    graph.input.extend(defaults)
    stated = {value.name for value in (*fed, *wanted)}
    keep(graph.value_info, (text(info.name) not in stated for info in graph.value_info))
    called = {each for node in nodes if node._bodies or node._callee for each in graphs_within(node)}
    keep(draft.proto.functions, (function in called for function in model.functions))
    del draft.proto.training_info[:]
    return draft.finish()
