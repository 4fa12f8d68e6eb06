"""Operators of sequences and optionals, and those with a graph inside."""

from onnx import parser

from onnx_explorer.operators.recipes.recipe import Recipes, bools, counting, floats, int64, recipe

_SEQUENCE = [floats([1, 2]), floats([30]), floats([400, 500, 600])]
_RUNNING_TOTAL = parser.parse_graph(
    """add_a_row (float[2] total, float[2] row) => (float[2] new_total, float[2] so_far) {
        new_total = Add(total, row)
        so_far = Identity(new_total)
    }"""
)
_THEN = parser.parse_graph("yes () => (float[2] chosen) { chosen = Constant<value = float[2] {1, 1}>() }")
_ELSE = parser.parse_graph("no () => (float[2] other) { other = Constant<value = float[2] {0, 0}>() }")
_DOUBLING = parser.parse_graph(
    """double_it (int64 step, bool go_on, float[1] x) => (bool still, float[1] doubled, float[1] so_far) {
        still = Identity(go_on)
        doubled = Add(x, x)
        so_far = Identity(doubled)
    }"""
)

CONTAINERS: Recipes = {
    "If": [recipe("ones, or else zeros", bools(1), then_branch=_THEN, else_branch=_ELSE)],
    "Loop": [recipe("doubling, M times", int64(4), bools(1), floats([1]), body=_DOUBLING, outputs=2)],
    "SequenceConstruct": [recipe("shapes may differ", *_SEQUENCE)],
    "SequenceAt": [recipe("the last of three", _SEQUENCE, int64(-1))],
    "SequenceErase": [recipe("the middle one goes", _SEQUENCE, int64(1))],
    "SequenceLength": [recipe("it counts tensors", _SEQUENCE)],
    "ConcatFromSequence": [
        recipe("end to end", _SEQUENCE, axis=0),
        recipe("on a new axis", [floats([1, 2]), floats([30, 40])], axis=0, new_axis=1),
    ],
    "Optional": [recipe("holding a tensor", counting(3))],
    "Scan": [
        recipe(
            "running totals",
            *(floats([0, 0]), floats([[1, 10], [2, 20], [3, 30]])),
            body=_RUNNING_TOTAL,
            num_scan_inputs=1,
            scan_input_axes=[0],
            outputs=2,
        )
    ],
}
