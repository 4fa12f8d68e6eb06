"""onnx's ReferenceEvaluator, with the gaps that are known in it filled. This runs in the worker."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, defs, helper
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from onnx_explorer.edit.function_edits import with_defaults_given
from onnx_explorer.edit.node_edits import sort
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.protos import all_bodies, opsets_of
from onnx_explorer.model.weights import Weights
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.package import Package
from onnx_explorer.tensors.arrays import encode


class ZipMap(OpRun):
    op_domain = "ai.onnx.ml"

    def _run(self, x: Any, classlabels_int64s: Any = None, classlabels_strings: Any = None) -> Any:
        labels = list(classlabels_strings or classlabels_int64s)
        return ([dict(zip(labels, row.tolist(), strict=True)) for row in np.atleast_2d(x)],)

    def _check_and_fix_outputs(self, res: Any) -> Any:
        return res  # It would refuse a list of dicts.


class DequantizeLinear(OpRun):
    """The evaluator has none before opset 19."""

    def _run(self, x: Any, scale: Any, zero: Any = 0, axis: int = 1, **_: Any) -> Any:
        along = []
        if scale.size > 1:
            along = [1] * x.ndim
            along[axis] = -1
        offset = np.reshape(zero, along if np.size(zero) > 1 else [])
        return (np.asarray((x.astype(np.int64) - offset).astype(np.float32) * scale.reshape(along)),)


def _flatten_old_softmaxes(proto: ModelProto) -> None:
    """Before opset 13 they work on all axes from `axis` on, and the evaluator applies the newer rule."""
    for body in reversed(list(all_bodies(proto))):
        nodes: list[NodeProto] = []
        for node in body.node:
            is_softmax = node.op_type in ("Softmax", "LogSoftmax", "Hardmax") and not node.domain
            nodes += _on_flattened(node) if is_softmax else [node]
        del body.node[:]
        body.node.extend(nodes)


def _on_flattened(node: NodeProto) -> list[NodeProto]:
    (x,), (y,) = node.input, node.output
    flatten = helper.make_node("Flatten", [x], [f"{y}#flat"], node.name)
    flatten.attribute.extend(node.attribute)
    return [
        flatten,
        helper.make_node(node.op_type, [f"{y}#flat"], [f"{y}#rows"], node.name, axis=1),
        helper.make_node("Shape", [x], [f"{y}#shape"]),
        helper.make_node("Reshape", [f"{y}#rows", f"{y}#shape"], [y]),
    ]


def _self_contained(package: Package) -> ModelProto:
    model = sort(package.model())
    if model.functions:  # The evaluator cannot pass attributes to most operators in one.
        model = Draft(model, inline_local_functions(with_defaults_given(model).skeleton)).finish()
    proto = model.to_proto()
    for body in all_bodies(proto):
        while isinstance(body, GraphProto) and body.sparse_initializer:
            dense = Weights().tensor(body.sparse_initializer.pop())
            body.initializer.append(encode(dense.numpy(), dense.name))
    return proto


class Evaluator:
    """The reference evaluator as an engine."""

    def __init__(self, package: Package, seed: int, why_not_runtime: str) -> None:
        self.why_not_runtime = why_not_runtime
        self._current = ""  # the node that is running
        try:
            proto = _self_contained(package)
            opset = opsets_of(proto.opset_import).get("", defs.onnx_opset_version())
            if 5 <= opset < 13:
                _flatten_old_softmaxes(proto)
            added: list[type[OpRun]] = [ZipMap, DequantizeLinear] if opset < 19 else [ZipMap]
            self._evaluator = ReferenceEvaluator(proto, new_ops=added)
        except Exception as error:  # It raises whatever Python does.
            raise RefusedError(_reason(error)) from error
        self.output_types = [None] * len(self._evaluator.output_names)
        np.random.seed(seed)
        for step in self._evaluator.rt_nodes_:
            step.run = self._noting(step.onnx_node.name, step.run)

    def _noting(self, name: str, run: Any) -> Any:
        def noted(*arguments: Any, **options: Any) -> Any:
            self._current = name
            return run(*arguments, **options)

        return noted

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                return [_plain(each) for each in self._evaluator.run(None, dict(feeds))]
        except Exception as error:
            raise RunError(_reason(error), self._current) from error


def _reason(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:400]}"


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        # It writes an empty optional as [None].
        return None if len(value) == 1 and value[0] is None else [_plain(each) for each in value]
    if value is None or isinstance(value, dict):
        return value
    array = np.asarray(value)
    return array.astype(object) if array.dtype.kind in "UT" else array
