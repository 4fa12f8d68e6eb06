"""Arithmetic on symbolic sizes: its shortcuts against SymPy, and its simplifying against plain numbers."""

import itertools
import math
import random
import subprocess
import sys

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.shapes import plain_sizes, sizes
from tests.support import models, oracles

PLAIN = [
    -1,
    0,
    1,
    2,
    12,
    "s2",
    "s10",
    "u1",
    "12*s2",
    "s10*s2",
    "2*s2*u1",
    "Min(12, s2)",
    "Max(s10, s2)",
    "s2**2",
]
POINTS = [{"s2": a, "s10": b, "u1": c} for a, b, c in itertools.product((1, 5, 40), (1, 7, 90), (0, 3, 50))]


def at_each_point(size):
    return [sizes.evaluate(size, point) for point in POINTS]


def test_plain_arithmetic_is_written_as_sympy_writes_it():
    answered = 0
    for operation, a, b in itertools.product("+-*/", PLAIN, PLAIN):
        plain = plain_sizes.calculate(operation, a, b)
        if plain is not None:
            answered += 1
            assert plain == sizes.calculate_with_sympy(operation, a, b), (operation, a, b)
    assert answered > 150


def test_plain_comparisons_hold_at_every_size():
    for a, b in itertools.product(PLAIN, PLAIN):
        pairs = list(zip(at_each_point(a), at_each_point(b), strict=True))
        assert plain_sizes.at_least(a, b) in (None, all(x >= y for x, y in pairs)), (a, b)
        for name, choose in (("Max", max), ("Min", min)):
            plain = plain_sizes.calculate(name, a, b)
            if plain is not None:
                assert at_each_point(plain) == list(map(choose, pairs)), (name, a, b)
                assert plain == sizes.adopted(str(plain))


def test_a_size_that_is_rounded_again_and_again_is_rounded_once():
    rng = random.Random(0)
    for _ in range(25):
        size, numbers = "s0", list(range(1, 200))
        for _ in range(3):
            shift, divisor = rng.randint(-3, 3), rng.randint(2, 4)
            name, rounded = rng.choice([("floor", math.floor), ("ceiling", math.ceil)])
            size = sizes.calculate(name, sizes.calculate("/", sizes.add(size, shift), divisor))
            numbers = [rounded((each + shift) / divisor) for each in numbers]
        assert size.count("(") == 1, size
        assert [sizes.evaluate(size, {"s0": each}) for each in range(1, 200)] == numbers


def test_two_halvings_are_a_quarter():
    pool = "MaxPool<kernel_shape = [2], strides = [2]>"
    model = models.parse(f"g (float[1, 1, h] x) => (float[1, 1, ?] y) {{ a = {pool}(x)  y = {pool}(a) }}")
    assert ox.infer_shapes(model).outputs[0].shape == (1, 1, "floor(h/4)")
    assert oracles.run(model, {"x": np.ones((1, 1, 23), "f")})["y"].shape == (1, 1, 23 // 4)


@pytest.mark.parametrize(
    "node",
    [
        "MaxPool<kernel_shape = [3], strides = [2]>({})",
        "MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>({})",
        "Conv<strides = [2]>({}, w)",
        'Conv<strides = [2], auto_pad = "SAME_UPPER">({}, w)',
    ],
)
def test_a_stack_of_strided_layers_keeps_one_short_formula(node):
    layers = "  ".join(f"x{at + 1} = {node.format(f'x{at}')}" for at in range(4))
    weight = "<float[1, 1, 3] w = {1, 1, 1}>"
    model = models.parse(f"g (float[1, 1, s0] x0) => (float[1, 1, ?] x4) {weight} {{ {layers} }}")
    formula = ox.infer_shapes(model).outputs[0].shape[2]
    assert formula.count("(") == 1
    for size in range(31, 50):
        real = oracles.run(model, {"x0": np.ones((1, 1, size), "f")})["x4"]
        assert sizes.evaluate(formula, {"s0": size}) == real.shape[2]


def test_a_transformers_sizes_need_no_slow_import():
    text = """<ir_version: 10, opset_import: ["": 21]> g (float[b, n, 8] x) => (float[?, ?, ?] y)
        <int64[4] split = {0, 0, -1, 4}, int64[3] merged = {-1, 2, 4}>
        { heads = Reshape(x, split)  y = Reshape(heads, merged) }"""
    code = f"""if True:
        import sys, onnx.parser
        from onnx_explorer.shapes.inference import infer
        skeleton = onnx.parser.parse_model({text!r}).SerializeToString()
        found = infer(skeleton, {{"x": ("b", "n", 8)}}, None, set())
        print(found.types[0]["y"].shape, "sympy" in sys.modules, "onnx_ir" in sys.modules)"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        == "('b*n', 2, 4) False False"
    )
