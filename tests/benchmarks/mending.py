"""How much `ox.mend` repairs for how many bytes. Plain ONNX Runtime judges it, on samples that it did not see."""

import json
import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime

import onnx_explorer as ox
from tests.benchmarks import measure
from tests.support import hub

# It stops as soon as the target is met on its own samples, so halving the error on others needs a margin.
ASKED = 0.4


def outputs_of(path, samples):
    session = onnxruntime.InferenceSession(path)
    return [session.run(None, feeds)[0] for feeds in samples]


def error_of(path, samples, expected):
    pairs = zip(expected, outputs_of(path, samples), strict=True)
    return np.mean([np.linalg.norm(b - a) / np.linalg.norm(a) for a, b in pairs])


def mended(name, reference, quantised, seen, unseen, most_bytes):
    """Its row, and the seconds that mending took."""
    target = ASKED * error_of(quantised, seen, outputs_of(reference, seen))
    results = []
    seconds = measure.seconds(lambda: results.append(ox.mend(reference, quantised, seen, target)))
    path = measure.scratch("mended.onnx")
    ox.save(results[0].model, path)
    expected = outputs_of(reference, unseen)
    before, after = error_of(quantised, unseen, expected), error_of(path, unseen, expected)
    small, middle, full = (each.stat().st_size for each in (quantised, path, reference))
    given_back = (middle - small) / (full - small)
    row = measure.Row(
        f"Mend {name} on {len(seen)} samples, asking for {ASKED:.0%} of its error; judged on {len(unseen)} others",
        f"error {after:.1%}",
        f"unmended {before:.1%}",
        f"{after / before:.0%} of the error, for {given_back:.1%} of the bytes saved",
        f"≤ 50%, for ≤ {most_bytes:.0%}",
        after <= before / 2 and given_back <= most_bytes,
    )
    return row, seconds


def sentences(count, length=48):
    """Stretches of Python's own manual, as the whole words that MiniLM knows."""
    from huggingface_hub import hf_hub_download

    tokenizer = Path(hf_hub_download(hub.MODELS["minilm"][0], "tokenizer.json"))
    vocabulary = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
    texts = (re.findall(r"[a-z]+|[.,]", text.lower()) for _, text in sorted(topics.items()))
    known = [[word for word in words if word in vocabulary] for words in texts]
    for words in [each for each in known if len(each) >= length][:count]:
        ids = np.int64([[vocabulary[word] for word in ("[CLS]", *words[:length], "[SEP]")]])
        yield {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def rows():
    texts = list(sentences(32))
    models = measure.real("minilm"), measure.real("minilm_quantised")
    yield mended("quantised MiniLM", *models, texts[::2], texts[1::2], 0.3)[0]

    zoo = measure.zoo()
    if "resnet50_qdq" not in zoo:
        return
    photos = [{"pixel_values": each[None]} for each in np.load(zoo["resnet50"].with_name("photos.npy"))]
    row, seconds = mended(
        "resnet50_qdq", zoo["resnet50"], zoo["resnet50_qdq"], photos[:16], photos[16:], 0.12
    )
    yield row
    session = onnxruntime.InferenceSession(zoo["resnet50"])
    (once,) = measure.medians(lambda: [session.run(None, feeds) for feeds in photos[:16]])
    yield measure.within("Mend resnet50_qdq", seconds, "one float run over the data", once, 400)
