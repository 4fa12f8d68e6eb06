"""The size of each model's first picture. `ONNX_EXPLORER_ZOO` names the folder that `zoo.py` has filled."""

import os
import sys
from pathlib import Path

from tests.benchmarks.measure import Row
from tests.support import hub
from tests.support.first_screens import HEIGHT, LIGHT_MODELS, MOST_CUT, WIDTH, first_screen


def zoo():
    if "ONNX_EXPLORER_ZOO" not in os.environ:
        print("ONNX_EXPLORER_ZOO is not set, so the zoo's models are left out.", file=sys.stderr)
        return {}
    folder = Path(os.environ["ONNX_EXPLORER_ZOO"])
    found = {path.stem: path for path in folder.glob("*.onnx")}
    found |= {path.parent.name: path for path in folder.glob("*/model.onnx")}
    if not found:
        sys.exit(f"There is no model in {folder}. Export them with tests/benchmarks/zoo.py.")
    return dict(sorted(found.items()))


def rows():
    real = {name: hub.download(name) for name in hub.MODELS}
    for name, path in (real | zoo() | LIGHT_MODELS).items():
        screen = first_screen(path)
        yield Row(
            f"First screen: {name}",
            f"{screen.width} × {screen.height}",
            "",
            f"{len(screen.cut_short)} cut short",
            f"≤ {WIDTH} × {HEIGHT}, ≤ {MOST_CUT} cut short",
            screen.fits,
        )
