"""Idioms are told by what they compute. ONNX Runtime says what each spelling really computes."""

import math
import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

import onnx_explorer as ox
from onnx_explorer.patterns.group_tree import GroupTree
from onnx_explorer.patterns.idioms.recognition import IDIOM_NAMES, idioms_in
from tests.support.stack import stack

IDIOM_TITLE = rf"({'|'.join(IDIOM_NAMES)})( · \d+ heads)?"
RNG = np.random.default_rng(0)
X = RNG.normal(0.5, 2, (2, 3, 8)).astype(np.float32)
WEIGHTS = {name: RNG.normal(1, 0.5, 8).astype(np.float32) for name in ("gain", "bias", "other")}
WEIGHTS |= {name: RNG.normal(0, 0.3, (8, 8)).astype(np.float32) for name in ("wq", "wk", "wv")}
WEIGHTS |= {"cos": np.cos(X[0, :, :4]), "sin": np.sin(X[0, :, :4])}
WEIGHTS |= {f"{name}2": np.tile(WEIGHTS[name], 2) for name in ("cos", "sin")}


def spelt(steps, outputs=("y",)):
    """A model from steps such as `y = Mul(x, 0.5)`. `#1_2` is a list of integers."""
    lines, constants = [], {}
    for step in steps.split(";"):
        start, _, arguments = step.strip().rstrip(")").rpartition("(")
        names = []
        for word in arguments.split(", "):
            name = word if word[0].isalpha() else f"c{len(constants)}"
            if word[0] == "#":
                constants[name] = np.int64(word[1:].split("_"))
            elif name != word:
                constants[name] = np.float32(word)
            elif word in WEIGHTS:
                constants[name] = WEIGHTS[word]
            names.append(name)
        lines.append(f"{start}({', '.join(names)})")
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> g (float[2,3,8] x) => ({", ".join(outputs)}) {{{" ".join(lines)}}}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    return model


def titles(model):
    return [idiom.title for idiom in idioms_in(ox.load(model).graph)]


def boxes(model):
    tree = GroupTree(ox.load(model))
    return [group for group in tree.groups_under(tree.root) if re.fullmatch(IDIOM_TITLE, group.title)]


def by_rms(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True))


