"""Give a model's inputs new shapes, with the constants that hold the old sizes rewritten, and say how that went."""

from dataclasses import replace
from typing import NamedTuple

from onnx import helper

from onnx_explorer.edit.freeing.constant_axes import constant_steps
from onnx_explorer.edit.freeing.size_changes import SizeChange, size_changes, tracked_shapes, with_places
from onnx_explorer.edit.freeing.size_plan import Plan, Remark
from onnx_explorer.edit.freeing.size_search import planned
from onnx_explorer.edit.freeing.size_writer import write_plan
from onnx_explorer.edit.function_edits import inline_functions
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.dimensions import InputShapes, dimension_names, input_shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model
from onnx_explorer.model.portable import for_onnx
from onnx_explorer.wording import plural

_COMPARE = "Compare the result with the model's source at a new size."
_EXPORT_AGAIN = "Export the model again with this size dynamic, or at the size that you need."


class _Followed(NamedTuple):
    """The changes that the graph can take, and the obstacles of the others."""

    model: Model  # with its functions inlined, if that was needed
    old: InputShapes
    changes: list[SizeChange]
    plan: Plan
    obstacles: dict[SizeChange, Remark]


def with_input_shapes(model: Model, after: InputShapes, named: set[str]) -> Model:
    """`named` are the dimensions' names that the user gave."""
    resized = _with_sizes_followed(model, after, named)
    notes = [
        _was_empty(name)
        for name, shape in input_shapes(model).items()
        if after[name].count(0) < shape.count(0)
    ]
    return _noted(resized, notes)


def _was_empty(name: str) -> Finding:
    message = f"Input {name!r} had a size of 0, which cannot be followed. Only its declaration was changed."
    return Finding("warning", "size-unchecked", message, _COMPARE)


def _with_sizes_followed(model: Model, after: InputShapes, named: set[str]) -> Model:
    if not size_changes(model, after, named, join_unnamed=False):
        return _declared(model, after)
    try:
        followed = _follow(model, after, named)
    except CrashError:
        message = "Shape inference crashed, so only the inputs' declarations were changed."
        notes = [Finding("warning", "size-unchecked", message, "ox.check may find a fault in the model.")]
        return _noted(_declared(model, after), notes)
    transaction = _transaction(followed.model, after, followed.plan, as_numbers=not dimension_names(after))
    edited = transaction.commit(infer_shapes=True)
    notes = [_stuck(followed.model, change, remark) for change, remark in followed.obstacles.items()]
    if followed.changes:
        notes += _checked(followed)
    if followed.model is not model:
        message = "The model's functions were inlined, because the size could not be followed inside them."
        notes.append(Finding("info", "functions-inlined", message))
    return _noted(edited.model, [replace(note, node=edited.node_ids.get(note.node or "")) for note in notes])


def _follow(model: Model, after: InputShapes, named: set[str]) -> _Followed:
    followed = _follow_in(model, after, named)
    if followed.obstacles and model.functions:
        try:
            inlined = _follow_in(inline_functions(model), after, named)
        except Error:
            return followed
        if len(inlined.obstacles) < len(followed.obstacles):
            return inlined
    return followed


def _follow_in(model: Model, after: InputShapes, named: set[str]) -> _Followed:
    apart = size_changes(model, after, named, join_unnamed=False)
    changes = size_changes(model, after, named, join_unnamed=True)
    before = input_shapes(model)
    kept = {name: tuple(map(_unless_baked, shape, after[name])) for name, shape in before.items()}
    old = with_places(kept, {change: change.old for change in changes})
    plan = _plan(model, old, apart)
    if not plan.obstacle:
        return _Followed(model, old, apart, plan, {})
    if changes != apart:
        plan = _plan(model, old, changes)
        if not plan.obstacle:
            return _Followed(model, old, changes, plan, {})
    return _follow_each(model, old, changes)


def _unless_baked(old: int | str, new: int | str) -> int | str:
    return old if isinstance(old, int) else new


