"""What a tree ensemble's attributes say of it as a whole. decision_trees.py reads the trees themselves."""

import math
from collections.abc import Sequence

import numpy as np
from onnx import AttributeProto

from onnx_explorer.model.attributes import items_of
from onnx_explorer.model.graph import Node
from onnx_explorer.model.parameters import data_bytes
from onnx_explorer.tensors.decode import decode_string
from onnx_explorer.tensors.dtypes import Array

# What the names of each operator's attributes about leaves start with.
LEAF_PREFIXES = {
    "TreeEnsembleClassifier": "class",
    "TreeEnsembleRegressor": "target",
    "TreeEnsemble": "leaf",
}
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


def is_ensemble(node: Node) -> bool:
    return node.op_type in LEAF_PREFIXES and node.domain == "ai.onnx.ml"


# These count without reading the trees, and do not fail on a malformed node.


def tree_count(node: Node) -> int:
    return len(node.ints_attribute("tree_roots")) or len(set(node.ints_attribute("nodes_treeids")))


def tree_parameters(node: Node) -> int:
    """A node's thresholds and leaf weights. 0 if it is no ensemble."""
    if not is_ensemble(node):
        return 0
    modes = either_form(node, "nodes_modes")
    weights = either_form(node, f"{LEAF_PREFIXES[node.op_type]}_weights")
    return _length(modes) - list(modes.strings).count(b"LEAF") + _length(weights)


def tree_bytes(node: Node) -> int:
    """What a node's trees take in a file. 0 if it is no ensemble."""
    if not is_ensemble(node):
        return 0
    return sum(data_bytes(each.t) if each.HasField("t") else each.ByteSize() for each in node.proto.attribute)


# What becomes of the leaves.


def class_labels(node: Node) -> list[str]:
    names = [str(decode_string(each)) for each in either_form(node, "classlabels_strings").strings]
    return names or list(map(str, node.ints_attribute("classlabels_int64s")))


def aggregate_of(node: Node) -> str:
    return _choice(node, "aggregate_function", _AGGREGATES) or "SUM"


def transform_of(node: Node) -> str:
    return _choice(node, "post_transform", _TRANSFORMS) or "NONE"


def base_values(node: Node) -> Array:
    return numbers_in(node, "base_values")


def _choice(node: Node, name: str, numbered: Sequence[str]) -> str:
    attribute = either_form(node, name)
    if not attribute.HasField("i"):
        return str(decode_string(attribute.s))
    return dict(enumerate(numbered)).get(attribute.i, f"{name} {attribute.i}")


# Attributes.


def either_form(node: Node, name: str) -> AttributeProto:
    """An attribute, whether it is written as a list or as a tensor. Empty if it is not written."""
    written = node.written_attributes()
    return written.get(f"{name}_as_tensor") or written.get(name) or AttributeProto()


def _length(attribute: AttributeProto) -> int:
    if attribute.HasField("t"):
        return max(0, math.prod(attribute.t.dims))
    return len(items_of(attribute))


def numbers_in(node: Node, name: str) -> Array:
    attribute = either_form(node, name)
    if attribute.HasField("t"):
        return node.graph.weights.tensor(attribute.t, f"{node.id}.{name}").numpy().reshape(-1)
    return np.array(attribute.floats, np.float32)
