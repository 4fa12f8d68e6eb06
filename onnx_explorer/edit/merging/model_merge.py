"""`ox.edit.merge`."""

from collections.abc import Iterable, Mapping

from onnx import GraphProto, ModelProto, helper

from onnx_explorer.edit.ir_versions import with_plain_weights
from onnx_explorer.edit.merging.common_opsets import in_common_opsets
from onnx_explorer.edit.merging.link_reading import GivenLinks, Links, read_links
from onnx_explorer.edit.merging.link_types import LinkedSizes
from onnx_explorer.edit.merging.name_clashes import NewNames, settle_functions
from onnx_explorer.edit.merging.scope_clashes import keep_scopes_apart, labels_of
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import all_tensors, domain_of, keep, opsets_of
from onnx_explorer.model.renaming import unused_name
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.wording import text

_FIRST_OPSET_WITH_ANY_IDENTITY = 16


def merge(first: ModelSource, second: ModelSource, links: GivenLinks) -> Model:
    """One model that runs `first` and then `second`. `links` maps outputs of `first` to inputs of `second`.

    The inputs and outputs that are not linked remain. An input or inner value of `first` can be linked too.
    The result's `findings` say which input or output had to be renamed, and which size had to be fixed.
    """
    first, second = load(first), load(second)
    title = f"{first.source.name or first.title} + {second.source.name or second.title}"
    labels = labels_of(first, second)
    for role, model in (("first", first), ("second", second)):
        if model.skeleton.training_info:
            raise Error(
                f"The {role} model has training graphs, which cannot be merged. Export it without them."
            )
    first, second = with_plain_weights(first), with_plain_weights(second)
    by_input = read_links(first, second, links)
    sizes = LinkedSizes(first, second, by_input)
    first, second = in_common_opsets(first, second)
    names = NewNames(first, second, by_input)

    ours, theirs = Transaction(first), Transaction(second)
    sizes.write(ours.draft.proto, theirs.draft.proto)
    keep_scopes_apart(ours.draft, theirs.draft, labels)
    new_links = {
        _new_name(second, names.of_second, target): _new_name(first, names.of_first, source)
        for target, source in by_input.items()
    }
    joined = _joined(_renamed(ours, names.of_first), _renamed(theirs, names.of_second), new_links)
    merged = _without_relays(joined, new_links)
    _check_conflicts(merged, first, second)

    draft = Draft(merged.twin(Source(title)))
    if not first.skeleton.graph.value_info and not second.skeleton.graph.value_info:
        infos, sources = draft.proto.graph.value_info, set(new_links.values())
        keep(infos, (text(info.name) in sources for info in infos))
    return draft.finish().with_findings([*merged.findings, *sizes.findings, *names.findings])


def _new_name(model: Model, names: Mapping[Node | Value, str], old: str) -> str:
    return names.get(model.graph.values_by_name[old], old)


def _renamed(transaction: Transaction, names: Mapping[Node | Value, str]) -> Model:
    for part, name in names.items():
        transaction.rename(part, name)
    return transaction.commit(infer_shapes=False).model


def _joined(first: Model, second: Model, links: Links) -> Model:
    """Two models with no name in common as one, with an Identity, a *relay*, for each link."""
    draft, incoming = Draft(first), Draft(second)
    for tensor in all_tensors(incoming.proto):
        payload = second.weights.payload(tensor)
        if payload:
            draft.attach(tensor, payload)
    settle_functions(draft, incoming)
    _join_graphs(draft.proto.graph, incoming.proto.graph, links)
    _join_headers(draft.proto, incoming.proto)
    return draft.finish()


def _join_graphs(graph: GraphProto, other: GraphProto, links: Links) -> None:
    sources = set(links.values())
    inner = {text(name) for node in graph.node for name in node.output}
    stated = {info.name for info in graph.value_info}
    # What follows a custom operator can be inferred only from the type that its output declared.
    graph.value_info.extend(
        info for info in graph.output if text(info.name) in sources & inner and info.name not in stated
    )
    keep(graph.output, (text(info.name) not in sources for info in graph.output))
    graph.node.extend(helper.make_node("Identity", [source], [target]) for target, source in links.items())
    graph.node.extend(other.node)
    graph.input.extend(info for info in other.input if text(info.name) not in links)
    graph.output.extend(other.output)
    graph.initializer.extend(each for each in other.initializer if text(each.name) not in links)
    graph.sparse_initializer.extend(
        each for each in other.sparse_initializer if text(each.values.name) not in links
    )
    graph.value_info.extend(other.value_info)
    graph.quantization_annotation.extend(other.quantization_annotation)


def _join_headers(proto: ModelProto, other: ModelProto) -> None:
    proto.ir_version = max(proto.ir_version, other.ir_version)
    proto.functions.extend(other.functions)
    imported = opsets_of(proto.opset_import)
    proto.opset_import.extend(each for each in other.opset_import if domain_of(each.domain) not in imported)
    devices = {each.name for each in proto.configuration}
    proto.configuration.extend(each for each in other.configuration if each.name not in devices)
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    taken = {*metadata, *(entry.key for entry in other.metadata_props)}
    for entry in other.metadata_props:
        if entry.key not in metadata:
            proto.metadata_props.append(entry)
        elif entry.value != metadata[entry.key]:
            proto.metadata_props.add(key=unused_name(text(entry.key), taken), value=entry.value)


def _without_relays(joined: Model, links: Links) -> Model:
    """One stays only where the second model gives its input as an output."""
    transaction = Transaction(joined)
    values = joined.graph.values_by_name
    for target, source in links.items():
        relay = values[target].producer
        assert relay
        if values[target] not in joined.outputs:
            transaction.rewire(values[target], values[source])
            transaction.remove(relay)
        elif "" not in opsets_of(transaction.draft.proto.opset_import):
            transaction.draft.proto.opset_import.add(domain="", version=_FIRST_OPSET_WITH_ANY_IDENTITY)
    return transaction.commit(infer_shapes=True).model


def _check_conflicts(merged: Model, first: Model, second: Model) -> None:
    """An input may declare less than its users need. A conflict that either model had alone is let through."""
    conflicts = _conflicts(merged.findings)
    if not conflicts:
        return
    before = [each for model in (first, second) for each in _conflicts(infer_types(model).findings)]
    if len(conflicts) > len(before):
        known = {each.message for each in before}
        conflict = next((each for each in conflicts if each.message not in known), conflicts[-1])
        raise Error(
            f"Once the models are linked, node {conflict.node!r} cannot take its inputs. {conflict.message} "
            "Make the linked value fit first, with ox.edit.insert."
        )


def _conflicts(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.is_conflict]
