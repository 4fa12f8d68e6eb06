"""The size of each model's first picture. `ONNX_EXPLORER_ZOO` names the folder that `zoo.py` has filled."""

from tests.benchmarks.measure import Row, zoo
from tests.support import hub
from tests.support.first_screens import HEIGHT, LIGHT_MODELS, MOST_CUT, WIDTH, first_screen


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
