"""Whether each side of a comparison ran the way that it was asked to."""

from collections.abc import Iterator

from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.findings import Finding
from onnx_explorer.runtime.options import Options


def unmet_options(
    side: str, asked: Options, ran: Outputs | Trace, other: Options | None = None
) -> Iterator[Finding]:
    """An error if onnx's evaluator stood in where the question was about ONNX Runtime.

    `other` has the other side's options, if that is the same model.
    """
    if ran.engine != "reference" or asked.engine == "reference":
        return
    if asked.is_optimised:
        wanted = f"with optimization={asked.optimization!r}"
    elif asked.threads or asked.libraries or other not in (None, asked):
        wanted = "on ONNX Runtime"
    else:
        return
    message = (
        f"{side} was to run {wanted}, but ONNX Runtime does not load it so, and onnx's evaluator ran instead."
    )
    yield Finding("error", "not-run-as-asked", message, "ox.check says why it does not load.")
