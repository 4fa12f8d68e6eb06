"""Faults in how a model is put together: names, order, operators and versions."""

from collections import Counter
from collections.abc import Iterator

import onnx
from onnx import GraphProto, defs

from onnx_explorer.findings import Finding
from onnx_explorer.model import usage
from onnx_explorer.model.graph import Function, Graph, Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import domain_of
from onnx_explorer.model.schemas import operator_names, runtime_schema, standard_schema
from onnx_explorer.model.traversal import cycles
from onnx_explorer.wording import listing, plural, suggestion, text

_MOST_SUGGESTIONS = 50  # Each one searches every name.


def _error(
    code: str, message: str, hint: str, node: Node | None = None, value: Value | None = None
) -> Finding:
    return Finding("error", code, message, hint, node.id if node else None, value.id if value else None)


def structural_faults(model: Model) -> Iterator[Finding]:
    yield from _versions(model)
    yield from _ends(model.graph)
    yield from _functions(model)
    judged: dict[object, list[Finding]] = {}
    for graph in model.graphs:
        yield from _names(graph)
        yield from _order(graph)
        for node in graph.nodes:
            proto = node.proto
            key = (
                node.op_type,
                node.domain,
                id(graph.opsets),
                tuple(map(bool, node.inputs)),
                tuple(map(bool, node.outputs)),
                node.callee,
            )
            form = (
                key,
                tuple([each.SerializeToString() for each in proto.attribute if not each.HasField("t")]),
                len(proto.attribute),
            )
            if node.bodies or form not in judged:
                judged[form] = list(_operator(node)) if graph.opsets else []
            for each in judged[form]:
                yield Finding(each.severity, each.code, each.message, each.hint, node.id)


def _versions(model: Model) -> Iterator[Finding]:
    proto = model.skeleton
    if not proto.ir_version:
        yield _error(
            "ir-version",
            "The model has no IR version.",
            f"Set ir_version; the installed onnx writes {onnx.IR_VERSION}.",
        )
    elif proto.ir_version > onnx.IR_VERSION:
        yield _error(
            "ir-version",
            f"IR version {proto.ir_version} is newer than the installed onnx's {onnx.IR_VERSION}.",
            "Upgrade onnx, or export with an older version.",
        )
    elif proto.ir_version < 3 and proto.opset_import:
        yield _error(
            "ir-version",
            f"IR version {proto.ir_version} is from before opsets, and the model imports some.",
            "Set ir_version to 3 or more.",
        )
    known = defs.C.schema_version_map()
    for domain, version in model.opsets.items():
        if domain in known and version > known[domain][1]:
            message = f"Opset {version} of {domain or 'ai.onnx'} is newer than the installed onnx's {known[domain][1]}."
            yield Finding(
                "warning", "opset-too-new", message, "It was checked by the older definitions. Upgrade onnx."
            )
    versions = {(domain_of(each.domain), each.version) for each in proto.opset_import}
    for domain, count in Counter(domain for domain, _ in versions).items():
        if count > 1:
            yield Finding(
                "warning",
                "opset-repeated",
                f"Domain {domain or 'ai.onnx'} is imported at {count} versions.",
                "Keep one.",
            )
    for key, count in Counter(text(each.key) for each in proto.metadata_props).items():
        if count > 1:
            yield _error(
                "repeated-metadata", f"The metadata key {key!r} is given {count} times.", "Keep one."
            )


def _ends(graph: Graph) -> Iterator[Finding]:
    proto = graph.proto
    assert isinstance(proto, GraphProto)
    for side, infos in (("Input", proto.input), ("Output", proto.output)):
        for info in infos:
            name, kind = text(info.name), info.type.WhichOneof("value")
            value = graph.values_by_name.get(name)
            tensor = info.type.tensor_type
            if kind is None or (
                kind == "tensor_type" and not (tensor.HasField("elem_type") and tensor.HasField("shape"))
            ):
                lacks = "type" if kind is None or not tensor.elem_type else "rank"
                hint = "Declare it; a size may stay unknown." + " ox.infer_shapes(model) fills it in." * (
                    side == "Output"
                )
                yield _error(
                    "missing-type",
                    f"{side} {name!r} declares no {lacks}.",
                    hint,
                    value.producer if value else None,
                    value,
                )
            if any(dim.dim_value < 0 for dim in tensor.shape.dim):
                message = f"{side} {name!r} has a negative dimension, which is read as an unknown size."
                yield Finding(
                    "warning",
                    "negative-dimension",
                    message,
                    "Give the dimension a name, or leave its size unset.",
                    value=value.id if value else None,
                )


def _functions(model: Model) -> Iterator[Finding]:
    for (domain, name, _), count in Counter(
        (each.domain, each.name, each.overload) for each in model.functions
    ).items():
        if count > 1:
            yield _error(
                "repeated-function", f"The function {domain}.{name} is defined {count} times.", "Keep one."
            )
    calls = {
        each: {top for call in each.calls if isinstance(top := list(call.graph.enclosing())[-1], Function)}
        for each in model.functions
    }
    for function in model.functions:
        callers, pending = set(), list(calls[function])
        while pending and function not in callers:
            if (caller := pending.pop()) not in callers:
                callers.add(caller)
                pending += calls[caller]
        if function in callers:
            yield _error(
                "recursive-function",
                f"The function {function.name} calls itself, and ONNX has no recursion.",
                "Use a Loop.",
                function.calls[-1],
            )
            return


