"""Which of the passes of ONNX Runtime's optimiser is at fault, found by turning them off by halves."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import onnx.parser

from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.engines import Runtime
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.narrowing import least_count
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package
from onnx_explorer.runtime.runner import leased_package
from onnx_explorer.runtime.sessions import open_session, session_options
from onnx_explorer.steps import Steps

# The log names only the pass that applies these rules. For a rule that is missing here, that pass is named.
_REWRITE_RULES = (
    *("EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout", "ExpandElimination"),
    *("CastElimination", "CastChainElimination", "PreShapeNodeElimination", "NoopElimination"),
    *("DivMulFusion", "FuseReluClip", "GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion"),
    *("ConvAddFusion", "ConvMulFusion", "ConvBNFusion", "Pad_Fusion", "MatMul_BatchNormalization_Fusion"),
    *("LabelEncoderFusion", "ClipQuantRewrite", "ReluQuantRewrite"),
)
_APPLIES_RULES = "_RuleBasedTransformer"
_PROBE = '<ir_version: 8, opset_import: ["": 14]> probe (float[1] x) => (float[1] y) { y = Relu(x) }'
_LOGGED_PASS = re.compile(r"GraphTransformer (\w+) modified")
_INFO = 1


class Cure(NamedTuple):
    """The passes at fault, and the options with which the fault is gone."""

    passes: list[str]
    options: Options

    @property
    def subject(self) -> str:
        """Such as "the pass ConstantFolding"."""
        *others, last = self.passes
        return f"the passes {', '.join(others)} and {last}" if others else f"the pass {last}"

    @property
    def hint(self) -> str:
        keyword = f"disabled_optimizers={json.dumps(self.options.disabled_optimizers)}"
        them = "it" if len(self.passes) == 1 else "them"
        return f"Turn {them} off with onnxruntime.InferenceSession(path, {keyword}); ox.run takes that too."


def find_cure(options: Options, is_sound: Callable[[Options], Steps[bool]]) -> Steps[Cure | None]:
    """Passes without which a model is sound, none of them needless. It must be unsound with `options`.

    None if turning all passes off does not help.
    """

    def without(passes: Sequence[str]) -> Options:
        return options.updated(disabled_optimizers=[*options.disabled_optimizers, *passes])

    suspects = _in_order_of_suspicion((yield from worker.steps(passes_in_order, options)))
    suspects = [name for name in suspects if name not in options.disabled_optimizers]
    if not suspects or not (yield from is_sound(without(suspects))):
        return None
    guilty: list[str] = []

    def is_enough(count: int) -> Steps[bool]:
        return is_sound(without([*guilty, *suspects[:count]]))

    while suspects:
        count = yield from least_count(len(suspects), is_enough)
        guilty.append(suspects[count - 1])
        del suspects[count - 1 :]
        if suspects and (yield from is_enough(0)):
            break
    return Cure(guilty, without(guilty))


def _in_order_of_suspicion(passes: list[str]) -> list[str]:
    """Late ones first: an early pass, such as ConstantFolding, often only prepares the ground for the faulty one."""
    appliers = [name for name in passes if name.endswith(_APPLIES_RULES)]
    others = [name for name in passes if name not in appliers]
    return [*reversed(others), *reversed(_REWRITE_RULES), *reversed(appliers)]


def passes_in_order(options: Options) -> list[str]:
    """In the worker. They depend on the version, the level and the providers, and only the log lists them."""
    probe = Package(onnx.parser.parse_model(_PROBE).SerializeToString())
    settings = session_options(probe, options)
    settings.log_severity_level = _INFO
    with tempfile.TemporaryFile() as log:
        usual = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            open_session(probe, options, settings)
        finally:
            os.dup2(usual, 2)
            os.close(usual)
        log.seek(0)
        written = log.read().replace(b"\0", b"").decode(errors="replace")  # Windows may write UTF-16.
    return list(dict.fromkeys(_LOGGED_PASS.findall(written)))


def trial_outputs(model: Model, options: Options, feeds: Mapping[str, Any]) -> Steps[list[Any] | None]:
    """The outputs of ONNX Runtime itself, on a session that is not kept. None if it fails."""
    lease = leased_package(model, options)
    try:
        return (yield from worker.steps(_run_once, lease.package, options, feeds))
    except (CrashError, RefusedError, RunError):
        lease.package.check_unchanged()
        return None


def _run_once(package: Package, options: Options, feeds: Mapping[str, Any]) -> list[Any]:
    return Runtime(package, options).run(feeds)
