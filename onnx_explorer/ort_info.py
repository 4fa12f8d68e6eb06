"""What the installed ONNX Runtime supports. It is imported on first use."""

import functools
import os
from typing import Any

import onnx
from onnx import TensorProto, defs, helper

CPU = "CPUExecutionProvider"
_OLDEST_OPSET = 7
_WELL_SUPPORTED_OPSET = 17


def onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, at import.
    import onnxruntime as module

    return module


def version() -> str:
    return str(onnxruntime().__version__)


def quiet_options() -> Any:
    """Session options for a small job, whose errors are raised and not printed too."""
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return options


def _loads(ir_version: int, opsets: dict[str, int]) -> bool:
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "probe", ends[0], ends[1])
    imports = [helper.make_opsetid(*each) for each in ({"": _OLDEST_OPSET} | opsets).items()]
    model = helper.make_model(graph, ir_version=ir_version, opset_imports=imports)
    try:
        onnxruntime().InferenceSession(model.SerializeToString(), quiet_options(), [CPU])
    except Exception:  # noqa: BLE001  Its errors share no base.
        return False
    return True


@functools.cache
def newest_ir_version() -> int:
    """It publishes its limits nowhere, so they are found with one-node models."""
    return next(each for each in range(onnx.IR_VERSION, 2, -1) if _loads(each, {}))


@functools.cache
def newest_opset(domain: str = "") -> int | None:
    """None for a domain that onnx does not define."""
    known = defs.C.schema_version_map().get(domain)
    versions = range(known[1], 0, -1) if known else ()
    return next((each for each in versions if _loads(newest_ir_version(), {domain: each})), None)


@functools.cache
def _kernels() -> dict[tuple[str, str], list[Any]]:
    kernels: dict[tuple[str, str], list[Any]] = {}
    for kernel in onnxruntime().capi._pybind_state.get_all_opkernel_def():
        kernels.setdefault((kernel.domain, kernel.op_name), []).append(kernel)
    return kernels


def kernels_for(schema: defs.OpSchema) -> list[Any]:
    """A kernel with no last version serves only the version that it starts at."""

    def serves(first: int, last: int) -> bool:
        return first == schema.since_version or first < schema.since_version <= last < 2**31 - 1

    return [each for each in _kernels().get((schema.domain, schema.name), ()) if serves(*each.version_range)]


@functools.cache
def default_opset() -> int:
    """The newest opset that it loads and in which no operator has lost its kernel."""
    needed = [name for domain, name in _kernels() if not domain and _runs(name, _WELL_SUPPORTED_OPSET)]
    versions = range(newest_opset() or _WELL_SUPPORTED_OPSET, _WELL_SUPPORTED_OPSET, -1)
    return next(
        (each for each in versions if all(_runs(name, each) for name in needed)), _WELL_SUPPORTED_OPSET
    )


def ir_version_for(model: onnx.ModelProto) -> int:
    """The oldest that has all that the model uses, and at least 10, which added functions' value types."""
    needed = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    return max(10, min(needed, newest_ir_version()))


def _runs(name: str, opset: int) -> bool:
    if not defs.has(name, opset, ""):
        return False
    schema = defs.get_schema(name, opset, "")
    return bool(kernels_for(schema)) or schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]


@functools.cache
def own_schemas() -> dict[tuple[str, str], list[Any]]:
    """The operators that it defines and onnx does not, by domain and name, oldest version first."""
    schemas: dict[tuple[str, str], list[Any]] = {}
    for schema in sorted(
        onnxruntime().capi._pybind_state.get_all_operator_schema(), key=lambda s: s.since_version
    ):
        is_standard = defs.has(schema.name, schema.since_version, schema.domain)
        if not is_standard and not schema.domain.startswith("com.ms.internal"):
            schemas.setdefault((schema.domain, schema.name), []).append(schema)
    return schemas
