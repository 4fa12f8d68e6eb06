"""The installed ONNX Runtime, imported on first use."""

import os
from typing import Any


def onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, at import.
    import onnxruntime as module

    return module
