"""`ox.feeds`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.dimensions import InputShapes, Shapes, resized
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.runtime.feeds import checked_feed, partial_feeds
from onnx_explorer.runtime.generated_feeds import counts_steps, generated_feeds, positions_in, sizes_of_feeds
from onnx_explorer.runtime.generated_sizes import cache_of
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.state_pairs import (
    alike_outputs,
    is_named_as_state,
    paired_by_name,
    paired_by_shape,
    state_pairs,
)
from onnx_explorer.wording import listing


class _Step(NamedTuple):
    """The run before this one."""

    outputs: Mapping[str, Any]
    feeds: Mapping[str, Any]  # Empty if only its outputs were handed over.


def feeds(
    model: ModelSource,
    given: object = None,
    shapes: Shapes | None = None,
    previous: object = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Feeds for every input: those `given`, the state carried over from `previous`, and the rest generated to agree.

    `previous` is what `ox.run` gave in the step before, a dict of outputs, or the list from an `InferenceSession`.
    Beside `given` feeds with no `previous`, a cache starts empty and a recurrent state at zero. Masks and positions
    go on from the step before. With nothing but the model, these are the feeds that `ox.run` generates.
    """
    model = load(model)
    seed = Options().updated(seed=seed).seed
    found = partial_feeds(model, {} if given is None else given)
    if previous is None:
        zeroed = _states(model, found) if found else ()
        found |= generated_feeds(model, shapes, seed, found, zeroed).feeds
    else:
        found = _following(model, _step_of(model, previous), found, shapes, seed)
    return {value.name: found[value.name] for value in model.inputs} | found


def _following(
    model: Model, before: _Step, given: dict[str, Any], shapes: Shapes | None, seed: int
) -> dict[str, Any]:
    declared = resized(model, shapes)
    carried = _carried(model, before, given)
    now, earlier = sizes_of_feeds(declared, given), sizes_of_feeds(declared, carried)
    _check_batch(now, earlier)
    found, sizes = given | carried, earlier | now
    if given:
        found |= _unchanged(model, before, declared, found, sizes)
    made = generated_feeds(model, shapes, seed, found).feeds
    sizes = sizes_of_feeds(declared, made) | sizes
    masks = _continued_masks(model, before, declared, given, sizes)
    return found | made | masks | _continued_positions(before, made)


def _states(model: Model, given: Mapping[str, Any]) -> set[str]:
    """Those that are not given. A name alone does not make one: `memory` may be an encoder's result."""
    paired = state_pairs(model)
    named = [each for each in model.inputs if each.name not in paired and is_named_as_state(each.name)]
    return {*paired, *(each.name for each in named if alike_outputs(model, each))}.difference(given)


def _step_of(model: Model, previous: object) -> _Step:
    if isinstance(previous, Trace):
        if previous.error:
            raise Error("The trace in previous= failed, so it has no state to carry over. See its error.")
        previous = previous.outputs
    if isinstance(previous, Outputs):
        return _Step(previous, previous.feeds)
    if isinstance(previous, Mapping) and all(isinstance(name, str) for name in previous):
        return _Step(previous, {})
    if isinstance(previous, list | tuple) and len(previous) == len(model.outputs):
        return _Step({value.name: each for value, each in zip(model.outputs, previous, strict=True)}, {})
    raise Error(
        f"previous= was given {type(previous).__name__}, which is not the outputs of a run. Give what ox.run "
        f"returned, a dict by output name, or a list of all {len(model.outputs)} outputs."
    )


@once_per_model
def _plans(_model: Model) -> dict[object, dict[str, str]]:
    """The pairs for each set of given inputs and previous outputs, since a loop asks for the same every time."""
    return {}


def _pairs(model: Model, outputs: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, str]:
    """Input to output. The outputs may be another model's, such as one for the first step."""
    known = state_pairs(model)
    wanted = [value.name for value in model.inputs if value.name not in given]
    pairs = {name: known[name] for name in wanted if known.get(name) in outputs}
    own = {value.name for value in model.outputs}
    pairs |= paired_by_name((name for name in wanted if name not in pairs), outputs.keys() - own)
    for name in wanted:
        if name in known and name not in pairs:
            raise Error(
                f"Input {name!r} continues the output {known[name]!r}, which previous= lacks. "
                "Pass all of the outputs, or give that input yourself."
            )
    by_shape = paired_by_shape(
        model, {name for name in wanted if name not in pairs and not counts_steps(name)}
    )
    pairs |= {name: output for name, output in by_shape.items() if output in outputs}
    if wanted and not pairs and not known:
        raise Error(
            f"No output in previous= ({listing(map(repr, outputs)) or 'none'}) continues any of the inputs "
            f"{listing(map(repr, wanted))}, by name, structure or shape. Put the state among the given feeds."
        )
    return pairs


