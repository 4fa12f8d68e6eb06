"""The rules of "Why does a language model take its own outputs back?"."""

from collections.abc import Mapping
from string import ascii_lowercase

import numpy as np

from onnx_explorer.course.answer_kinds import as_model, as_number, wrong_kind
from onnx_explorer.course.behaviour import expect_array, is_close, output_of
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.debug.run import run
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import parse

# It has the inputs of the lesson's model, so it takes exactly the feeds which that takes.
_ECHO = """
echo (int64[1, seq] input_ids, int64[1, seq] position_ids, float[1, past, 11] past_key, float[1, past, 26] past_value)
    => (int64[1, seq] tokens, int64[1, seq] positions, float[1, past, 11] keys, float[1, past, 26] values) {
    tokens = Identity(input_ids)
    positions = Identity(position_ids)
    keys = Identity(past_key)
    values = Identity(past_value)
}"""


def _tokens(text: str) -> tuple[int, ...]:
    return tuple(ascii_lowercase.index(letter) for letter in text)


@exercise(
    "next feeds", hint="Feed the new letters, their places in the word, and start's present as the past."
)
def next_feeds(answer: object) -> None:
    if not isinstance(answer, Mapping):
        raise wrong_kind(answer, "a dict of feeds")
    echo = parse(_ECHO)
    missing = [each.name for each in echo.inputs if each.name not in answer]
    if missing:
        raise Wrong(f"The model also needs {', '.join(missing)}.")
    try:
        fed = run(echo, answer)
    except Error as refusal:
        raise Wrong(f"The model would refuse these feeds. {refusal}") from None

    wrong_tokens = {
        _tokens("snakes"): 'The cache stands for "sna", so leave those letters out.',
        _tokens("k"): "A run can take several new tokens. Give it all three.",
    }
    expect(tuple(fed["tokens"].flat), _tokens("kes"), wrong_tokens, 'input_ids should spell "kes".')
    wrong_positions = {
        (0, 1, 2): "Those positions belong to the letters in the cache. Go on from where it ends.",
        (4, 5, 6): "Positions count from 0, so the fourth letter has position 3.",
    }
    expect(tuple(fed["positions"].flat), (3, 4, 5), wrong_positions, "The positions are not right.")
    if fed["keys"].size == 0 or fed["values"].size == 0:
        raise Wrong('The past is empty, so the model would know nothing of "sna".')
    if not is_close(fed["keys"][0], np.eye(11)[:3]):
        raise Wrong("past_key is not the present_key of start.")
    if not is_close(fed["values"][0], np.eye(26)[list(_tokens("sna"))]):
        raise Wrong("past_value is not the present_value of start.")


@exercise("cache bytes", hint="Count the tensors, the elements in each, and the bytes in an element.")
def cache_bytes(answer: object) -> None:
    right = 30 * 2 * 3 * 1000 * 64 * 2
    mistakes = {
        right / 2: "That is half. Each layer has a key and a value, and a float16 takes 2 bytes.",
        right / 4: "That counts the keys' elements. There are values too, and a float16 takes 2 bytes.",
        right * 2: "That is for float32. A float16 takes 2 bytes.",
        right * 8: "That is in bits.",
        right / 3: "That is for one head, and there are 3.",
        right / 30: "That is for one layer, and each has a cache of its own.",
        right / 1000: "That is for one token.",
    }
    expect(as_number(answer), right, mistakes)


@exercise(
    "mask with a past", hint="Which positions do the new tokens have? Look at the Range that numbers them."
)
def mask_with_a_past(answer: object) -> None:
    model = as_model(answer)
    for past, seq in ((3, 2), (5, 1), (0, 4), (2, 6)):
        feeds = {"past_key": np.ones((past, 4), np.float32), "key": np.ones((seq, 4), np.float32)}
        total = past + seq
        mistakes = {
            "The new tokens are still numbered from 0, as if there were no past.": np.tri(seq, total),
            "Only the new tokens ask, so the past needs no rows.": np.tri(total),
            "A token must see itself too.": np.tri(seq, total, past - 1),
            "A new token must not see the new tokens after it.": np.ones((seq, total)),
        }
        expect_array(output_of(model, feeds), np.tri(seq, total, past), mistakes)
