"""Measure onnx_explorer beside its peers, and print the table: python -m tests.benchmarks [TOPIC ...]"""

import compileall
import importlib
import logging
import os
import sys
from pathlib import Path

TOPICS = (
    "loading",
    "tensors",
    "library",
    "editing",
    "running",
    "decoding",
    "debugging",
    "harm",
    "data_sets",
    "mending",
    "half_precision",
    "drawing",
    "first_screen",
    "scaling",
    "growth",
)

logging.getLogger("netron").setLevel(logging.WARNING)
compileall.compile_dir(Path(__file__).parents[2] / "onnx_explorer", quiet=1)  # as pip did for the peers
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
if unknown := set(sys.argv[1:]) - set(TOPICS):
    sys.exit(f"No such topic: {', '.join(unknown)}. Topics: {', '.join(TOPICS)}.")
print("| Work | Ours | Against | Result | Target |\n|---|---|---|---|---|")
for topic in sys.argv[1:] or TOPICS:
    for *cells, is_met in importlib.import_module(f"tests.benchmarks.{topic}").rows():
        print(f"| {' | '.join(cells)}{'' if is_met else ', **missed**'} |", flush=True)
