"""The colour of each family of operators."""

from onnx_explorer.patterns.families import Family

# Mid-tones, so that each can be mixed into a light or a dark background.
COLOURS: dict[Family, str] = {
    "linear": "#3b82f6",
    "activation": "#f0653a",
    "normalisation": "#22a565",
    "reduction": "#12a5b8",
    "arithmetic": "#d9a012",
    "movement": "#9a72e0",
    "quantisation": "#e0559a",
    "control": "#8aa11b",
    "other": "#8791a0",
}
