"""Give both sides of a comparison the same feeds."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from onnx_explorer.analysis.diff.matching import Matching
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.runtime.feeds import checked_feeds, feedable
from onnx_explorer.tensors.dtypes import category, dtype_name
from onnx_explorer.wording import listing


def shared_feeds(reference: RunRequest, model: Model) -> dict[str, Any]:
    """The reference's feeds under the other model's names, and in its types."""
    ours, theirs = feedable(reference.model), feedable(model)
    inputs = {name: value for name, value in theirs.items() if name in reference.feeds}
    if inputs.keys() != reference.feeds.keys() or not set(model.inputs) <= set(inputs.values()):
        names = _input_names(reference.model, model)
        free = set(theirs.values()) - set(inputs.values())
        for name in reference.feeds.keys() - inputs.keys():
            if name in names and theirs[names[name]] in free:
                inputs[name] = theirs[names[name]]
    feeds = {value.name: _for(value, reference.feeds[name]) for name, value in inputs.items()}
    for value in model.inputs:
        if value.name not in feeds and value.name in ours and ours[value.name].is_constant:
            feeds[value.name] = _for(value, ours[value.name].numpy())  # The reference has a default for it.
    missing = [repr(value.name) for value in model.inputs if value.name not in feeds]
    if missing:
        raise Error(
            f"The reference has no input for {listing(missing)}, so the two cannot get the same feeds. Use ox.edit.rename."
        )
    return checked_feeds(model, feeds)


def _input_names(reference: Model, model: Model) -> dict[str, str]:
    """From the reference's inputs to the model's, by structure. It is worked out once for all samples."""
    known = _input_names_by_reference(model)
    if reference not in known:
        pairs, theirs = Matching(reference, model).values, set(feedable(model).values())
        ours = feedable(reference).items()
        known[reference] = {name: pairs[value].name for name, value in ours if pairs.get(value) in theirs}
    return known[reference]


@once_per_model
def _input_names_by_reference(_model: Model) -> WeakKeyDictionary[Model, dict[str, str]]:
    return WeakKeyDictionary()


def _for(value: Value, data: object) -> object:
    dtype = value.dtype
    if not isinstance(data, np.ndarray) or dtype is None or category(data.dtype) != category(dtype):
        return data
    converted = data.astype(dtype, copy=False)
    if category(dtype) == "int" and converted is not data and not np.array_equal(converted, data):
        raise Error(
            f"Input {value.name!r} of b is {dtype_name(dtype)}, which cannot hold the reference's feed. "
            "Pass feeds that fit both."
        )
    return converted
