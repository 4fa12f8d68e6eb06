"""Mending what ONNX Runtime's own converter made. The oracle rounds in NumPy: onnx's evaluator."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

import onnx_explorer as ox
from onnx_explorer.debug.harm.finding_parts import find_parts
from tests.support import models

RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "first": RANDOM.normal(size=(8, 8)).astype(np.float32),
    "large": RANDOM.normal(0, 5000, (8, 8)).astype(np.float32),
    "last": RANDOM.normal(size=(8, 8)).astype(np.float32),
    "two": np.float32(2),
    "eps": np.float32(1e-6),
}
LAYERS = """[first] a = MatMul(x, first) [large] b = MatMul(a, large) [residual] c = Add(a, b)
    [square] s = Pow(c, two) [mean] m = ReduceMean<axes=[-1]>(s) [shift] e = Add(m, eps) [root] r = Sqrt(e)
    [divide] n = Div(c, r) [last] y = MatMul(n, last)"""
PLAIN = f"g (float[1,8] x) => (float[1,8] y) {{ {LAYERS} }}"
IN_A_BRANCH = f"""g (float[1,8] x) => (float[1,8] out) <bool go = {{1}}> {{
    [choose] out = If(go) <then_branch = t () => (float[1,8] y) {{ {LAYERS} }},
                           else_branch = f () => (float[1,8] z) {{ [negate] z = Neg(x) }}> }}"""
DATA = [{"x": RANDOM.normal(0, 4, (1, 8)).astype(np.float32)} for _ in range(4)]
NEEDED = {"large", "residual", "square", "mean", "shift", "root", "divide"}


def converted(text, **settings):
    return convert_float_to_float16(models.parse(text, weights=WEIGHTS), **settings)


def worst_error(reference, model):
    dtype = ox.load(model).inputs[0].dtype
    errors = []
    for feeds in DATA:
        (a,) = ReferenceEvaluator(reference).run(None, feeds)
        (b,) = ReferenceEvaluator(model).run(None, {"x": feeds["x"].astype(dtype)})
        errors.append(np.linalg.norm(b - a) / np.linalg.norm(a))
    return max(errors)


@pytest.mark.parametrize(("text", "keeps_ports"), [(PLAIN, True), (PLAIN, False), (IN_A_BRANCH, False)])
def test_only_what_overflows_goes_back_to_float32(text, keeps_ports, tmp_path):
    reference, model = models.parse(text, weights=WEIGHTS), converted(text, keep_io_types=keeps_ports)
    result = ox.mend(reference, model, DATA, 0.01)
    ox.save(result.model, tmp_path / "mended.onnx")
    mended = onnx.load(tmp_path / "mended.onnx")
    onnx.checker.check_model(mended, full_check=True)

    assert result.met
    assert result.before > 0.5
    assert worst_error(reference, mended) < 0.01
    assert set(result.exclude) == NEEDED
    assert [result.model.value(name).dtype for name in ("first", "last")] == [np.float16] * 2
    assert result.model.outputs[0].dtype == ox.load(model).outputs[0].dtype


def test_the_list_to_exclude_gives_a_good_conversion():
    reference = models.parse(PLAIN, weights=WEIGHTS)
    result = ox.mend(reference, converted(PLAIN, keep_io_types=True), DATA, 0.01)
    again = converted(PLAIN, keep_io_types=True, node_block_list=result.exclude)
    with_detours = ox.mend(reference, again, DATA, 0.01)
    assert (with_detours.before, with_detours.met) == (np.inf, True)

    assert any("remove_cascaded_cast_nodes" in each.hint for each in result.findings)
    editor = OnnxModel(again)
    editor.remove_cascaded_cast_nodes()
    assert ox.mend(reference, editor.model, DATA, 0.01).before < 0.01


def test_a_fused_node_that_serves_two_stretches_is_in_one_part():
    body = "p = MatMul(x, first) a = Relu(p) b = MatMul(a, last) y = Add(a, b)"
    fused = "f = com.microsoft.FusedMatMul(x, first) g = Max(f, zero) b = MatMul(g, last) y = Add(g, b)"
    reference = models.parse(f"g (float[1,8] x) => (float[1,8] y) {{ {body} }}", weights=WEIGHTS)
    weights = {"first": WEIGHTS["first"], "last": WEIGHTS["last"], "zero": np.float32(0)}
    model = models.parse(
        f"g (float16[1,8] x) => (float16[1,8] y) {{ {fused} }}",
        imports=', "com.microsoft": 1',
        weights={name: array.astype(np.float16) for name, array in weights.items()},
    )
    nodes = [node for part in find_parts(ox.load(reference), ox.load(model)).parts for node in part.nodes]
    assert sorted(node.op_type for node in nodes) == ["Add", "FusedMatMul", "MatMul", "Max"]


def test_with_every_part_restored_nothing_is_rounded():
    reference = models.parse(PLAIN, weights=WEIGHTS)
    result = ox.mend(reference, converted(PLAIN, keep_io_types=True), DATA, 1e-6)
    assert result.met
    assert "Cast" not in {node.op_type for node in result.model.nodes}


def test_float16_ports_are_named_as_what_keeps_the_target_out_of_reach():
    result = ox.mend(models.parse(PLAIN, weights=WEIGHTS), converted(PLAIN), DATA, 1e-6)
    assert not result.met
    assert "'x', 'y'" in result.reason
    assert "keep_io_types=True" in result.reason
    assert "differ" not in result.reason
