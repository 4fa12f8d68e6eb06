"""`set_input_shapes` follows a baked size into the constants.

Each model is a template. The export at the old sizes is edited, and must then give in ONNX Runtime what the
export at the new sizes gives.
"""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_explorer as ox
from onnx_explorer.runtime import size_check

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def export(shape, body, opset=18, functions=""):
    header = f'<ir_version: 8, opset_import: ["": {opset}, "my": 1]>'
    text = f"{header} g (float{list(shape)} x) => (float[] y) {{ {body} }} {functions}"
    return ox.infer_shapes(onnx.parser.parse_model(text))


def ints(name, *numbers):
    return f"{name} = Constant<value = int64[{len(numbers)}] {{{', '.join(map(str, numbers))}}}>()\n"


def floats(name, array):
    numbers = ", ".join(map(str, np.ravel(array).astype(float)))
    return f"{name} = Constant<value = float{list(np.shape(array))} {{{numbers}}}>()\n"


def run(model, x):
    return onnxruntime.InferenceSession(model.to_proto().SerializeToString()).run(None, {"x": x})[0]


def codes(model):
    return [each.code for each in model.findings]


def assert_follows(make, old, new, names):
    """Returns the freed model."""
    original, wanted = make(*old), make(*new)
    shape = wanted.inputs[0].shape
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    fixed = ox.edit.set_input_shapes(original, {"x": shape})
    freed = ox.edit.set_input_shapes(original, {"x": names})
    for model in (fixed, freed):
        onnx.checker.check_model(model.to_proto(), full_check=True)
        np.testing.assert_allclose(run(model, x), run(wanted, x), atol=1e-5, strict=True)
        assert not [each for each in ox.check(model).findings if each.code in ("dead-node", "unused-weight")]
    return freed


def flatten(b):
    return export([b, 4, 2], ints("s", b, 8) + "y = Reshape(x, s)")


def heads(b):
    """As torch's MultiheadAttention has it. There are as many heads as positions."""
    body = ints("s", 4, b * 4, 2) + ints("t", b, 4, 4, 2) + ints("u", 4 * b, 8) + ints("v", 4, b, 8)
    body += floats("w", np.arange(64).reshape(8, 8) / 64)
    body += """a = Transpose<perm=[1,0,2]>(x) c = Reshape(a, s) d = Transpose<perm=[1,0,2]>(c) e = Reshape(d, t)
        f = Softmax<axis=2>(e) g = Transpose<perm=[2,0,1,3]>(f) h = Reshape(g, u) i = Gemm(h, w) y = Reshape(i, v)"""
    return export([b, 4, 8], body)


def class_token(b):
    body = floats("c", [[[1, 2, 3, 4]]]) + ints("s", b, 1, 4)
    return export([b, 4, 4], body + "e = Expand(c, s) y = Concat<axis=1>(e, x)")


def folded_token(b):
    return export([b, 4, 2], floats("c", [[[1, 2]]] * b) + "y = Concat<axis=1>(c, x)")


def tiled(b):
    body = floats("c", [[1, 2]]) + ints("r", b, 2)
    return export([b, 4], body + "t = Tile(c, r) y = Concat<axis=1>(t, x)")


def zeros(b):
    return export([b, 4], ints("s", b, 4) + "z = ConstantOfShape(s) y = Concat<axis=1>(z, x)")


def shared(b):
    """The constant is the batch's for one node, and a coincidence for the other."""
    body = ints("s", b, 4) + floats("w", np.arange(16)) + "a = Reshape(x, s)\n"
    body += "m = Reshape(w, s)" if b == 4 else ints("t", 4, 4) + "m = Reshape(w, t)"
    return export([b, 2, 2], body + " y = MatMul(a, m)")


def resized(b):
    return export([b, 1, 4, 4], ints("s", b, 1, 8, 8) + 'y = Resize(x, "", "", s)')


def sliced(b):
    return export([b, 4], ints("s", 0, 0) + ints("e", b, 2) + "y = Slice(x, s, e)")


def old_slice(b):
    return export([b, 4], f"y = Slice<starts=[0, 0], ends=[{b}, 2]>(x)", opset=9)


def guided(b):
    body = ints("s", b, b) + "n = Neg(x) c = Concat<axis=0>(x, n) p, q = Split(c, s) y = Sub(p, q)"
    return export([b, 4], body)