def _carried(model: Model, before: _Step, given: Mapping[str, Any]) -> dict[str, Any]:
    plans, key = _plans(model), (tuple(given), tuple(before.outputs))
    if key not in plans:
        plans[key] = _pairs(model, before.outputs, given)
    carried = {}
    for name, output in plans[key].items():
        state = before.outputs[output]
        # A merged decoder gives an empty stand-in for the encoder's cache once that is filled.
        if getattr(state, "shape", ())[:1] == (0,) and name in before.feeds:
            state = before.feeds[name]
        carried[name] = checked_feed(model, name, state, f"Input {name!r}, carried over from {output!r},")
    return carried


def _check_batch(now: Mapping[str, int], before: Mapping[str, int]) -> None:
    """Other dimensions may share a name and differ, as exporters call both the past and the new `sequence`."""
    for name, size in now.items():
        if "batch" in name.lower() and before.get(name, size) != size:
            raise Error(
                f"Dimension {name!r} is {size} in the given feeds and {before[name]} in the state from previous=. "
                "Keep it the same, or leave previous= out to start again."
            )


def _unchanged(
    model: Model, before: _Step, declared: InputShapes, found: Mapping[str, Any], sizes: Mapping[str, int]
) -> dict[str, Any]:
    """Earlier feeds that still fit, such as an encoder's result or a sample rate, which noise must not replace."""
    totals, kept = cache_of(model).totals, {}
    for name in (value.name for value in model.inputs if value.name not in found):
        shape = declared.get(name, ())
        is_steady_mask = "mask" in name.lower() and not totals.intersection(shape)
        if name not in before.feeds or (counts_steps(name) and not is_steady_mask):
            continue
        axes = zip(shape, getattr(before.feeds[name], "shape", ()), strict=False)
        if all(size == (sizes.get(each, size) if isinstance(each, str) else each) for each, size in axes):
            kept[name] = checked_feed(model, name, before.feeds[name], f"Input {name!r}, as fed before,")
    return kept


def _continued_masks(
    model: Model, before: _Step, declared: InputShapes, given: Mapping[str, Any], sizes: Mapping[str, int]
) -> dict[str, Any]:
    """The earlier mask with ones for the new tokens, so that padding stays masked."""
    cache = cache_of(model)
    past, step, totals = cache.past(sizes), cache.step(sizes), cache.totals
    masks = {}
    for name, shape in declared.items():
        if len(shape) != 2 or shape[-1] not in totals or "mask" not in name.lower() or not step:
            continue
        earlier = before.feeds.get(name)
        if name in given:
            length = given[name].shape[-1]
            if earlier is not None and length not in (past + step, earlier.shape[-1] + step):
                raise Error(
                    f"Input {name!r} was given {length} positions, and must cover the past and the new: "
                    f"{past} + {step}. Leave it out to have it continued."
                )
        elif earlier is not None and len(earlier) == sizes.get(str(shape[0]), len(earlier)):
            # A cache may be shorter than the mask, as a sliding window, or longer, as a buffer with room to spare.
            kept = earlier[:, max(0, earlier.shape[-1] - past) :]
            masks[name] = np.concatenate([kept, np.ones((len(kept), step), kept.dtype)], axis=1)
    return masks


def _continued_positions(before: _Step, made: Mapping[str, Any]) -> dict[str, Any]:
    """They go on from the last that was fed, wherever the user began them."""
    continued = {}
    for name in positions_in(made):
        earlier, now = np.asarray(before.feeds.get(name, ())), made[name]
        if earlier.size and earlier.ndim == now.ndim > 0 and earlier.shape[:-1] == now.shape[:-1]:
            continued[name] = (earlier[..., -1:] + np.arange(1, now.shape[-1] + 1)).astype(now.dtype)
    return continued
