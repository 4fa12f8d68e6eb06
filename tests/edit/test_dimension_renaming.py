import pytest
from onnx import helper

import onnx_explorer as ox
from tests.support.models import assemble, parse, value


@pytest.mark.parametrize(
    ("before", "names", "after"),
    [
        ("2*n", {"n": "batch"}, "2*batch"),
        ("n*nn + floor(n/2)", {"n": "nn", "nn": "n"}, "nn*n + floor(nn/2)"),
        ("Max(Max, n)", {"Max": "most"}, "Max(most, n)"),
        ("2*n", {"n": "a + b"}, "2*(a + b)"),
        ("2*(batch size)", {"batch size": "b"}, "2*b"),
        ("past + n", {"past": "cached"}, "cached + n"),
        ("n-1", {"n": "m"}, "m-1"),
        ("n heads", {"n": "m"}, "n heads"),
        ("n.1", {"n": "m"}, "n.1"),
    ],
)
def test_a_name_changes_inside_expressions(before, names, after):
    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    model = assemble(nodes, [value("x", ["n", "batch size"])], [value("y", [before, None])])
    assert ox.edit.rename(model, names).outputs[0].shape == (after, None)


def test_renaming_and_inference_commute():
    model = parse("g (float[n] x) => (float[?] y) { y = Concat<axis = 0>(x, x) }")
    names = {"n": "batch size"}
    first, second = (
        ox.edit.rename(ox.infer_shapes(model), names),
        ox.infer_shapes(ox.edit.rename(model, names)),
    )
    assert first.outputs[0].shape == second.outputs[0].shape == ("2*(batch size)",)
