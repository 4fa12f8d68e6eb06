"""`ox.mend` on a model that overflows in float16, judged on sentences that it did not see."""

import json
import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import onnx_explorer as ox
from tests.benchmarks import measure

END_OF_TEXT = 1


def sentences(count, length=16):
    """Stretches of Python's own manual, as the whole words that T5 knows."""
    from huggingface_hub import hf_hub_download

    tokenizer = Path(hf_hub_download("google/flan-t5-small", "tokenizer.json"))
    pieces = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
    vocabulary = {piece[1:]: number for number, (piece, _) in enumerate(pieces) if piece.startswith("▁")}
    texts = (re.findall(r"[A-Za-z]+", text) for _, text in sorted(topics.items()))
    known = [[vocabulary[word] for word in words if word in vocabulary] for words in texts]
    for numbers in [each for each in known if len(each) >= length][:count]:
        ids = np.int64([[*numbers[:length], END_OF_TEXT]])
        yield {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def errors(reference, model, samples):
    for feeds in samples:
        a, b = ox.run(reference, feeds)["output"], ox.run(model, feeds, exact_float16=True)["output"]
        yield np.linalg.norm(b - a) / np.linalg.norm(a)


def share_in_float16(model):
    weights = [value.tensor() for value in model.graph.initializers]
    return sum(each.size for each in weights if each.dtype == np.float16) / sum(each.size for each in weights)


def rows():
    zoo = measure.zoo()
    if "flan_t5_fp16" not in zoo:
        return
    reference, model = ox.load(zoo["flan_t5"]), ox.load(zoo["flan_t5_fp16"])
    texts = list(sentences(40))
    seen, unseen = texts[:8], texts[8:]
    mended = ox.mend(reference, model, seen, 0.01).model
    worst, share = np.max(list(errors(reference, mended, unseen))), share_in_float16(mended)
    yield measure.Row(
        f"Mend flan_t5_fp16 on {len(seen)} samples; the worst of {len(unseen)} others, with exact_float16",
        f"error {worst:.2%}",
        f"unmended {np.max(list(errors(reference, model, unseen))):.0%}",
        f"{share:.1%} of the weights still float16",
        "≤ 1%, with > 50%",
        worst <= 0.01 and share > 0.5,
    )