def old_split(b):
    body = f"n = Neg(x) c = Concat<axis=0>(x, n) p, q = Split<split=[{b}, {b}]>(c) y = Sub(p, q)"
    return export([b, 4], body, opset=11)


def in_branches(b):
    body = ints("s", b, 8) + "k = Constant<value = bool {1}>()\n"
    body += """y = If(k) <then_branch = t () => (float[] p) { p = Reshape(x, s) },
        else_branch = e () => (float[] q) { n = Neg(x) q = Reshape(n, s) }>"""
    return export([b, 4, 2], body)


def scanned(b):
    body = floats("h", np.zeros((b, 2))) + "t = Transpose<perm=[1,0,2]>(x)\n"
    body += (
        "y = Scan(h, t) <num_scan_inputs=1, body = s (float[] p, float[] q) => (float[] r) { r = Add(p, q) }>"
    )
    return export([b, 5, 2], body)


def picked_rows(b):
    """`x[arange(b)[:, None], [2, 0]]`, folded."""
    places = ", ".join(str(3 * row + column) for row in range(b) for column in (2, 0))
    body = f"i = Constant<value = int64[{b}, 2] {{{places}}}>() f = Flatten<axis=2>(x) y = Gather(f, i)"
    return export([b, 3], body)


def function_of(body):
    return f'<domain: "my", opset_import: ["": 18]> F (a) => (r) {{ {body} }}'


def in_a_function(b):
    function = function_of(ints("s", b, 8) + "r = Reshape(a, s)")
    return export([b, 4, 2], "p = my.F(x) q = my.F(p) y = Add(p, q)", functions=function)


BATCHED = [
    flatten,
    heads,
    class_token,
    folded_token,
    tiled,
    zeros,
    shared,
    resized,
    sliced,
    old_slice,
    guided,
]
BATCHED += [old_split, in_branches, scanned, picked_rows, in_a_function]


@pytest.mark.parametrize("old", [1, 4])
@pytest.mark.parametrize("make", BATCHED)
def test_a_baked_batch_is_freed_or_changed(make, old):
    freed = assert_follows(make, [old], [3], ["batch", *make(old).inputs[0].shape[1:]])
    assert codes(freed) == []


def test_a_batch_can_shrink_to_one_without_a_constant_broadcasting_it_back():
    def make(b):
        return export([b, 2], floats("c", [[1, 2]] * b) + "y = Add(x, c)")

    assert_follows(make, [4], [1], [None, 2])


def test_a_function_that_cannot_see_the_size_is_inlined():
    def make(b):
        function = function_of(ints("s", b, 2) + "r = Expand(a, s)")
        return export(
            [b, 2], floats("c", [[1, 2]]) + "e = my.F(c) y = Concat<axis=1>(e, x)", functions=function
        )

    assert codes(assert_follows(make, [4], [3], ["batch", 2])) == ["functions-inlined"]


def test_height_and_width_are_told_apart_though_they_were_equal():
    def make(h, w):
        body = ints("s", 1, 2, h, w) + ints("t", 1, 4, h * w) + ints("u", 1, 4, h, w)
        body += """p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) r = Resize(p, "", "", s)
            c = Concat<axis=1>(r, x) f = Reshape(c, t) m = Softmax(f) y = Reshape(m, u)"""
        return export([1, 2, h, w], body)

    assert codes(assert_follows(make, [8, 8], [6, 11], [1, 2, "h", "w"])) == ["size-followed"]


def test_positions_and_a_causal_mask_grow_with_the_sequence():
    def make(n):
        body = floats("p", np.arange(n).reshape(1, n, 1)) + floats("m", np.tril(np.ones((n, n))))
        body += "a = Add(x, p) t = Transpose<perm=[0,2,1]>(a) s = MatMul(a, t) y = Mul(s, m)"
        return export([1, n, 2], body)

    assert codes(assert_follows(make, [4], [7], [1, "seq", 2])) == ["size-guessed", "size-followed"]


def test_a_table_is_sliced_to_the_sequence_even_if_it_was_exported_at_its_limit():
    def make(n):
        body = floats("p", np.arange(16).reshape(8, 2) ** 2) + ints("s", 0) + ints("e", n)
        return export([1, n, 2], body + "t = Slice(p, s, e) y = Add(x, t)")

    assert_follows(make, [8], [5], [1, "seq", 2])