def attended():
    q, k, v = ((X @ WEIGHTS[name]).reshape(2, 3, 2, 4).swapaxes(1, 2) for name in ("wq", "wk", "wv"))
    scores = np.exp(q @ k.swapaxes(2, 3) / 2)
    return (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(1, 2).reshape(X.shape)


TRUTH = {
    "LayerNorm": by_rms(X - X.mean(-1, keepdims=True)) * WEIGHTS["gain"] + WEIGHTS["bias"],
    "RMSNorm": by_rms(X) * WEIGHTS["gain"],
    "GELU": X / 2 * (1 + np.vectorize(math.erf)(X / math.sqrt(2))),
    "SiLU": X / (1 + np.exp(-X)),
    "HardSwish": X * np.clip(X + 3, 0, 6) / 6,
    "RotaryEmbedding": X * WEIGHTS["cos2"] + np.concatenate([-X[..., 4:], X[..., :4]], -1) * WEIGHTS["sin2"],
    "Attention · 2 heads": attended(),
}
MEAN = "ReduceMean<axes=[-1]>"
SWAP = "Transpose<perm=[0,2,1]>"
VARIANCE = f"m = {MEAN}(x); d = Sub(x, m); s = Mul(d, d); v = {MEAN}(s); e = Add(v, 1e-5); r = Sqrt(e)"
LAYER_NORM = f"{VARIANCE}; n = Div(d, r); g = Mul(n, gain); y = Add(g, bias)"
FOLDED_NORM = (
    f"{VARIANCE}; i = Reciprocal(r); g = Mul(i, gain); a = Mul(x, g); b = Mul(m, g);"
    "t = Sub(bias, b); y = Add(a, t)"
)
RMS_NORM = (
    f"s = Pow(x, 2); v = {MEAN}(s); e = Add(v, 1e-6); i = Pow(e, -0.5); n = Mul(i, x); y = Mul(gain, n)"
)
WIDENED_NORM = (
    "w = Cast<to=11>(x); s = Mul(w, w); v = ReduceMean<axes=[2]>(s); r = Sqrt(v);"
    "f = Cast<to=1>(r); n = Div(x, f); y = Mul(n, gain)"
)
GELU = "r = Sqrt(2); a = Div(x, r); e = Erf(a); p = Add(e, 1); h = Mul(p, 0.5); y = Mul(x, h)"
TANH_GELU = (
    "s = Mul(x, x); a = Mul(s, 0.044715); b = Add(a, 1); k = Mul(x, 0.79788); u = Mul(k, b); t = Tanh(u);"
    "p = Add(1, t); h = Mul(x, 0.5); y = Mul(h, p)"
)
SILU = "s = Sigmoid(x); y = Mul(s, x)"
HARD_SWISH = "a = Add(x, 3); r = Clip(a, 0, 6); m = Mul(x, r); y = Div(m, 6)"
ROTARY = (
    "a = Slice(x, #0, #4, #-1); b = Slice(x, #4, #8, #-1); n = Neg(b); t = Concat<axis=-1>(n, a);"
    "p = Mul(x, cos2); q = Mul(t, sin2); y = Add(p, q)"
)
BY_HALVES = (
    "a, b = Split<axis=-1>(x); p = Mul(a, cos); q = Mul(sin, b); r = Mul(b, cos); s = Mul(a, sin);"
    "t = Sub(p, q); u = Add(s, r); y = Concat<axis=-1>(t, u)"
)
ATTENTION = (
    "q = MatMul(x, wq); k = MatMul(x, wk); v = MatMul(x, wv);"
    "q1 = Reshape(q, #0_0_-1_4); k1 = Reshape(k, #0_0_-1_4); v1 = Reshape(v, #0_0_-1_4);"
    "q2 = Transpose<perm=[0,2,1,3]>(q1); k2 = Transpose<perm=[0,2,3,1]>(k1); v2 = Transpose<perm=[0,2,1,3]>(v1);"
    "s = MatMul(q2, k2); t = Div(s, 2); p = Softmax<axis=-1>(t); o = MatMul(p, v2);"
    "o1 = Transpose<perm=[0,2,1,3]>(o); y = Reshape(o1, #0_0_8)"
)
SPELLINGS = [
    ("LayerNorm", LAYER_NORM),
    ("LayerNorm", FOLDED_NORM),
    (
        "LayerNorm",
        LAYER_NORM.replace(
            f"s = Mul(d, d); v = {MEAN}(s)", f"s = Mul(x, x); k = {MEAN}(s); l = Mul(m, m); v = Sub(k, l)"
        ),
    ),
    ("LayerNorm", "y = LayerNormalization(x, gain, bias)"),
    ("RMSNorm", RMS_NORM),
    (
        "RMSNorm",
        RMS_NORM.replace(
            f"v = {MEAN}(s)", f"t = {SWAP}(s); u = ReduceMean<axes=[1]>(t); w = {SWAP}(u); v = Identity(w)"
        ),
    ),
    ("RMSNorm", WIDENED_NORM),
    ("GELU", GELU),
    ("GELU", TANH_GELU),
    ("SiLU", SILU),
    ("SiLU", "n = Neg(x); e = Exp(n); d = Add(e, 1); y = Div(x, d)"),
    ("SiLU", "s = Sigmoid(x); q = QuantizeLinear(s, 0.004); d = DequantizeLinear(q, 0.004); y = Mul(x, d)"),
    ("HardSwish", HARD_SWISH),
    (
        "HardSwish",
        HARD_SWISH.replace(
            "r = Clip(a, 0, 6)", "q = QuantizeLinear(a, 0.0235294); r = DequantizeLinear(q, 0.0235294)"
        ),
    ),
    ("HardSwish", "s = HardSigmoid<alpha=0.166667>(x); y = Mul(x, s)"),
    ("RotaryEmbedding", ROTARY),
    ("RotaryEmbedding", BY_HALVES),
    ("Attention · 2 heads", ATTENTION),
    (
        "Attention · 2 heads",
        ATTENTION.replace("o = MatMul(p, v2)", "n = IsNaN(p); w = Where(n, 0, p); o = MatMul(w, v2)"),
    ),
]
NEAR_MISSES = [
    ("LayerNorm", LAYER_NORM.replace("1e-5", "0.5")),
    ("LayerNorm", LAYER_NORM.replace("Div(d, r)", "Div(d, e)")),
    ("LayerNorm", LAYER_NORM.replace("[-1]", "[0]")),
    ("LayerNorm", LAYER_NORM.replace("[-1]", "[1]", 1)),
    ("LayerNorm", FOLDED_NORM.replace("b = Mul(m, g)", "h = Mul(i, other); b = Mul(m, h)")),
    ("RMSNorm", RMS_NORM.replace("Pow(x, 2)", "Pow(x, 4)")),
    (
        "RMSNorm",
        RMS_NORM.replace(f"v = {MEAN}(s)", f"t = {SWAP}(s); u = ReduceMean<axes=[0]>(t); v = {SWAP}(u)"),
    ),
    ("GELU", GELU.replace("Sqrt(2)", "Sqrt(3)")),
    ("GELU", TANH_GELU.replace("0.044715", "0.08")),
    ("SiLU", "a = Mul(x, 1.702); s = Sigmoid(a); y = Mul(s, x)"),
    ("SiLU", "a = Mul(x, gain); s = Sigmoid(a); y = Mul(s, x)"),
    ("HardSwish", "s = HardSigmoid(x); y = Mul(x, s)"),
    ("HardSwish", HARD_SWISH.replace("0, 6", "0, 5")),
    ("RotaryEmbedding", ROTARY.replace("Neg(b)", "Abs(b)")),
    ("RotaryEmbedding", ROTARY.replace("#4, #8", "#2, #6")),
    ("RotaryEmbedding", BY_HALVES.replace("Sub(p, q)", "Add(p, q)")),
    ("Attention · 2 heads", ATTENTION.replace("axis=-1", "axis=1")),
    ("Attention · 2 heads", ATTENTION.replace("Softmax<axis=-1>", "Sigmoid")),
    ("Attention · 2 heads", "s = MatMul(x, wq); p = Softmax(s); y = MatMul(p, wv)"),
]


def computes(model, name):
    (result,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": X})
    return np.allclose(result, TRUTH[name], atol=0.015)


@pytest.mark.parametrize(("name", "steps"), SPELLINGS)
def test_a_spelling_is_one_idiom_from_input_to_output(name, steps):
    model = spelt(steps)
    assert computes(model, name)
    (idiom,) = idioms_in(ox.load(model).graph)
    assert idiom.title == name
    assert [value.name for value in idiom.inputs] == (["q", "k", "v"] if "Attention" in name else ["x"])
    assert [value.name for value in idiom.outputs] == ["y"]
    assert [box.title for box in boxes(model)] == ([name] if len(idiom.nodes) > 1 else [])


@pytest.mark.parametrize(("name", "steps"), NEAR_MISSES)
def test_a_near_miss_is_not_that_idiom(name, steps):
    model = spelt(steps)
    assert not computes(model, name)
    assert name.split()[0] not in [title.split()[0] for title in titles(model)]


def test_an_idiom_hides_no_value_that_is_used_elsewhere():
    assert titles(spelt(SILU, outputs=("y", "s"))) == []
    (norm,) = idioms_in(ox.load(spelt(LAYER_NORM, outputs=("y", "n"))).graph)
    assert [value.name for value in norm.outputs] == ["n"]


def test_idioms_in_bodies_and_functions_are_boxes():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17, "own": 1]>
        g (float[4] x, bool c) => (float[4] y) {
            y = If(c) <then_branch = t () => (float[4] a) { s = Sigmoid(x) a = Mul(x, s) },
                       else_branch = e () => (float[4] b) { b = own.Act(x) }>
        }
        <domain: "own", opset_import: ["": 17]>
        Act (x) => (y) { s = HardSigmoid<alpha=0.166667>(x) y = Mul(x, s) }""")
    assert sorted(box.title for box in boxes(model)) == ["HardSwish", "SiLU"]


@pytest.mark.parametrize("flat", [False, True])
def test_every_layer_of_a_decoder_has_its_boxes(flat):
    counts = Counter(box.title for box in boxes(stack(150, flat=flat)))
    assert counts == {"RMSNorm": 7, "RotaryEmbedding": 6, "Attention · 2 heads": 3, "SiLU": 3}


def test_only_blocks_with_equal_weight_shapes_are_counted_as_equal():
    def top_titles(model):
        tree = GroupTree(ox.load(model))
        return [member.title for member in tree.members(tree.root) if len(member.units) > 100]

    model = stack(1600, flat=True)
    assert top_titles(model) == ["attention + feed-forward × 32"]
    wide = [weight for weight in model.graph.initializer if 16 in weight.dims][-3:]
    for weight in wide:
        shape = [24 if size == 16 else size for size in weight.dims]
        weight.CopyFrom(numpy_helper.from_array(np.ones(shape, np.float32), weight.name))
    assert top_titles(model) == ["attention + feed-forward · 32 blocks"]


@pytest.mark.parametrize("seed", range(6))
def test_damaged_nodes_never_stop_the_search(seed):
    rng = np.random.default_rng(seed)
    for _, steps in SPELLINGS:
        model = spelt(steps)
        node = model.graph.node[rng.integers(len(model.graph.node))]
        match rng.integers(5):
            case 0:
                del node.input[rng.integers(len(node.input)) :]
            case 1:
                node.input[rng.integers(len(node.input))] = ""
            case 2:
                node.input[0] = "y"
            case 3:
                node.output[0] = ""
            case 4:
                node.input.append("x")
        nodes = [node for idiom in idioms_in(ox.load(model).graph) for node in idiom.nodes]
        assert len(nodes) == len(set(nodes))
        assert len(boxes(model)) <= 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("minilm", {"LayerNorm": 13, "GELU": 6, "Attention · 12 heads": 6}),
        ("minilm_quantised", {"LayerNorm": 13, "GELU": 6, "Attention · 12 heads": 6}),
        ("kokoro", {"LayerNorm": 65, "GELU": 12, "Attention · 12 heads": 12}),
        ("kokoro_quantised", {"LayerNorm": 65, "Attention · 12 heads": 12}),
        ("piper", {"LayerNorm": 36, "GELU": 24, "Attention · 2 heads": 6}),
    ],
)
def test_real_models_have_a_box_for_each_spelt_out_idiom(real_model, name, expected):
    assert Counter(box.title for box in boxes(real_model(name))) == expected


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("steps", [LAYER_NORM, TANH_GELU, SILU, HARD_SWISH, ROTARY, ATTENTION])
def test_quantising_keeps_an_idiom(tmp_path, steps, form):
    class Samples(quantization.CalibrationDataReader):
        feeds = iter([{"x": X}])

        def get_next(self):
            return next(self.feeds, None)

    model = spelt(steps)
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    onnx.save(model, tmp_path / "float.onnx")
    quantization.quantize_static(
        tmp_path / "float.onnx",
        tmp_path / "quantised.onnx",
        Samples(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType.QUInt8,
    )
    assert titles(tmp_path / "quantised.onnx") == titles(model)
