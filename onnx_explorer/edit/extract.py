"""`ox.extract`: a part of a model as a model of its own."""

from collections.abc import Sequence
from typing import Any

from onnx_explorer.arguments import one_or_several
from onnx_explorer.edit.common import keep_only
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import keep, typed_info
from onnx_explorer.model.renaming import unused_name
from onnx_explorer.model.traversal import border, graphs_within, upstream
from onnx_explorer.patterns.groups import find_group, groups_of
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
        hosts = {node.id: [node] for node in model.nodes if node.bodies or node.callee}
        inputs, outputs = border(find_group(hosts | groups_of(model), group), model.graph)
    given = _values(model, inputs or [])
    wanted = _values(model, model.outputs if outputs is None else outputs)
    if not wanted:
        raise Error("The part would have no output. Name at least one value in outputs=.")
    return cut(model, given, wanted, infer_types(model))


def _values(model: Model, ids: Ids) -> list[Value]:
    values = [model.value(each) for each in one_or_several(ids)]
    for value in values:
        if value.graph is not model.graph:
            advice = (
                "Cut at the node around it." if value.graph.owner else "Use ox.edit.inline_functions first."
            )
            raise Error(
                f"{value.id!r} is inside a body or function, where a model cannot begin or end. {advice}"
            )
    return list(dict.fromkeys(values))


def declare(infos: Any, value: Value, types: Types) -> None:
    known = types.known(value)
    if not known.is_typed:
        known = Known.of_type(value.graph.declared_type(value.name))
    if not known.is_typed:
        raise Error(
            f"The type of {value.id!r} cannot be inferred, so the model cannot be cut there. "
            "ox.infer_shapes(model).findings say why."
        )
    infos.append(typed_info(value.name, known.type_proto()))


def cut(model: Model, given: list[Value], wanted: list[Value], types: Types) -> Model:
    main, draft = model.graph, Draft(model)
    graph = draft.proto.graph
    nodes, values = upstream(wanted, until=set(given))
    fed = [*given, *(value for value in main.inputs if value in values and value not in given)]
    # A node can stay for one of its outputs while another is cut off and fed.
    for value in (each for each in given if each.producer in nodes):
        assert value.producer
        draft.node(value.producer).output[value.producer.outputs.index(value)] = unused_name(
            f"{value.name}_unused", main.values_by_name
        )
    keep_only(graph, main, nodes, values - set(given))
    original = {text(info.name): info for info in (*model.skeleton.graph.output, *model.skeleton.graph.input)}
    defaults = [info for info in graph.input if main.values_by_name[text(info.name)].origin == "initializer"]
    del graph.input[:], graph.output[:]
    for infos, ends in ((graph.input, fed), (graph.output, wanted)):
        for value in ends:
            if value.origin == "input" or (value in main.outputs and not types.known(value).is_typed):
                infos.append(original[value.name])
            else:
                declare(infos, value, types)
    graph.input.extend(defaults)
    stated = {value.name for value in (*fed, *wanted)}
    keep(graph.value_info, (text(info.name) not in stated for info in graph.value_info))
    called = {each for node in nodes if node.bodies or node.callee for each in graphs_within([node])}
    keep(draft.proto.functions, (function in called for function in model.functions))
    del draft.proto.training_info[:]
    return draft.finish()