def _names(graph: Graph) -> Iterator[Finding]:
    if not graph.name:
        yield _error(
            "unnamed-graph",
            "The graph has no name, and every graph needs one.",
            "Set graph.name.",
            graph.owner,
        )
    first: dict[str, Value] = {}
    suggestions = 0
    for value in graph.values:
        if value.origin == "undefined":
            user = value.consumers[0] if value.consumers else graph.owner
            near = (
                suggestion(
                    value.name,
                    (name for g in graph.enclosing() for name in g.values_by_name if name != value.name),
                )
                if suggestions < _MOST_SUGGESTIONS
                else ""
            )
            suggestions += 1
            role = f"{user.op_type} takes" if value.consumers and user else "The graph's output is"
            yield _error(
                "undefined-name",
                f"{role} {value.name!r}, which no input, weight or node defines.",
                near.strip() or "Define it, or correct the name.",
                user,
                value,
            )
        elif (earlier := first.setdefault(value.name, value)) is not value or (earlier := _shadowed(value)):  # type: ignore[assignment]
            by = f"node {earlier.producer.id!r}" if earlier.producer else f"an {earlier.origin}"
            yield _error(
                "repeated-name",
                f"{value.name!r} is already defined by {by}, and a name can be defined only once.",
                "Rename one of them.",
                value.producer,
                value,
            )
    names = Counter(node.name for node in graph.nodes if node.name)
    for node in {node.name: node for node in graph.nodes if names[node.name] > 1}.values():
        message = (
            f"{names[node.name]} nodes are named {node.name!r}. That passes onnx's checker, "
            "but ONNX Runtime refuses a repeated node name."
        )
        yield Finding("warning", "repeated-node-name", message, "Rename one with ox.edit.rename.", node.id)


def _shadowed(value: Value) -> Value | None:
    """The value of an outer graph that is already defined where a body's node defines the name again."""
    graph = value.graph
    while value.producer and (owner := graph.owner):
        graph = owner.graph
        outer = graph.values_by_name.get(value.name)
        if (
            outer
            and outer.origin != "undefined"
            and (not outer.producer or outer.producer.position < owner.position)
        ):
            return outer
    return None


def _order(graph: Graph) -> Iterator[Finding]:
    late = [
        (node, value)
        for node in graph.nodes
        for value in node.needs
        if value.graph is graph and value.producer and value.producer.position >= node.position
    ]
    if not late:
        return
    in_cycles: set[Node] = set()
    for cycle in cycles(graph):
        if in_cycles.isdisjoint(cycle):
            path = listing((repr(node.id) for node in cycle), 6)
            yield _error(
                "cycle",
                f"A value depends on itself, through {path}.",
                "Break the cycle; to repeat a step, use a Loop.",
                min(cycle, key=lambda node: node.position),
            )
        in_cycles.update(cycle)
    late = [(node, value) for node, value in late if not (node in in_cycles and value.producer in in_cycles)]
    for node, value in dict(reversed(late)).items():
        assert value.producer
        message = f"The order of the nodes is wrong: this one takes {value.name!r} before {value.producer.id!r} has made it."
        yield _error("node-order", message, "ox.edit.sort(model) puts them in order.", node, value)


def _operator(node: Node) -> Iterator[Finding]:
    domain, opset = node.domain, node.graph.opsets.get(node.domain)
    if opset is None:
        yield _error(
            "opset-missing",
            f"{node.op_type} is in domain {domain or 'ai.onnx'!r}, which is not imported.",
            "Add the domain to opset_import.",
        )
    elif callee := node.callee:
        for side, found, most in (
            ("input", node.inputs, callee.inputs),
            ("output", node.outputs, callee.outputs),
        ):
            if len(found) > len(most):
                yield _error(
                    f"{side}-count",
                    f"The call has {plural(len(found), side)}, and its function has {len(most)}.",
                    "Remove the rest.",
                )
    elif schema := standard_schema(node.op_type, domain, opset):
        yield from (_error(*each) for each in usage.misuses(node.proto, schema))
    elif schema := runtime_schema(node.op_type, domain, opset):
        message = f"{node.op_type} is ONNX Runtime's own operator, and other runtimes may lack it."
        if domain:
            yield Finding("info", "runtime-operator", message, "")
        else:
            yield _error(
                "runtime-operator",
                f"{message} The standard allows no such operator in the default domain.",
                "For other runtimes, export without ONNX Runtime's optimisations.",
            )
        yield from (Finding("warning", *each) for each in usage.misuses(node.proto, schema))
    elif domain in defs.C.schema_version_map():
        yield _error(*usage.unknown_operator(node.op_type, domain, opset))
    elif domain in operator_names():
        yield Finding("warning", *usage.unknown_operator(node.op_type, domain, opset))
    else:
        message = (
            f"{domain}.{node.op_type} is a custom operator that neither onnx nor ONNX Runtime knows, "
            "so it was not checked."
        )
        yield Finding("warning", "custom-operator", message, "To run it, pass its library with libraries=.")
