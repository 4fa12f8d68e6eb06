"""ONNX Runtime sessions. This runs in the worker."""

from pathlib import Path
from typing import Any

from onnx_explorer import ort_info
from onnx_explorer.runtime.float16_rounding import UNDOING_PASS, rounded_after_each_node
from onnx_explorer.runtime.messages import reason_of
from onnx_explorer.runtime.options import Level, Options
from onnx_explorer.runtime.package import Package

_LEVELS: dict[Level, str] = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_FATAL_ONLY = 4


def session_options(package: Package, options: Options) -> Any:
    runtime = ort_info.onnxruntime()
    settings = runtime.SessionOptions()
    settings.log_severity_level = _FATAL_ONLY
    settings.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, _LEVELS[options.optimization])
    settings.intra_op_num_threads = options.threads or 0
    # Threads that spin after a run would take the processor from the caller, and from the next session.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    if package.folder:
        settings.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", package.folder
        )
    for library in options.libraries:
        settings.register_custom_ops_library(library)
    return settings


def save_optimised_to(path: Path, settings: Any) -> None:
    """Have a session write the graph that it really runs, with its weights in a file beside it."""
    settings.optimized_model_filepath = str(path)
    settings.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", f"{path.name}.data"
    )


def open_session(package: Package, options: Options, settings: Any = None) -> Any:
    settings = settings or session_options(package, options)
    skeleton, disabled = package.read(), list(options.disabled_optimizers)
    if options.exact_float16 and not package.is_ort and (rounded := rounded_after_each_node(skeleton)):
        skeleton, disabled = rounded, [*disabled, UNDOING_PASS]
    # Without enable_fallback=False, a provider that fails is silently replaced by the CPU.
    return ort_info.onnxruntime().InferenceSession(
        skeleton, settings, list(options.providers), enable_fallback=False, disabled_optimizers=disabled
    )


def refusal(
    package: Package, optimization: Level, prepacks: bool, disabled: tuple[str, ...] = ()
) -> str | None:
    """Why ONNX Runtime does not load the model; None if it does. To prepack, it copies most weights."""
    options = Options(optimization=optimization, threads=1, disabled_optimizers=disabled)
    settings = session_options(package, options)
    if not prepacks:
        settings.add_session_config_entry("session.disable_prepacking", "1")
    try:
        open_session(package, options, settings)
    except Exception as error:  # noqa: BLE001  Its errors share no base.
        return reason_of(error)
    return None
