"""A real model."""

from onnx_explorer.course.answer_kinds import as_number
from onnx_explorer.course.exercise import exercise, expect


@exercise(
    "hub heads", hint="Infer the shapes, and look at the output of a Softmax: [batch, heads, seq, seq]."
)
def hub_heads(answer: object) -> None:
    mistakes: dict[float, str] = {
        1: "A layer has one Softmax, but that serves all its heads at once.",
        6: "That is the number of layers.",
        8: "That is the number of tokens in the example.",
        32: "That is the size of one head.",
        72: "That counts the heads of all six layers.",
        384: "That is the width of a layer, which its heads share out.",
    }
    expect(as_number(answer), 12, mistakes)


@exercise("hub gelus", hint='ox.match(model, "GELU") gives a list of matches.')
def hub_gelus(answer: object) -> None:
    mistakes: dict[float, str] = {
        0: "No node is a Gelu, but the exporter spelt some out. Look for the idiom.",
        1: "That is how many each layer has.",
        5: "That is the number of nodes in one of them.",
        13: "That is the number of LayerNorms.",
        30: "That counts their nodes. Each match is one GELU.",
    }
    expect(as_number(answer), 6, mistakes)
