"""Copy the nodes of bodies into the main graph, so that a model can be cut at values that were inside them."""

from collections.abc import Mapping

from onnx import GraphProto

from onnx_explorer.builder.name_pool import NamePool
from onnx_explorer.edit.stored_types import new_end
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import nested, typed_info
from onnx_explorer.model.renaming import defined_in, rename_values
from onnx_explorer.model.traversal import Reached, graphs_within, running_order, upstream
from onnx_explorer.shapes.infer import Types, infer_types

_FIRST_IR_WITH_PLAIN_WEIGHTS = 4  # Before it, each initializer must be an input too.


def hoisted(model: Model, given: list[Value], wanted: list[Value]) -> tuple[Model, list[Value], list[Value]]:
    """A model whose main graph also computes `wanted` from `given`, and those values in it."""
    needed = upstream(wanted, until=set(given))
    _check_given(given, needed)
    needed.values.update(given)
    graphs = {value.graph for value in needed.values}
    bodies = [graph for graph in model.graphs[1:] if graph in graphs]
    pool = NamePool(value.name for value in model.values_by_id.values())
    names = _names_in_main(model, bodies, pool)
    types = infer_types(model)

    draft = Draft(model)
    main = draft.proto.graph
    for body in bodies:
        main.MergeFrom(_needed_part(body, needed, set(given), names, types))
    if any(body.initializers for body in bodies):
        draft.proto.ir_version = max(model.ir_version, _FIRST_IR_WITH_PLAIN_WEIGHTS)
    _end_shadowing(main, pool)
    flat = draft.finish()

    def in_flat(values: list[Value]) -> list[Value]:
        return [flat.graph.values_by_name[names[value]] for value in values]

    return flat, in_flat(given), in_flat(wanted)


def _check_given(given: list[Value], needed: Reached) -> None:
    kept_whole = set(graphs_within(needed.nodes))
    for value in given:
        if value.graph.owner and value.graph in kept_whole:
            raise Error(
                f"{value.id!r} is inside a body of {value.graph.owner.id!r}, which the outputs need whole, "
                "so it cannot be fed. Choose outputs inside that body too."
            )


def _names_in_main(model: Model, bodies: list[Graph], pool: NamePool) -> dict[Value, str]:
    """A value keeps its name unless the main graph or an earlier body has it."""
    names = {value: value.name for value in model.graph.values}
    taken = set(names.values())
    for body in bodies:
        for value in body.values:
            names[value] = pool.fresh(value.name) if value.name in taken else value.name
            taken.add(value.name)
    return names


def _needed_part(
    body: Graph, needed: Reached, given: set[Value], names: Mapping[Value, str], types: Types
) -> GraphProto:
    """What the main graph gains from one body. The body's inputs and the given values become inputs."""
    assert isinstance(body.proto, GraphProto)
    part = GraphProto(node=[node.proto for node in running_order(body) if node in needed.nodes])
    weights = set()
    for value in body.values:
        if value not in needed.values:
            continue
        if value.origin == "input" or (value in given and value.producer not in needed.nodes):
            part.input.append(new_end(value, types).info)
        elif value.origin == "initializer":
            weights.add(value.name)
        elif body.declared_type(value.name) is not None:
            part.value_info.append(typed_info(value.name, value.declared_type))
    part.initializer.extend(each for each in body.proto.initializer if each.name in weights)
    part.sparse_initializer.extend(
        each for each in body.proto.sparse_initializer if each.values.name in weights
    )
    visible = [value for value in (*body.captured, *body.values) if value in names]
    rename_values(part, {value.name: names[value] for value in visible})
    return part


def _end_shadowing(main: GraphProto, pool: NamePool) -> None:
    """A body that stays may not define a name that the main graph now has."""
    taken = defined_in(main)
    for body in list(nested([main]))[1:]:
        assert isinstance(body, GraphProto)
        clashes = sorted(defined_in(body) & taken)
        if clashes:
            rename_values(body, {name: pool.fresh(name) for name in clashes})
