"""Bring two models to one version of each domain that both import."""

import math

from onnx import FunctionProto, ModelProto

from onnx_explorer import ort_info
from onnx_explorer.edit.opset_conversion import convert_opset
from onnx_explorer.errors import Error
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import domain_of
from onnx_explorer.model.schemas import find_schema

# onnx converts only the default domain. These steps of ai.onnx.ml add attributes, and change nothing else.
_WIDENINGS = {("TreeEnsembleClassifier", 1, 3), ("TreeEnsembleRegressor", 1, 3), ("LabelEncoder", 2, 4)}


def in_common_opsets(first: Model, second: Model) -> tuple[Model, Model]:
    """The newer of two versions is taken, or the older if only that can hold both models, or run them."""
    for domain in sorted(_imports(first).keys() & _imports(second).keys()):
        # A conversion inlines functions, and so may have ended the import of their domain.
        imported = {_imports(model)[domain] for model in (first, second) if domain in _imports(model)}
        if len(imported) < 2:
            continue
        versions = sorted(imported, reverse=True)
        if not domain and any(_stops_running(model, versions[0]) for model in (first, second)):
            versions.reverse()
        first, second = _in_one_of(first, second, domain, versions)
    return first, second


def _stops_running(model: Model, opset: int) -> bool:
    """Whether the installed ONNX Runtime runs the model in its own opset, and would not in this one."""
    own = _imports(model)[""]
    if own <= (ort_info.newest_opset() or 0) < opset:
        return True
    operators = {node.op_type for node in model.walk() if not node.domain}
    return any(ort_info.runs(each, own) and not ort_info.runs(each, opset) for each in operators)


def _imports(model: Model) -> dict[str, int]:
    """With the domains that only its functions import, which must agree with the model's too."""
    imports: dict[str, int] = {}
    for function in model.functions:
        imports |= function.opsets
    return imports | dict(model.opsets)


def _in_one_of(first: Model, second: Model, domain: str, versions: list[int]) -> tuple[Model, Model]:
    refusals = []
    for version in versions:
        moved: list[Model] = []
        for role, model in (("first", first), ("second", second)):
            try:
                moved.append(_in_opset(model, domain, version))
            except Error as error:
                refusals.append(f"For the {role}, {str(error).rpartition('. ')[0] or error}.")
        if len(moved) == 2:
            return moved[0], moved[1]
    raise Error(
        f"The models import {domain or 'ai.onnx'} at opsets {_imports(first)[domain]} and "
        f"{_imports(second)[domain]}, and neither can take the other's. {' '.join(refusals)} "
        "Export both with one opset."
    )


def _in_opset(model: Model, domain: str, version: int) -> Model:
    if _imports(model)[domain] == version:
        return model
    changing = [node for node in model.walk() if node.domain == domain and not _means_the_same(node, version)]
    if not changing:
        return _relabelled(model, domain, version)
    if not domain:
        return convert_opset(model, version)
    node = changing[0]
    raise Error(
        f"node {node.id!r} ({node.op_type}) is not known to mean the same in opset {version}. Export it again."
    )


def _means_the_same(node: Node, version: int) -> bool:
    if node.callee:
        return True
    old, new = node.schema, find_schema(node.op_type, node.domain, version)
    if old is None or new is None:
        return False
    if old.since_version == new.since_version:
        return True
    # A LabelEncoder matches a NaN by its bits before opset 4, and any NaN from then on.
    has_nan_key = any(map(math.isnan, node.attributes.get("keys_floats", ())))
    return (node.op_type, old.since_version, new.since_version) in _WIDENINGS and not has_nan_key


def _relabelled(model: Model, domain: str, version: int) -> Model:
    draft = Draft(model)
    holders: list[ModelProto | FunctionProto] = [draft.proto, *draft.proto.functions]
    for holder in holders:
        for entry in holder.opset_import:
            if domain_of(entry.domain) == domain:
                entry.version = version
    return draft.finish()
