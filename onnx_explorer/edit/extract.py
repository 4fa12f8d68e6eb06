"""`ox.extract`: a part of a model as a model of its own."""

from collections.abc import Mapping, Sequence

from onnx_explorer.arguments import one_or_several
from onnx_explorer.edit.changes import End
from onnx_explorer.edit.hoisting import hoisted
from onnx_explorer.edit.pruning import keep_functions_of, keep_only
from onnx_explorer.edit.stored_types import new_end
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import keep
from onnx_explorer.model.traversal import Reached, border, upstream
from onnx_explorer.patterns.groups import ModelGroup, find_group, group_ids
from onnx_explorer.patterns.module_paths import nodes_by_module
from onnx_explorer.shapes.held_sizes import computed_sizes, store_held_sizes
from onnx_explorer.shapes.infer import Types, inferring
from onnx_explorer.shapes.sizes import Size
from onnx_explorer.steps import finish
from onnx_explorer.wording import text

Ids = str | Value | Sequence[str | Value]


def extract(
    model: ModelSource,
    inputs: Ids | None = None,
    outputs: Ids | None = None,
    *,
    group: str | Node | ModelGroup | None = None,
) -> Model:
    """The part that computes `outputs` from `inputs`, or one `group`, by its id in `ox.groups`.

    Left out, `outputs` are those of the graph that `inputs` are in. Any inputs that the part still needs are kept.
    A cut inside a branch computes as if it were taken; inside a Loop or Scan it is one pass, fed the body's inputs.
    """
    model = load(model)
    if group is not None:
        if inputs is not None or outputs is not None:
            raise Error("Give either group= or inputs and outputs, not both.")
        inputs, outputs = _ends_of_group(model, group)
    given = _values(model, [] if inputs is None else inputs)
    if outputs is None:
        innermost = max((value.graph for value in given), key=_depth, default=model.graph)
        outputs = innermost.outputs
    wanted = _values(model, outputs)
    if not wanted:
        raise Error("The part would have no output. Name at least one value in outputs=.")
    if not all(value.graph.is_main for value in (*given, *wanted)):
        model, given, wanted = hoisted(model, given, wanted)
    inference = finish(inferring(model, input_shapes(model), visit=computed_sizes))
    assert isinstance(inference.visited, dict)
    return _with_rank_warnings(cut(model, given, wanted, Types(model, inference), inference.visited))


def _with_rank_warnings(part: Model) -> Model:
    """onnx's checker wants a rank at each end. Where it depends on data, any that we wrote would be false."""
    findings = tuple(
        Finding(
            "warning",
            "unknown-rank",
            f"The rank of {value.id!r} cannot be inferred. ONNX Runtime needs none, but onnx's checker does.",
            "Cut at another value, or fix the inputs' sizes first with ox.edit.set_input_shapes.",
            value=value.id,
        )
        for value in dict.fromkeys((*part.inputs, *part.outputs))
        if value.dtype is not None and value.shape is None
    )
    if not findings:
        return part
    return Draft(part).finish().with_findings(findings)


def _depth(graph: Graph) -> int:
    return len(list(graph.enclosing()))


def cut(
    model: Model,
    given: list[Value],
    wanted: list[Value],
    types: Types,
    held: Mapping[str, list[Size]] | None = None,
) -> Model:
    """The part of the main graph that computes `wanted` from `given`, and from any inputs that it still needs.

    `held` has the elements of values that are worked out from sizes. A new input keeps its own as metadata.
    """
    transaction = Transaction(model)
    nodes, values = upstream(wanted, until=set(given))
    fed = list(dict.fromkeys([*given, *(value for value in model.inputs if value in values)]))
    inputs, outputs = dict(transaction.inputs), dict(transaction.outputs)

    def as_end(value: Value) -> End:
        if value.origin == "input":
            return End(value, inputs[value])
        if value in outputs and not types.known(value).is_typed:
            return End(value, outputs[value])
        return new_end(value, types)

    def as_input(value: Value) -> End:
        end = as_end(value)
        if held and value.name in held and value.origin != "input":
            store_held_sizes(end.info, held[value.name], model)
        return end

    keep_only(transaction, model.graph, Reached(nodes, values.difference(given)))
    keep_functions_of(transaction, nodes)
    defaults = [end for end in transaction.inputs if end.value.origin == "initializer"]
    transaction.inputs = [*map(as_input, fed), *defaults]
    transaction.outputs = list(map(as_end, wanted))

    proto = transaction.draft.proto
    end_names = {value.name for value in (*fed, *wanted)}
    keep(proto.graph.value_info, (text(info.name) not in end_names for info in proto.graph.value_info))
    del proto.training_info[:]
    return transaction.commit(infer_shapes=False).model


def _ends_of_group(model: Model, given: object) -> tuple[list[Value], list[Value]]:
    name, group = find_group(model, given)
    module = nodes_by_module(model).get(name, [])
    if group is None:
        return border(module, model.graph)
    if group.graph:
        return list(group.graph.inputs) or group.takes, list(group.graph.outputs)
    folding = group_ids(model).tree.folding
    standing = {unit.node for unit in group.units}
    if standing == {node for node in module if folding.unit_of(node).node is node}:
        return border(module, model.graph)  # Its names also tell which of the folded nodes are its own.
    entering, leaving = border(group.own_nodes, group.units[0].node.graph)
    # Shape arithmetic is folded into its first user, so some that is here serves later groups too.
    results = [value for value in leaving if not folding.is_plumbing(value)] or leaving
    needed = upstream(results, until=set(entering)).values
    return [value for value in entering if value in needed], results


def _values(model: Model, ids: Ids) -> list[Value]:
    values = [model.value(each) for each in one_or_several(ids)]
    for value in values:
        if not value.graph.outermost.is_main:
            raise Error(
                f"{value.id!r} is inside a function, where each call gives it another meaning. "
                "Use ox.edit.inline_functions first."
            )
    return list(dict.fromkeys(values))
