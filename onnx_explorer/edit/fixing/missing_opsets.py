"""Importing a domain that a model uses, where its nodes leave no doubt about the version."""

from collections.abc import Sequence
from itertools import groupby

from onnx import defs

from onnx_explorer.edit.fixing.repair import Repair
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import opset_imports, opsets_of
from onnx_explorer.model.schemas import find_schema, newest_version
from onnx_explorer.model.traversal import walk
from onnx_explorer.model.usage import misuses
from onnx_explorer.ort_info import newest_opset
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.wording import all_of

_OLDEST_OPSET = 7  # ONNX Runtime runs no older one.
_MOST_INFERENCES = 6
_SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")
# The opsets from which a node that is written in the same way computes something else.
_NEW_MEANINGS = dict.fromkeys(_SOFTMAXES, 13) | {"RoiAlign": 16, "DFT": 20, "GroupNormalization": 21}


def for_missing_opset(model: Model, finding: Finding) -> Repair | None:
    """A finding with no node says that the model imports nothing at all."""
    versions = _missing_versions(model)
    if finding.node is not None:
        node = model.nodes_by_id.get(finding.node)
        versions = {domain: each for domain, each in versions.items() if node and domain == node.domain}
    elif any(node.domain and not (node.callee or node.schema) for node in model.walk()):
        return None  # The file may be cut short, and have lost the function that this node calls.
    known = {domain: version for domain, version in versions.items() if version}
    if not known or len(known) < len(versions):
        return None
    imports = all_of([f"{domain or 'ai.onnx'!r} at version {version}" for domain, version in known.items()])
    return Repair(f"imports {imports}", _import, tuple(known.items()))


@once_per_model
def _missing_versions(model: Model) -> dict[str, int | None]:
    """For each domain that the model or a function uses without importing it. None where there is doubt."""
    nodes: dict[str, list[Node]] = {}
    stated: dict[str, set[int]] = {}
    missing: dict[str, None] = {}
    holders = [(model.graph, model.opsets)]
    holders += [(each, opsets_of(each.proto.opset_import)) for each in model.functions]
    for graph, opsets in holders:
        for domain, version in opsets.items():
            stated.setdefault(domain, set()).add(version)
        for node in walk([graph]):
            nodes.setdefault(node.domain, []).append(node)
            if node.domain not in opsets:
                missing[node.domain] = None
    return {domain: _version(model, domain, nodes[domain], stated.get(domain, set())) for domain in missing}


def _version(model: Model, domain: str, nodes: list[Node], stated: set[int]) -> int | None:
    """`stated` are the versions at which other parts of the model import the domain."""
    if stated:
        return min(stated) if len(stated) == 1 else None
    operators = [node for node in nodes if not node.callee]
    if domain not in defs.C.schema_version_map() or not operators:
        return 1
    oldest = 1 if domain else _OLDEST_OPSET
    every = range(oldest, (newest_opset(domain) or oldest) + 1)
    fitting = [version for version in every if all(_fits(node, version) for node in operators)]
    usual = newest_version(domain)
    # The newest of each run of versions in which the definitions stay the same.
    runs = groupby(fitting, lambda version: (version > usual, _definitions(operators, version)))
    candidates = sorted((max(run) for _, run in runs), key=lambda version: (version > usual, -version))
    for version in candidates[:_MOST_INFERENCES]:
        trial = _with_import(model, domain, version)
        types = _types_without_conflict(trial, domain)
        if types:
            is_in_doubt = any(_may_differ(trial.node(node.id), types, fitting) for node in operators)
            return None if is_in_doubt else version
    return None


def _fits(node: Node, version: int) -> bool:
    schema = find_schema(node.op_type, node.domain, version)
    return schema is not None and not any(misuses(node.proto, schema))


def _definitions(nodes: list[Node], version: int) -> dict[str, int]:
    schemas = [find_schema(op_type, nodes[0].domain, version) for op_type in {node.op_type for node in nodes}]
    return {schema.name: schema.since_version for schema in schemas if schema}


def _with_import(model: Model, domain: str, version: int) -> Model:
    draft = Draft(model)
    draft.proto.opset_import.extend(opset_imports({domain: version}))
    return draft.finish()


def _types_without_conflict(model: Model, domain: str) -> Types | None:
    try:
        types = infer_types(model)
    except Error:
        return None
    failing = [model.node(each.node) for each in types.findings if each.is_conflict and each.node]
    return None if any(node.domain == domain for node in failing) else types


def _may_differ(node: Node, types: Types, versions: Sequence[int]) -> bool:
    """Whether the node's result depends on which of these versions is chosen."""
    change = _NEW_MEANINGS.get(node.op_type)
    if change is None or not min(versions) < change <= max(versions):
        return False
    if node.op_type not in _SOFTMAXES:
        return True
    # Until opset 13 it took all axes from `axis` on, which was 1 by default. Since then it takes one, by default the last.
    axis = node.int_attribute("axis", 1)
    data = node.input_at(0)
    shape = types.known(data).shape if data else None
    return axis != -1 and (shape is None or axis != len(shape) - 1)


def _import(transaction: Transaction, groups: list[tuple[tuple[str, int], ...]]) -> None:
    """In the model, and in each function that uses the domain."""
    model, proto = transaction.model, transaction.draft.proto
    versions = {domain: version for group in groups for domain, version in group}
    proto.opset_import.extend(opset_imports({d: v for d, v in versions.items() if d not in model.opsets}))
    for function, copy in zip(model.functions, proto.functions, strict=True):
        lacking = {node.domain for node in walk([function])} - opsets_of(copy.opset_import).keys()
        copy.opset_import.extend(opset_imports({d: v for d, v in versions.items() if d in lacking}))
