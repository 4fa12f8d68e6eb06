"""onnx's ReferenceEvaluator, with the gaps that are known in it filled. This runs in the worker."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, defs
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator

from onnx_explorer.edit.function_edits import with_defaults_given
from onnx_explorer.edit.node_edits import sort
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_bodies
from onnx_explorer.model.weights import Weights
from onnx_explorer.runtime.evaluator_gaps import gaps
from onnx_explorer.runtime.failures import RefusedError, RunError, UntrustedError
from onnx_explorer.runtime.invalid_models import structural_faults, type_conflict
from onnx_explorer.runtime.mended_operators import mended_operators
from onnx_explorer.runtime.package import Package
from onnx_explorer.tensors.arrays import encode


def _without_functions(model: Model) -> Model:
    """The evaluator cannot pass attributes to most operators in one."""
    if not model.functions:
        return model
    return Draft(model, inline_local_functions(with_defaults_given(model).skeleton)).finish()


def _objection(model: Model, is_standing_in: bool) -> str | None:
    """Why its result could not be trusted. Whoever asks for it by name may run a model whose types conflict."""
    fault = next(structural_faults(model), None)
    if fault is None and is_standing_in:
        fault = type_conflict(model)
    if fault:
        return f"The model is invalid. {fault}"
    return next(gaps(model), None)


def _self_contained(model: Model) -> ModelProto:
    proto = model.to_proto()
    for body in all_bodies(proto):
        while isinstance(body, GraphProto) and body.sparse_initializer:
            dense = Weights().tensor(body.sparse_initializer.pop())
            body.initializer.append(encode(dense.numpy(), dense.name))
    return proto


class Evaluator:
    """The reference evaluator as an engine."""

    def __init__(self, package: Package, why_not_runtime: str) -> None:
        self.why_not_runtime = why_not_runtime
        self._current = ""  # the node that is running
        try:
            model = _without_functions(sort(package.model()))
            if objection := _objection(model, is_standing_in=bool(why_not_runtime)):
                raise UntrustedError(
                    f"onnx's reference evaluator cannot be trusted with this model. {objection}"
                )
            opset = model.opsets.get("", defs.onnx_opset_version())
            self._evaluator = ReferenceEvaluator(_self_contained(model), new_ops=mended_operators(opset))
        except UntrustedError:
            raise
        except Exception as error:  # It raises whatever Python does.
            raise RefusedError(_reason(error)) from error
        self.output_types = [None] * len(self._evaluator.output_names)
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
