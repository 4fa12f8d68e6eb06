"""The rules of "The final case". This file gives the case away; its verdicts say what is wrong, never where."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_model, as_names
from onnx_explorer.course.exercise import Wrong, exercise
from onnx_explorer.debug.run import run
from onnx_explorer.errors import Error
from onnx_explorer.model.model import Model
from onnx_explorer.samples import recorded, sample
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.wording import listing, plural

_NO_HINT = "This case has none. Your tools are in the table above."
# For each fault, the nodes that may be named for it.
_FAULTS = (
    ("/embed/Reshape", "/embed/Constant"),
    ("/standardise/Add", "/standardise/Constant_2"),
    ("/blocks.1/attention/Softmax",),
)
_VICTIMS = {"/embed/Add", "/standardise/Div", "/standardise/Sqrt"}
_TOLERANCE = 0.02  # in the logits, which leaves room for any usual epsilon


def _logits(model: Model, scans: Array) -> Array:
    try:
        outputs = run(model, scans)
    except Error:
        raise Wrong(f"It does not run on {plural(len(scans), 'scan')} of 8 × 8 pixels.") from None
    logits = outputs.get("logits")
    if not isinstance(logits, np.ndarray) or logits.shape != (len(scans), 10):
        raise Wrong("It should give 'logits', with ten numbers for each scan.")
    return logits


@exercise("final repair", hint=_NO_HINT)
def final_repair(answer: object) -> None:
    model = as_model(answer)
    scans, expected = recorded("final_case", "unseen"), recorded("final_case", "unseen_logits")
    for count in (len(scans), 1):
        logits = _logits(model, scans[:count])
        is_finite = np.isfinite(logits).all(axis=1)
        is_right = np.isclose(logits, expected[:count], rtol=0, atol=_TOLERANCE).all(axis=1)
        if not is_finite.all():
            raise Wrong(f"It runs, but gives NaN or infinity for {(~is_finite).sum()} of {count} scans.")
        if not is_right.all():
            raise Wrong(
                f"It runs, but its logits are not PyTorch's for {(~is_right).sum()} of {count} scans."
            )


@exercise("final report", hint=_NO_HINT)
def final_report(answer: object) -> None:
    nodes = sample("final_case").nodes
    node_ids = {value.id: node.id for node in nodes for value in node.makes}
    node_ids |= {node.id: node.id for node in nodes}
    names = as_names(answer)
    unknown = sorted(names - node_ids.keys())
    if unknown:
        raise Wrong(f"No node of the export has the id {listing(map(repr, unknown))}.")

    named = {node_ids[name] for name in names}
    found = sum(not named.isdisjoint(fault) for fault in _FAULTS)
    innocent = named.difference(*_FAULTS)
    if found == len(_FAULTS) and not innocent:
        return
    words = f"You have {found} of the three faults."
    if innocent & _VICTIMS:
        words += " You name a node where a fault only shows: it does just what the original does."
    elif innocent:
        words += f" Your list also has {plural(len(innocent), 'sound node')}."
    raise Wrong(words)
