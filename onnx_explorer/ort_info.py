"""What the installed ONNX Runtime supports. It is imported on first use."""

import functools
import os
from types import ModuleType
from typing import TYPE_CHECKING

import onnx
from onnx import TensorProto, defs, helper

if TYPE_CHECKING:
    from onnxruntime import SessionOptions
    from onnxruntime.capi.onnxruntime_pybind11_state.opkernel import KernelDef
    from onnxruntime.capi.onnxruntime_pybind11_state.schemadef import OpSchema as RuntimeSchema

CPU = "CPUExecutionProvider"
_OLDEST_OPSET = 7
_WELL_SUPPORTED_OPSET = 17
_NO_LAST_VERSION = 2**31 - 1
_ONLY_FATAL = 4  # a log level


def onnxruntime() -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, at import.
    import onnxruntime as imported

    module: ModuleType = imported
    return module


def version() -> str:
    return str(onnxruntime().__version__)


def quiet_options() -> "SessionOptions":
    """Session options for a small job, whose errors are raised and not printed too."""
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _ONLY_FATAL
    return options


def _loads(ir_version: int, opsets: dict[str, int]) -> bool:
    """Whether it opens a model of one node with these versions. It publishes its limits nowhere."""
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1])
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "probe", [x], [y])
    opsets = {"": _OLDEST_OPSET} | opsets
    imports = [helper.make_opsetid(domain, opset) for domain, opset in opsets.items()]
    model = helper.make_model(graph, ir_version=ir_version, opset_imports=imports)
    try:
        onnxruntime().InferenceSession(model.SerializeToString(), quiet_options(), [CPU])
    except Exception:  # noqa: BLE001  Its errors share no base.
        return False
    return True


@functools.cache
def newest_ir_version() -> int:
    return next(each for each in range(onnx.IR_VERSION, 2, -1) if _loads(each, {}))


@functools.cache
def newest_opset(domain: str = "") -> int | None:
    """The newest that it loads. None for a domain that onnx does not define."""
    defined = defs.C.schema_version_map()
    if domain not in defined:
        return None
    _, newest_defined = defined[domain]
    for opset in range(newest_defined, 0, -1):
        if _loads(newest_ir_version(), {domain: opset}):
            return opset
    return None


@functools.cache
def _kernels() -> dict[tuple[str, str], list["KernelDef"]]:
    """By domain and operator."""
    kernels: dict[tuple[str, str], list[KernelDef]] = {}
    for kernel in onnxruntime().capi._pybind_state.get_all_opkernel_def():  # noqa: SLF001
        kernels.setdefault((kernel.domain, kernel.op_name), []).append(kernel)
    return kernels


def kernels_for(schema: defs.OpSchema) -> list["KernelDef"]:
    """The kernels that run this version of an operator."""

    def serves(first: int, last: int) -> bool:
        if last == _NO_LAST_VERSION:  # It serves only the version that it starts at.
            return first == schema.since_version
        return first <= schema.since_version <= last

    return [each for each in _kernels().get((schema.domain, schema.name), ()) if serves(*each.version_range)]


@functools.cache
def default_opset() -> int:
    """The newest opset that it loads and in which no operator has lost its kernel."""
    needed = [name for domain, name in _kernels() if not domain and runs(name, _WELL_SUPPORTED_OPSET)]
    for opset in range(newest_opset() or _WELL_SUPPORTED_OPSET, _WELL_SUPPORTED_OPSET, -1):
        if all(runs(name, opset) for name in needed):
            return opset
    return _WELL_SUPPORTED_OPSET


def ir_version_for(model: onnx.ModelProto) -> int:
    """The oldest that has all that the model uses, and at least 10, which added functions' value types."""
    needed = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    return max(10, min(needed, newest_ir_version()))


def runs(name: str, opset: int) -> bool:
    """Whether an operator of the default domain has a kernel, or a function to stand in for one."""
    if not defs.has(name, opset, ""):
        return False
    schema = defs.get_schema(name, opset, "")
    return bool(kernels_for(schema)) or schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]


@functools.cache
def own_schemas() -> dict[tuple[str, str], list["RuntimeSchema"]]:
    """The operators that it defines and onnx does not, by domain and name, oldest version first."""
    every = onnxruntime().capi._pybind_state.get_all_operator_schema()  # noqa: SLF001
    schemas: dict[tuple[str, str], list[RuntimeSchema]] = {}
    for schema in sorted(every, key=lambda each: each.since_version):
        is_standard = defs.has(schema.name, schema.since_version, schema.domain)
        if not is_standard and not schema.domain.startswith("com.ms.internal"):
            schemas.setdefault((schema.domain, schema.name), []).append(schema)
    return schemas