def _follow_each(model: Model, old: InputShapes, changes: list[SizeChange]) -> _Followed:
    """Take the changes one by one, so that one that is stuck does not hold the others back."""
    taken: list[SizeChange] = []
    obstacles: dict[SizeChange, Remark] = {}
    plan = Plan()
    for change in changes:
        trials = [change]
        if isinstance(change.new, str) and change.old % 2 == 0 and not change.is_batch:
            trials.append(change._replace(trial=change.old // 2))  # It may have been exported at its limit.
        for trial in trials:
            other = _plan(model, old, [*taken, trial])
            if other.obstacle is None:
                taken.append(trial)
                obstacles.pop(change, None)
                plan = other
                break
            obstacles.setdefault(change, other.obstacle)
    return _Followed(model, old, taken, plan, obstacles)


def _plan(model: Model, old: InputShapes, changes: list[SizeChange]) -> Plan:
    skeleton = for_onnx(model).SerializeToString()
    return worker.call(planned, skeleton, tracked_shapes(model, old, changes), constant_steps(model))


def _transaction(model: Model, shapes: InputShapes, plan: Plan, as_numbers: bool) -> Transaction:
    before = input_shapes(model)
    transaction = Transaction(model)
    for value, info in transaction.inputs:
        shape = shapes.get(value.name)
        if shape != before.get(value.name):
            info.type.tensor_type.shape.CopyFrom(helper.make_tensor_type_proto(0, shape).tensor_type.shape)
    write_plan(transaction, plan, as_numbers)
    return transaction


def _declared(model: Model, shapes: InputShapes) -> Model:
    return _transaction(model, shapes, Plan(), as_numbers=False).commit(infer_shapes=True).model


def _stuck(model: Model, change: SizeChange, obstacle: Remark) -> Finding:
    op_type = model.node(obstacle.node).op_type
    verdict = f"cannot become {change.new}. This {op_type} stops it"
    if isinstance(change.new, str):
        verdict = f"cannot be freed. Tried as {change.trial}, it is stopped by this {op_type}"
    message = f"{change} {verdict}: {obstacle.reason}."
    return Finding("error", "size-stuck", message, _EXPORT_AGAIN, obstacle.node)


def _checked(followed: _Followed) -> list[Finding]:
    """The plan is run with every changed size dynamic, so that one model takes the old sizes and the new."""
    from onnx_explorer.runtime.size_check import SizeCheck  # the one import from a higher layer

    model, old, changes, plan, _ = followed
    names = {change: f"changed size {number}" for number, change in enumerate(changes)}
    edited = _transaction(model, with_places(old, names), plan, as_numbers=False).commit(infer_shapes=True)
    verdict = SizeCheck(model, edited.model, old, changes, plan.carriers).verdict()
    old_ids = {new: old for old, new in edited.node_ids.items()}
    notes = [replace(each, node=old_ids.get(each.node or "")) for each in verdict.findings]
    others = [change for change in changes if not change.is_batch]
    doubts = plan.doubts
    if verdict.is_batch_confirmed and others != changes:
        doubts = _plan(model, old, others).doubts if others else ()
    if not any(each.code in ("size-stuck", "size-mixes-samples") for each in notes):
        notes += _guesses(doubts)
    notes += [_was_one(change) for change in others if change.old == 1]
    if others and not verdict.findings:
        rewritten = (
            f"{plural(len(plan.nodes), 'node')} had to change" if plan.nodes else "No node had to change"
        )
        message = (
            f"{rewritten}. The result equals the original at the old sizes, and runs at others. "
            "The original has no values for those, so a number that the export worked out from a size may remain."
        )
        notes.append(Finding("info", "size-followed", message, _COMPARE))
    return notes


def _was_one(change: SizeChange) -> Finding:
    name, axis = change.places[0]
    message = (
        f"Axis {axis} of {name!r} was 1, which broadcasts with every size. So what the export worked out for "
        "one place, such as a position or a mask, cannot be found, and now goes for all."
    )
    return Finding("warning", "size-guessed", message, _COMPARE)


def _guesses(doubts: tuple[Remark, ...]) -> list[Finding]:
    """One for each reason, since every layer has the same."""
    nodes: dict[str, list[str]] = {}
    for doubt in doubts:
        nodes.setdefault(doubt.reason, []).append(doubt.node)
    findings = []
    for reason, (first, *more) in nodes.items():
        message = f"The graph does not say how this node follows the new size: {reason}."
        if more:
            message += f" The same goes for {plural(len(more), 'other node')}."
        findings.append(Finding("warning", "size-guessed", message, _COMPARE, first))
    return findings


def _noted(model: Model, notes: list[Finding]) -> Model:
    """The model with these findings before inference's conflicts, which may only follow from them."""
    if not notes:
        return model
    others = [each for each in model.findings if each.code != "external-data"]  # The draft finds those again.
    leading = []
    for note in notes:
        conflict = next((each for each in others if each.is_conflict and each.node == note.node), None)
        if conflict and note.code == "size-stuck":
            others.remove(conflict)
            leading.append(replace(conflict, hint=f"{note.message} {note.hint}"))
        else:
            leading.append(note)
    return Draft(model).finish().with_findings([*leading, *others])
