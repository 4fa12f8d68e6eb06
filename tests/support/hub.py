"""Real models from the Hugging Face hub. They are downloaded once, into its usual cache."""

import functools
from pathlib import Path

import numpy as np

MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_quantised": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "kokoro_quantised": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
_failures = []


@functools.cache
def download(name):
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(*MODELS[name]), str):
        return Path(cached)
    if _failures:
        raise _failures[0]  # Offline, each attempt would wait for its own timeout.
    try:
        return Path(hf_hub_download(*MODELS[name]))
    except Exception as error:
        _failures.append(error)
        raise


def feeds(name, size):
    """Inputs for a real model, with sequences of `size` tokens."""
    tokens = np.random.default_rng(size).integers(1, 100, (1 if "kokoro" in name else 1 + size % 2, size))
    if "minilm" in name:
        return {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
    if "kokoro" in name:
        return {"input_ids": tokens, "style": np.full((1, 256), 0.01, np.float32), "speed": np.float32([4])}
    return {
        "input": tokens,
        "input_lengths": np.full(len(tokens), size),
        "scales": np.float32([0.667, 0.5, 0.8]),
    }