def test_a_pool_over_the_whole_picture_stays_one_and_says_so():
    def make(n):
        body = ints("s", 1, 2) + f"p = AveragePool<kernel_shape=[{n},{n}]>(x) y = Reshape(p, s)"
        return export([1, 2, n, n], body)

    assert "size-guessed" in codes(assert_follows(make, [4], [6], [1, 2, "h", "w"]))


def test_a_size_that_is_stuck_names_its_node_and_lets_the_others_go():
    body = floats("p", np.arange(8).reshape(4, 2) ** 2) + ints("s", 1, 8)
    model = export([1, 4, 2], body + "[add] a = Add(x, p) y = Reshape(a, s)")
    freed = ox.edit.set_input_shapes(model, {"x": ["batch", "seq", 2]})
    (finding,) = freed.findings
    assert (finding.code, finding.node) == ("size-stuck", "add")
    assert "axis 1 of 'x'" in finding.message
    assert "'p' holds different values" in finding.message
    assert run(freed, np.ones((3, 4, 2), np.float32)).shape == (3, 8)


@pytest.mark.parametrize("node", ["Softmax<axis=0>(a)", "ReduceMean<axes=[0]>(a)", "Gather(a, first)"])
def test_a_node_that_mixes_or_drops_samples_is_named(node):
    body = ints("first", 0) + f"a = Neg(x) [culprit] b = {node} c = Add(b, x) y = Tanh(c)"
    (finding,) = ox.edit.set_input_shapes(export([1, 4], body, opset=13), {"x": ["batch", 4]}).findings
    assert (finding.code, finding.node) == ("size-mixes-samples", "culprit")


def test_a_squeezed_batch_is_stuck():
    model = export([1, 4], ints("a", 0) + "[squeeze] y = Squeeze(x, a)")
    (finding,) = ox.edit.set_input_shapes(model, {"x": ["batch", 4]}).findings
    assert (finding.code, finding.node) == ("size-stuck", "squeeze")


@pytest.mark.parametrize(
    ("length", "body"),
    [
        (6, ints("s", 1, 6) + "z = ConstantOfShape(s) y = Concat<axis=1>(z, x)"),
        (6, ints("s", 1, 2, 3) + "y = Reshape(x, s)"),
        (6, ints("s", 0) + ints("e", 5) + ints("a", 1) + "y = Slice(x, s, e, a)"),
        (6, "n = Constant<value = float {6}>() s = ReduceSum(x) y = Div(s, n)"),
        (1, floats("position", [[0.5]]) + "y = Add(x, position)"),
    ],
)
def test_a_length_with_two_readings_is_not_freed_in_silence(length, body):
    assert "size-guessed" in codes(ox.edit.set_input_shapes(export([1, length], body), {"x": [1, "seq"]}))


def test_a_baked_batch_beside_a_length_that_was_dynamic_already():
    def make(b):
        body = (
            ints("b", b) + ints("rest", 2, 2) + "n = Shape<start=1, end=2>(x) s = Concat<axis=0>(b, n, rest)"
        )
        return ox.edit.set_input_shapes(export([b, 5, 4], body + " y = Reshape(x, s)"), {"x": [b, "seq", 4]})

    freed = ox.edit.set_input_shapes(make(1), {"x": ["batch", "seq", 4]})
    assert codes(freed) == []
    assert run(freed, np.ones((3, 7, 4), np.float32)).shape == (3, 7, 2, 2)


def test_what_was_not_run_is_said(monkeypatch):
    monkeypatch.setattr(size_check, "MOST_CHECKED_BYTES", 1)
    assert codes(ox.edit.set_input_shapes(flatten(1), {"x": ["batch", 4, 2]})) == ["size-unchecked"]


def test_a_model_whose_declaration_alone_was_freed_is_fixed_first():
    export = ox.sample("final_case")
    fixed = ox.edit.set_input_shapes(export, {"batch": 1})
    freed = ox.edit.set_input_shapes(fixed, {"image": ["batch", 8, 8]})
    scans = np.random.default_rng(0).random((3, 8, 8), np.float32)
    alone = np.concatenate([ox.run(export, scan[None])["logits"] for scan in scans])
    np.testing.assert_allclose(ox.run(freed, scans)["logits"], alone, atol=1e-4)


def test_onnx_s_shufflenet_takes_a_batch_of_two():
    model = ox.load(LIGHT / "light_shufflenet.onnx")
    (image,) = model.inputs
    freed = ox.edit.set_input_shapes(model, {image: ["batch", 3, 224, 224]})
    assert codes(freed) == []
    assert len(freed.nodes) == len(model.nodes)
    assert ox.run(freed, shapes={"batch": 2})[model.outputs[0].name].shape == (2, 1000)


