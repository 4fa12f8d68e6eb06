"""Faults in what a model stores, and parts that it never uses."""

from collections.abc import Iterator

import numpy as np
from onnx import AttributeProto, TensorProto

from onnx_explorer.errors import Error, FileChangedError
from onnx_explorer.findings import Finding
from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import upstream
from onnx_explorer.model.weights import is_external
from onnx_explorer.steps import Steps, finish
from onnx_explorer.tensors.dtypes import as_real, category
from onnx_explorer.tensors.statistics import extremes
from onnx_explorer.tensors.tensor import ArrayTensor, SparseTensor, Tensor, blocks, whole
from onnx_explorer.wording import plural

_TENSOR_KINDS = (
    AttributeProto.TENSOR,
    AttributeProto.TENSORS,
    AttributeProto.SPARSE_TENSOR,
    AttributeProto.SPARSE_TENSORS,
)


def _damaged(error: Error, node: Node | None, value: Value | None) -> Finding:
    return Finding.of_error(error, "tensor-data", node.id if node else None, value.id if value else None)


def tensor_faults(model: Model) -> Steps[list[Finding]]:
    """Reads every stored float, a block at a time."""
    weights = [value for value in model.values_by_id.values() if value.is_constant]
    findings = []
    for done, value in enumerate(weights):
        user = value.producer or next(iter(value.consumers), None)
        try:
            tensor = value.tensor()
        except Error as error:
            if not _is_unreadable_file(model, value):
                findings.append(_damaged(error, user, value))
            continue
        try:
            findings += _nonfinite(tensor, user, value)
        except FileChangedError:
            raise
        except Error as error:
            findings.append(_damaged(error, user, value))
        yield done / len(weights)
    for node in model.nodes_by_id.values():
        for attribute in node.proto.attribute if node.op_type != "Constant" else ():
            for item in (
                items_of(attribute) if attribute.type in _TENSOR_KINDS and not attribute.ref_attr_name else ()
            ):
                try:
                    _read_a_little(model.weights.tensor(item, f"{attribute.name} ({kind_of(attribute)})"))
                except Error as error:
                    findings.append(_damaged(error, node, None))
    return findings


def _is_unreadable_file(model: Model, value: Value) -> bool:
    """Loading has reported that, once for each file."""
    stored = value.constant
    try:
        if isinstance(stored, TensorProto) and is_external(stored):
            model.weights.payload(stored)
    except Error:
        return True
    return False


def _read_a_little(tensor: Tensor) -> None:
    tensor.read(tuple(axis[:1] for axis in whole(tensor.shape)))


def _nonfinite(tensor: Tensor, user: Node | None, value: Value) -> Iterator[Finding]:
    if isinstance(tensor, SparseTensor):
        tensor = ArrayTensor(tensor.entries[1])
    if category(tensor.dtype) not in ("float", "complex") or not tensor.size:
        _read_a_little(tensor)
    elif not all(np.isfinite(as_real(tensor.read(block))).all() for block in blocks(whole(tensor.shape))):
        found = finish(extremes(tensor))
        counts = [
            f"{count:,} {kind}"
            for count, kind in ((found.nans, "NaN"), (found.infinities, "infinite"))
            if count
        ]
        message = f"Of the {plural(tensor.size, 'element')} of {value.name!r}, {' and '.join(counts)}."
        hint = "A mask may hold infinity on purpose. Otherwise training diverged, or a cast to a smaller type overflowed."
        yield Finding("warning", "nonfinite-weight", message, hint, user.id if user else None, value.id)


def unused_parts(model: Model) -> Iterator[Finding]:
    for graph in model.graphs:
        nodes, values = upstream(graph.outputs, within=graph)
        for node in graph.nodes:
            if node not in nodes:
                yield Finding(
                    "warning",
                    "dead-node",
                    f"No output depends on this {node.op_type}.",
                    "ox.edit.prune(model) removes it.",
                    node.id,
                )
        for value in graph.initializers:
            if value not in values and not value.consumers and graph.values_by_name[value.name] is value:
                yield Finding(
                    "warning",
                    "unused-weight",
                    f"No node uses {value.name!r}.",
                    "ox.edit.prune(model) removes it.",
                    value=value.id,
                )
    for value in model.inputs:
        if (
            not value.consumers
            and value not in model.outputs
            and model.graph.values_by_name[value.name] is value
        ):
            yield Finding(
                "info",
                "unused-input",
                f"No node uses the input {value.name!r}, but it must still be fed.",
                "",
                value=value.id,
            )
