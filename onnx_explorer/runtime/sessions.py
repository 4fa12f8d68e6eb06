"""ONNX Runtime sessions. This runs in the worker."""

import re
from typing import Any

from onnx_explorer import ort_info
from onnx_explorer.runtime.options import LEVELS, Options
from onnx_explorer.runtime.package import Package


def session_options(package: Package, options: Options) -> Any:
    runtime = ort_info.onnxruntime()
    settings = runtime.SessionOptions()
    settings.log_severity_level = 4
    settings.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, LEVELS[options.optimization])
    settings.intra_op_num_threads = options.threads or 0
    if package.folder:
        settings.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", package.folder
        )
    for library in options.libraries:
        settings.register_custom_ops_library(library)
    return settings


def open_session(package: Package, options: Options, settings: Any = None) -> Any:
    settings = settings or session_options(package, options)
    # Without enable_fallback=False, a provider that fails is silently replaced by the CPU.
    return ort_info.onnxruntime().InferenceSession(
        package.data, settings, list(options.providers), enable_fallback=False
    )


def reason_of(error: Exception) -> str:
    """Its message without the status code, source position and C++ signature."""
    words = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error).strip())
    words = re.sub(
        r"\S+\.(?:cc|h|cpp):\d+ (?:[\w:<>,&* ]+\(.*?\)(?: const)?(?: \[with .*?\])?|\w+) ", "", words
    )
    words = re.sub(
        r"ONNX Runtime only \*guarantees\*.*Opset (\d+) is .* domain (\S+) is till opset (\d+)",
        r"The model has opset \1 of \2, and it takes up to \3",
        words,
    )
    return " ".join(words.split())[:1500]


def refusal(package: Package) -> str | None:
    """Why ONNX Runtime does not load the model; None if it does."""
    options = Options(optimization="none", threads=1)
    settings = session_options(package, options)
    settings.add_session_config_entry("session.disable_prepacking", "1")  # It would read every weight.
    try:
        open_session(package, options, settings)
    except Exception as error:  # noqa: BLE001  Its errors share no base.
        return reason_of(error)
    return None
