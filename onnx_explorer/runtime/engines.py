"""Choosing an engine, and passing values of every type to and from ONNX Runtime. This runs in the worker."""

import re
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.messages import names_in
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.sessions import open_session, reason_of
from onnx_explorer.tensors import ort_values

# `session.run` cannot return these, or returns them as other types.
_EXOTIC = re.compile(r"bfloat16|float8|float4|int4|int2")
# The model is at fault, not the runtime, and NumPy's leniency would hide that.
_MODEL_FAULT = re.compile(r"Type Error: |\[(Shape|Type)InferenceError\]")


class Engine(Protocol):
    def run(self, feeds: Mapping[str, Any]) -> list[Any]: ...

    def kinds(self) -> list[Any]:
        """Each output's type in ONNX Runtime's words, or None."""


class Runtime:
    def __init__(self, package: Package, options: Options, settings: Any = None) -> None:
        ort_info.onnxruntime().set_seed(options.seed)
        try:
            self.session = open_session(package, options, settings)
        except Exception as error:  # Its errors share no base.
            raise RefusedError(reason_of(error)) from error
        if missing := {each if isinstance(each, str) else each[0] for each in options.providers} - set(
            self.session.get_providers()
        ):
            raise Error(
                f"ONNX Runtime could not start {', '.join(missing)}. Check its drivers and libraries."
            )
        self._is_exotic = any(_EXOTIC.search(each) for each in self.kinds())

    def kinds(self) -> list[Any]:
        return [each.type for each in self.session.get_outputs()]

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        try:
            if self._is_exotic:
                values = {name: _ort_value(each) for name, each in feeds.items() if each is not None}
                return [
                    ort_values.to_python(each, copy=True)
                    for each in self.session.run_with_ort_values(None, values)
                ]
            return [
                _dense(each)
                for each in self.session.run(None, {name: _fed(each) for name, each in feeds.items()})
            ]
        except Exception as error:
            raise RunError(reason_of(error), next(iter(names_in(str(error))), "")) from error


def _ort_value(value: Any) -> Any:
    return ort_values.from_arrays(value) if isinstance(value, list) else ort_values.from_array(value)


def _fed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_fed, value))
    if not isinstance(value, np.ndarray):
        return value
    # It would feed the repr of a bytes object.
    is_special = _EXOTIC.search(value.dtype.name) or (
        value.dtype == object and any(isinstance(each, bytes) for each in value.flat)
    )
    return ort_values.from_array(value) if is_special else np.require(value, requirements=["C", "A"])


def _dense(value: Any) -> Any:
    if not hasattr(value, "dense_shape"):
        return value
    dense = np.zeros(value.dense_shape(), value.values().dtype)
    indices = value.get_coo_data().indices()
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape)] = (
        value.values()
    )
    return dense


def open_engine(package: Package, options: Options, lenient: bool = True) -> tuple[Engine, str]:
    """Also why ONNX Runtime was passed over, if it was. Unless `lenient`, a conflict of types or shapes is no reason."""
    why = ""
    if options.engine != "reference":
        try:
            return Runtime(package, options), ""
        except RefusedError as error:
            why = str(error)
            if (
                options.engine
                or options.providers != (ort_info.CPU,)
                or package.is_ort
                or (not lenient and _MODEL_FAULT.search(why))
            ):
                raise
    from onnx_explorer.runtime.evaluator import Reference  # It takes long to import.

    try:
        return Reference(package, options.seed), why
    except RefusedError as error:
        raise RefusedError(
            f"{why} onnx's reference evaluator cannot load it either." if why else str(error)
        ) from None


def run_whole(package: Package, options: Options, feeds: Mapping[str, Any]) -> tuple[list[Any], str]:
    engine, why = open_engine(package, options)
    return engine.run(feeds), why
