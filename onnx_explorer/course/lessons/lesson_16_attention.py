"""The rules of "What does attention do?"."""

import numpy as np

from onnx_explorer.course.answer_kinds import as_array, as_model, as_number
from onnx_explorer.course.behaviour import expect_array, output_of
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.debug.trace.tracing import trace
from onnx_explorer.samples import sample, sample_feeds
from onnx_explorer.tensors.dtypes import Array

# The lesson's keys for "red fox sees blue bird".
_KEYS = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]])
_NEARLY_HALF = 0.45


def _softmax(scores: Array) -> Array:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Array = raised / raised.sum(axis=-1, keepdims=True)
    return shares


@exercise("ask for colours", hint="A query scores high on the keys that have their 1 where it is large.")
def ask_for_colours(answer: object) -> None:
    query = as_array(answer, "a list of four numbers").ravel()
    if query.size != 4:
        raise Wrong(f"One word's query has four numbers, and you gave {query.size}.")
    if not np.isfinite(query).all():
        raise Wrong("Infinity or NaN in a query makes its scores NaN. Use ordinary numbers.")
    red, fox, sees, blue, bird = _softmax(_KEYS @ query / 2)
    if min(red, blue) >= _NEARLY_HALF:
        return
    taken = f'That takes {red:.2f} from "red" and {blue:.2f} from "blue".'
    if min(red, blue) <= max(fox, sees, bird):
        raise Wrong(f"{taken} Ask for both colours, which are the first two columns.")
    if not np.isclose(red, blue, atol=0.05):
        raise Wrong(f"{taken} Equal shares need equal scores.")
    raise Wrong(f"{taken} A score of 0 still gets a share, so the colours need larger scores.")


@exercise("most attended", hint="Trace the match's Softmax. Its output is [text, head, asking, found].")
def most_attended(answer: object) -> None:
    names = [f"/layers.{layer}/attention/Softmax_output" for layer in (0, 1)]
    traced = trace(sample("transformer"), sample_feeds("transformer"), values=names)
    first, second = (as_array(traced[name]) for name in names)
    found = as_number(answer)
    if 0 < found < 1:
        raise Wrong("That looks like a share. This asks for its position, which argmax gives.")
    mistakes = {
        float(first[0, 3, 2].argmax()): "That is so in the first attention. The second is matches[1].",
        float(second[0, 3, :, 2].argmax()): "That is the largest in column 2. The token that asks has a row.",
    }
    expect(found, float(second[0, 3, 2].argmax()), mistakes)


@exercise("mend attention", hint="Hold each line against the lesson's four steps.")
def mend_attention(answer: object) -> None:
    model = as_model(answer)
    random = np.random.default_rng(0)
    for seq in (5, 3):
        query, key, value = (random.normal(size=(seq, size)).astype(np.float32) for size in (4, 4, 2))
        right = query @ key.T
        scrambled = query @ key.reshape(4, seq)
        mistaken_scores = {
            "Both faults are still there. Start with how the keys are turned.": scrambled * 2,
            "The scale is right now, but Reshape still scrambles the keys.": scrambled / 2,
            "The keys are right now, but the scores are too large. Look at step 2.": right * 2,
            "The keys are right now, but the scores are not scaled at all.": right,
            "Divide by the square root of 4, not by 4.": right / 4,
        }
        mistakes = {words: _softmax(scores) @ value for words, scores in mistaken_scores.items()}
        found = output_of(model, {"query": query, "key": key, "value": value})
        expect_array(found, _softmax(right / 2) @ value, mistakes)
