"""The first module whose export computes something else."""

from collections.abc import Mapping

from onnx_explorer.debug.compare.comparison import Row
from onnx_explorer.debug.compare.pytorch.activation_values import ActivationValues
from onnx_explorer.debug.compare.pytorch.hooks import Activation, Call
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.wording import listing, percent

_ROUNDING = 1e-5  # Two float32 implementations of one module differ by less than this share.
_FAR_MORE = 3
_FEW = 5


def first_difference(match: ActivationValues, rows: Mapping[Value, Row], is_close: bool) -> Finding:
    """Some row is not close. `is_close` says whether the outputs agree."""
    row_of = {each: rows[match.pairs[each]] for each in match.activations if match.pairs.get(each) in rows}
    so_far = []
    for activation, row in row_of.items():
        so_far.append(activation)
        if not row.close and row.relative > _ROUNDING:
            break
    else:
        message = f"No module differs by more than {_ROUNDING:.0e} of its size, which is float32's rounding."
        return Finding("info", "rounding-only", message, "Raise atol to suit the size of the values.")

    # A small error may pass the tolerance where it is made, and be magnified later.
    culprit = max(so_far, key=lambda each: _own_error(row_of[each]))
    if _own_error(row_of[so_far[-1]]) >= row_of[so_far[-1]].relative / 2:
        culprit = so_far[-1]
    row = row_of[culprit]
    message = _message(culprit, row, match, _unseen_before(culprit, match, row_of))
    worst = max(row_of, key=lambda each: _own_error(row_of[each]))
    if worst.maker and _own_error(row_of[worst]) > _FAR_MORE * _own_error(row):
        message += f" Later, {_titled(worst.maker)} adds the most: {percent(_own_error(row_of[worst]))}."
    if is_close:
        return Finding("info", "module-differs", f"{message} The outputs agree all the same.", "", row.node)
    hint = "Check that it was exported with these weights, and that its code does not branch on its input."
    if sum(_own_error(each) > _ROUNDING for each in row_of.values()) > max(_FEW, len(row_of) / 4):
        hint = (
            "Many modules differ, as with other weights or less precision. "
            "If the model is quantised or float16, compare it with its float32 export, and call .harm()."
        )
    return Finding("warning", "module-differs", message, hint, row.node)


def _own_error(row: Row) -> float:
    return row.relative if row.added is None else row.added


def _unseen_before(
    culprit: Activation, match: ActivationValues, seen: Mapping[Activation, Row]
) -> list[Call]:
    """The calls since the last compared activation, whose outputs match no value and so may hold the fault."""
    unseen: list[Call] = []
    for activation in match.activations[: match.activations.index(culprit)]:
        if activation in seen:
            unseen.clear()
        elif not activation.is_input and not any(each in seen for each in activation.call.outputs):
            unseen.append(activation.call)
    maker = culprit.maker
    if match.nodes and maker and all(each in seen or not each.maker for each in maker.inputs):
        unseen = [call for call in unseen if _is_within(call, maker)]  # Nothing else reaches it unseen.
    return list(dict.fromkeys(unseen))


def _is_within(call: Call, outer: Call) -> bool:
    return call.caller is not None and (call.caller is outer or _is_within(call.caller, outer))


def _message(culprit: Activation, row: Row, match: ActivationValues, unseen: list[Call]) -> str:
    maker = culprit.maker
    assert maker
    figure = row.note or f"It adds an error of {percent(_own_error(row))}."
    if unseen and not match.nodes:
        return f"The first module that differs seems to be {_titled(unseen[0])}: no value equals its output."
    where = _titled(maker)
    if culprit in match.folded:
        where = f"{_titled(match.folded[culprit])}, or {where}, which is folded into it"
    elif culprit.is_input:
        where += f", in its own code before it calls {culprit.call.name!r}"
    elif maker.module.callees and not unseen:
        where += ", in its own code and not in a submodule"
    message = f"The first module that differs is {where}. {figure}"
    if unseen:
        names = listing((repr(call.name) for call in unseen), 3)
        message += f" The fault may also be in {names}, which ran just before and which no value matches."
    return message


def _titled(call: Call) -> str:
    return f"{call.name!r} ({call.module.kind})" if call.caller else f"{call.module.kind} itself"
