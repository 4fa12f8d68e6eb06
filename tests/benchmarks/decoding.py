"""The zoo on generated feeds, and a decoding loop against one on a session that is kept by hand."""

import numpy as np
import onnxruntime

import onnx_explorer as ox
from tests.benchmarks import measure

PROMPT = [504, 3575, 282, 4649, 314]
TOKENS = 32


def decoded(model):
    tokens, outputs = list(PROMPT), None
    for _ in range(TOKENS):
        new = tokens if outputs is None else tokens[-1:]
        outputs = ox.run(model, ox.feeds(model, {"input_ids": [new]}, previous=outputs))
        tokens.append(int(outputs["logits"][0, -1].argmax()))
    return tokens


def decoded_by_hand(session):
    tokens, new = list(PROMPT), PROMPT
    names = [each.name.replace("present", "past_key_values") for each in session.get_outputs()[1:]]
    cache = [np.zeros((1, 3, 0, 64), np.float32)] * len(names)
    for _ in range(TOKENS):
        feeds = {"input_ids": np.array([new]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
        logits, *cache = session.run(None, feeds | dict(zip(names, cache, strict=True)))
        new = [int(logits[0, -1].argmax())]
        tokens += new
    return tokens


def runs(path):
    try:
        ox.run(path)
    except ox.Error:
        return False
    return True


def rows():
    zoo = measure.zoo()
    if not zoo:
        return
    count = sum(map(runs, zoo.values()))
    work = "Models of the zoo that run on generated feeds"
    yield measure.Row(work, f"{count} of {len(zoo)}", "", "", "all", count == len(zoo))

    model, session = ox.load(zoo["smollm2_int4"]), onnxruntime.InferenceSession(zoo["smollm2_int4"])
    assert decoded(model) == decoded_by_hand(session)
    ours, theirs = measure.medians(lambda: decoded(model), lambda: decoded_by_hand(session))
    yield measure.within(f"Decode {TOKENS} tokens with `smollm2_int4`", ours, "a kept session", theirs, 1.5)
