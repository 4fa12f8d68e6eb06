"""Have one of onnx's own tools rewrite a whole model. It runs in the worker, on a skeleton, as it can crash."""

from collections.abc import Callable

from onnx import ModelProto

from onnx_explorer.errors import Error
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx, from_onnx
from onnx_explorer.model.protos import spell_default_domain


def rewritten(model: Model, tool: Callable[..., ModelProto], *arguments: object, task: str) -> Draft:
    """What `tool(proto, *arguments)` gives, with the model's weights. `task` words a failure."""
    result = draft_or_reason(model, tool, *arguments)
    if isinstance(result, str):
        raise Error(f"onnx cannot {task}: {result.rstrip('.')}. Run ox.check.")
    return result


def draft_or_reason(model: Model, tool: Callable[..., ModelProto], *arguments: object) -> Draft | str:
    proto = for_onnx(model)
    spell_default_domain(proto)
    result = attempt(proto, tool, *arguments)
    if isinstance(result, str):
        return result
    return Draft(model, from_onnx(ModelProto.FromString(result)))


def attempt(proto: ModelProto, tool: Callable[..., ModelProto], *arguments: object) -> bytes | str:
    """The new model, or as text the reason why there is none."""
    try:
        return worker.call(_apply, tool, proto.SerializeToString(), *arguments)
    except CrashError as crash:
        return f"it crashed ({crash.cause})"


def _apply(tool: Callable[..., ModelProto], model: bytes, *arguments: object) -> bytes | str:
    try:
        return tool(ModelProto.FromString(model), *arguments).SerializeToString()
    except Exception as error:  # noqa: BLE001  It raises whatever C++ did.
        return str(error).rpartition("failed: ")[2].strip()
