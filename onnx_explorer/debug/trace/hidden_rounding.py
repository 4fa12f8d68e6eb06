"""Whether a run's result is owed to the CPU carrying float16 on in float32."""

from collections.abc import Iterable

import numpy as np

from onnx_explorer import ort_info
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.debug.trace.stored_values import tensors_in
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.element_types import has_float16
from onnx_explorer.runtime.options import Options
from onnx_explorer.tensors.difference import difference
from onnx_explorer.tensors.tensor import Tensor

_SERIOUS = 0.01  # Rounding alone moves a deep model's outputs by a few thousandths.
_CAUSE = "On the CPU, ONNX Runtime carries float16 on in float32."
_HINT = "Pass exact_float16=True to see what a GPU gives."


def may_hide_rounding(model: Model, options: Options) -> bool:
    is_on_cpu = options.engine != "reference" and options.provider_names[0] == ort_info.CPU
    return is_on_cpu and not options.exact_float16 and has_float16(model)


def rounding_note(values: Iterable[Value], loose: Recorded, exact: Recorded) -> Finding | None:
    """About the one of `values` that differs most in a second run, which rounded after each node."""
    value, change = _most_changed(values, loose, exact)
    if value is None or not change:
        return None
    if value not in exact.places:
        effect = f"the run does not get as far as {value.id!r}"
    elif np.isinf(change):
        effect = f"{value.id!r} is wholly different"
        if any(not np.isfinite(each.numpy()).all() for each in _floats(exact, value)):
            effect = f"{value.id!r} gets NaN or infinity"
    else:
        effect = f"{value.id!r} changes by {change * 100:.3g}%"
    message = f"{_CAUSE} Rounded after each node, {effect}."
    return Finding(
        "warning" if change > _SERIOUS else "info", "float16-not-exact", message, _HINT, value=value.id
    )


def exposure_note(outputs: Iterable[Value], traced: Recorded, plain: Recorded) -> Finding | None:
    """About an output that tracing changed. A value that is kept is rounded, and some of its users get that."""
    value, change = _most_changed(outputs, plain, traced)
    if value is None or change <= _SERIOUS or value not in plain.places:
        return None
    amount = "wholly" if np.isinf(change) else f"by {change * 100:.3g}%"
    message = (
        f"Here {value.id!r} differs {amount} from what ox.run gives. Keeping a value rounds it to float16, "
        "where a plain run on the CPU carries it on in float32."
    )
    return Finding("warning", "float16-rounded-by-trace", message, _HINT, value=value.id)


def _most_changed(values: Iterable[Value], before: Recorded, after: Recorded) -> tuple[Value | None, float]:
    changes = [(value, _change(value, before, after)) for value in values]
    return max(changes, key=lambda pair: pair[1], default=(None, 0.0))


def _floats(recorded: Recorded, value: Value) -> list[Tensor]:
    return [each for each in _tensors(recorded, value) if each.dtype.kind == "f"]


def _tensors(recorded: Recorded, value: Value) -> list[Tensor]:
    return list(tensors_in(list(recorded.passes(value).values())))


def _change(value: Value, loose: Recorded, exact: Recorded) -> float:
    before, after = _tensors(loose, value), _tensors(exact, value)
    if [each.shape for each in before] != [each.shape for each in after]:
        return np.inf
    errors = [difference(a, b).relative for a, b in zip(before, after, strict=True)]
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max(initial=0))
