import pytest

import onnx_explorer as ox

OPENING = "g (float[2] x) => (float[2] y) {\n"


def error_of(words):
    with pytest.raises(ox.Error) as caught:
        ox.parse(words)
    return str(caught.value)


@pytest.mark.parametrize(
    ("wrong", "advice", "as_advised"),
    [
        ("y = x + x", "y = Add(a, b)", "y = Add(x, x)"),
        ("y = -x", "y = Add(a, b)", "y = Neg(x)"),
        (
            "y = Mul(x, 2)",
            "Constant<value_float = 2.0>()",
            "two = Constant<value_float = 2.0>() y = Mul(x, two)",
        ),
        ("y = Relu(Neg(x))", "do not nest", "n = Neg(x) y = Relu(n)"),
        ("y = Softmax(x, axis=0)", "angle brackets", "y = Softmax<axis = 0>(x)"),
        ("y = Softmax<axis: 0>(x)", "name = value", "y = Softmax<axis = 0>(x)"),
        ("y = Gelu<approximate = 'tanh'>(x)", "double quotes", 'y = Gelu<approximate = "tanh">(x)'),
        ("y = Transpose<perm = (0,)>(x)", "square brackets", "y = Transpose<perm = [0]>(x)"),
        ("y = Relu(x);", "between nodes", "y = Relu(x)"),
        ("// why\ny = Relu(x)", "starts with #", "# why\ny = Relu(x)"),
        ("r = Relu(x)\nreturn r", "no return", "y = Relu(x)"),
    ],
)
def test_a_habit_from_python_gets_advice_that_works(wrong, advice, as_advised):
    assert advice in error_of(f"{OPENING}{wrong}\n}}")
    assert ox.check(ox.parse(f"{OPENING}{as_advised}\n}}")).valid


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("g (float32[2] x) => (float[2] y) {}", "float32 is written float"),
        ("g (float[2] x) -> (float[2] y) {}", "The arrow is =>"),
        ("g () => (float[2] y) <float[2] y = [1, 2]> {}", "braces"),
        ("(float[2] x) => (float[2] y) {}", "A model is written"),
        ("y = Relu(x)", "A model is written"),
        (f'{OPENING}y = Pad<mode = "edge>(x)\n}}\n', "line 2, column 16: This quote is never closed"),
    ],
)
def test_a_fault_around_the_nodes_gets_advice(words, advice):
    assert advice in error_of(words)


@pytest.mark.parametrize("rest", ["a = Relu(x\n\n  # next\n  y = Neg(a)\n}", "y = Relu(x)\n\n"])
def test_the_caret_stands_where_a_closing_sign_is_missing(rest):
    message, line, caret = error_of(OPENING + rest).splitlines()
    assert "line 2," in message
    assert line.strip() == rest.splitlines()[0]
    assert caret.index("^") == len(line)
