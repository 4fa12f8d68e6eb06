"""Faults in the tensors that a model stores: damaged data, NaN and infinity."""

from collections.abc import Iterator

import numpy as np
from onnx import AttributeProto, TensorProto

from onnx_explorer.errors import Error, FileChangedError
from onnx_explorer.findings import Finding
from onnx_explorer.model.attributes import items_of, kind_of
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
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


def tensor_faults(model: Model) -> Steps[list[Finding]]:
    """It reads every stored float, a block at a time."""
    weights = [value for value in model.values_by_id.values() if value.is_constant]
    findings = []
    for done, value in enumerate(weights):
        fault = _weight_fault(value)
        if fault:
            user = value.producer or next(iter(value.consumers), None)
            findings.append(fault.at(user, value))
        yield done / len(weights)
    for node in model.nodes_by_id.values():
        if node.proto.attribute and node.op_type != "Constant":  # A Constant's is among the weights.
            findings += _attribute_faults(node)
    return findings


def _weight_fault(value: Value) -> Finding | None:
    if _is_in_unreadable_file(value):
        return None  # Loading has reported that, once for each file.
    try:
        return _nonfinite(value.tensor(), value.name)
    except FileChangedError:
        raise  # That is no fault of the model's.
    except Error as error:
        return Finding.of_error(error, "tensor-data")


def _is_in_unreadable_file(value: Value) -> bool:
    stored = value.constant
    if not (isinstance(stored, TensorProto) and is_external(stored)):
        return False
    try:
        value.graph.weights.payload(stored)
    except Error:
        return True
    return False


def _attribute_faults(node: Node) -> Iterator[Finding]:
    for attribute in node.proto.attribute:
        if attribute.type not in _TENSOR_KINDS or attribute.ref_attr_name:
            continue
        for proto in items_of(attribute):
            try:
                _read_a_little(node.graph.weights.tensor(proto, f"{attribute.name} ({kind_of(attribute)})"))
            except Error as error:
                yield Finding.of_error(error, "tensor-data", node.id)


def _read_a_little(tensor: Tensor) -> None:
    """That is enough to raise if its data is damaged."""
    tensor.read(tuple(axis[:1] for axis in whole(tensor.shape)))


def _nonfinite(tensor: Tensor, name: str) -> Finding | None:
    """A finding if it holds NaN or infinity. Raises if it cannot be read."""
    if isinstance(tensor, SparseTensor):
        _, values = tensor.entries
        tensor = ArrayTensor(values)
    if category(tensor.dtype) not in ("float", "complex") or not tensor.size:
        _read_a_little(tensor)
        return None
    if all(np.isfinite(as_real(tensor.read(block))).all() for block in blocks(whole(tensor.shape))):
        return None
    found = finish(extremes(tensor))
    counts = []
    if found.nans:
        counts.append(f"{found.nans:,} NaN")
    if found.infinities:
        counts.append(f"{found.infinities:,} infinite")
    message = f"Of the {plural(tensor.size, 'element')} of {name!r}, {' and '.join(counts)}."
    hint = "Look at where it was trained or computed."
    if not found.nans and category(tensor.dtype) == "float" and tensor.dtype.itemsize < 4:
        hint = "A mask may hold infinity on purpose. Otherwise the cast to this type may have overflowed."
    elif not found.nans:
        hint = "A mask or a bound may hold infinity on purpose."
    return Finding("warning", "nonfinite-weight", message, hint)
