"""Choosing an engine, and passing values of every type to and from ONNX Runtime. This runs in the worker."""

import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from onnx_explorer import ort_info
from onnx_explorer.errors import Error
from onnx_explorer.runtime.failures import RefusedError, RunError, UntrustedError
from onnx_explorer.runtime.messages import names_in, reason_of
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.sessions import open_session
from onnx_explorer.tensors import ort_values
from onnx_explorer.tensors.dtypes import Array

# `session.run` cannot return these, or returns them as other types.
_EXOTIC = re.compile(r"bfloat16|float8|float4|int4|int2")
# The model is at fault, not the runtime, and NumPy's leniency would hide that.
_MODEL_FAULT = re.compile(r"Type Error: |\[(Shape|Type)InferenceError\]")


class Engine(Protocol):
    why_not_runtime: str  # Empty unless it stands in for ONNX Runtime.

    @property
    def output_types(self) -> Sequence[str | None]:
        """In ONNX Runtime's words, where they are known."""

    def run(self, feeds: Mapping[str, Any]) -> list[Any]: ...


class Runtime:
    """ONNX Runtime as an engine."""

    why_not_runtime = ""

    def __init__(self, package: Package, options: Options, settings: Any = None) -> None:
        ort_info.onnxruntime().set_seed(options.seed)  # for nodes that `seeding.py` cannot reach
        try:
            self.session = open_session(package, options, settings)
        except Exception as error:  # Its errors share no base.
            raise RefusedError(reason_of(error)) from error
        missing = set(options.provider_names) - set(self.session.get_providers())
        if missing:
            raise Error(
                f"ONNX Runtime could not start {', '.join(missing)}. Check its drivers and libraries."
            )
        self._run_options: Any = None
        self.output_types: list[str] = [each.type for each in self.session.get_outputs()]
        self._gives_exotic = any(_EXOTIC.search(each) for each in self.output_types)

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        try:
            if self._gives_exotic:
                return self._run_on_ort_values(feeds)
            found = self.session.run(
                None, {name: _fed(each) for name, each in feeds.items()}, self._run_options
            )
            return [_dense(each) if hasattr(each, "dense_shape") else each for each in found]
        except Exception as error:
            raise RunError(reason_of(error), next(iter(names_in(str(error))), "")) from error

    def run_within(self, seconds: float, feeds: Mapping[str, Any]) -> list[Any]:
        """Raises TimeoutError after the first kernel that ends too late."""
        options = self._run_options = ort_info.onnxruntime().RunOptions()
        timer = threading.Timer(seconds, setattr, (options, "terminate", True))
        timer.start()
        try:
            return self.run(feeds)
        except RunError:
            if options.terminate:
                raise TimeoutError from None
            raise
        finally:
            timer.cancel()
            self._run_options = None

    def _run_on_ort_values(self, feeds: Mapping[str, Any]) -> list[Any]:
        values = {name: _ort_value(each) for name, each in feeds.items() if each is not None}
        found = self.session.run_with_ort_values(None, values, self._run_options)
        return [ort_values.to_python(each, copy=True) for each in found]


def _ort_value(value: Any) -> Any:
    return ort_values.from_arrays(value) if isinstance(value, list) else ort_values.from_array(value)


def _fed(value: Any) -> Any:
    """A value in a form that `session.run` reads rightly."""
    if isinstance(value, list):
        return list(map(_fed, value))
    if not isinstance(value, np.ndarray):
        return value
    # It would feed the repr of a bytes object.
    holds_bytes = value.dtype == object and any(isinstance(each, bytes) for each in value.flat)
    if holds_bytes or (value.dtype.isbuiltin != 1 and _EXOTIC.search(value.dtype.name)):
        return ort_values.from_array(value)
    return value if value.flags.carray else np.require(value, requirements=["C", "A"])


def _dense(sparse: Any) -> Array:
    dense = np.zeros(sparse.dense_shape(), sparse.values().dtype)
    indices = sparse.get_coo_data().indices()
    if indices.ndim > 1:
        indices = np.ravel_multi_index(indices.T, dense.shape)
    dense.flat[indices] = sparse.values()
    return dense


def open_engine(package: Package, options: Options) -> Engine:
    """ONNX Runtime, or onnx's evaluator where that is asked for or ONNX Runtime does not load a valid model."""
    if options.engine == "reference":
        return _evaluator(package, "")
    try:
        return Runtime(package, options)
    except RefusedError as error:
        why = str(error)
        may_stand_in = options.engine is None and options.is_plain_cpu and not package.is_ort
        if not may_stand_in or _MODEL_FAULT.search(why):
            raise
    try:
        return _evaluator(package, why)
    except UntrustedError as error:
        raise UntrustedError(f"{why.rstrip('.')}. {error}") from None
    except RefusedError:
        raise RefusedError(f"{why.rstrip('.')}. onnx's reference evaluator cannot load it either.") from None


def _evaluator(package: Package, why_not_runtime: str) -> Engine:
    from onnx_explorer.runtime.evaluator import Evaluator  # It takes long to import.

    return Evaluator(package, why_not_runtime)