def test_two_counts_that_meet_change_together():
    def make(n):
        body = floats("p", np.arange(n).reshape(1, n)) + floats("q", np.arange(1, n + 1).reshape(1, n))
        return export([2, n], body + "a = Sin(p) b = Cos(q) c = Mul(a, b) y = Add(x, c)")

    assert_follows(make, [4], [7], [2, "seq"])


def test_a_constant_that_is_shared_in_an_opset_without_integer_constants():
    graph = """<ir_version: 4, opset_import: ["": 8]> g (float[1, 4, 2] x) => (float[1, 8] y) <int64[2] s = {1, 8}>
        { n = Neg(x) a = Reshape(x, s) b = Reshape(n, s) y = Sub(a, b) }"""
    freed = ox.edit.set_input_shapes(onnx.parser.parse_model(graph), {"x": ["batch", 4, 2]})
    onnx.checker.check_model(freed.to_proto(), full_check=True)
    np.testing.assert_array_equal(run(freed, np.ones((3, 4, 2), np.float32)), np.full((3, 8), 2))


def test_sizes_too_large_to_run_are_not_run():
    changed = ox.edit.set_input_shapes(flatten(1), {"x": [10**9, 10**7, 2]})
    assert "size-unchecked" in codes(changed)
    assert changed.outputs[0].shape == (10**9, 2 * 10**7)


def shuffled(seed, b):
    """Axes are permuted, joined and split at random, with sizes that equal the batch's. It ends batch first."""
    random = np.random.default_rng(seed)
    sizes = [b, *random.choice([1, 2, 2, 3, 4], 3).tolist()]
    order, body = [0, 1, 2, 3], "v0 = Identity(x)\n"
    for step in range(3):
        perm = random.permutation(4).tolist()
        order = [order[axis] for axis in perm]
        shape, at = [sizes[axis] for axis in order], int(random.integers(3))
        body += ints(f"j{step}", *shape[:at], shape[at] * shape[at + 1], *shape[at + 2 :]) + ints(
            f"s{step}", *shape
        )
        body += f"""t{step} = Transpose<perm={perm}>(v{step}) m{step} = Reshape(t{step}, j{step})
            r{step} = Reshape(m{step}, s{step}) v{step + 1} = Softmax<axis={order.index(step + 1)}>(r{step})\n"""
    return export(sizes, body + f"y = Transpose<perm={np.argsort(order).tolist()}>(v3)")


@pytest.mark.parametrize(("old", "least"), [(1, 7), (2, 10)])
def test_random_reshapes_are_freed_rightly_or_reported(old, least):
    """A batch of 1 beside another axis of 1 cannot be told from it."""
    right = 0
    for seed in range(10):
        wanted = shuffled(seed, 5)
        shape = wanted.inputs[0].shape
        freed = ox.edit.set_input_shapes(shuffled(seed, old), {"x": ["batch", *shape[1:]]})
        if not freed.findings:
            x = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
            np.testing.assert_allclose(run(freed, x), run(wanted, x), atol=1e-5, err_msg=f"seed {seed}")
            right += 1
    assert right >= least


def test_a_node_with_no_rule_of_ours_that_sums_the_batch_is_named():
    body = "c = Constant<value = float[1, 4] {1, 2, 3, 4}>() n = Neg(x) [product] y = Einsum<equation='bi,bi->i'>(n, c)"
    freed = ox.edit.set_input_shapes(export([1, 4], body.replace("'", '"')), {"x": ["batch", 4]})
    assert [each.node for each in freed.findings] == ["product"]


def test_unnamed_sizes_of_two_inputs_follow_together():
    graph = """<ir_version: 8, opset_import: ["": 18]> g (float[2, 4] x, float[2, 4] z) => (float[2, 2, 2] y)
        <int64[3] s = {2, 2, 2}> { a = Add(x, z) y = Reshape(a, s) }"""
    freed = ox.edit.set_input_shapes(onnx.parser.parse_model(graph), {"x": [-1, 4], "z": [None, 4]})
    ones = np.ones((5, 4), np.float32)
    assert codes(freed) == []
    assert ox.run(freed, {"x": ones, "z": ones})["y"].shape == (5, 2, 2)
