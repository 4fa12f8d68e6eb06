import copy
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

import onnx_explorer as ox
from onnx_explorer.debug.harm.finding_parts import at_opset_of, find_parts
from onnx_explorer.debug.harm.switchboard import Switchboard
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.steps import finish
from onnx_explorer.viewer.explorer_state import ExplorerState
from tests.support import models, quantisers


def normal(seed=0, **shapes):
    random = np.random.default_rng(seed)
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def samples(count, shape=(4, 32)):
    return [normal(seed, x=shape) for seed in range(1, count + 1)]


def outputs(proto, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feeds)[0]


def relative(exact, other):
    return np.linalg.norm(other - exact) / np.linalg.norm(exact)


def error(reference, model, data):
    return np.mean([relative(outputs(reference, each), outputs(model, each)) for each in data])


def codes(harm):
    return [finding.code for finding in harm.findings]


def layers(opset=17):
    """One outlier, which no input reaches, costs the rest of `w2` their precision."""
    weights = normal(w1=(32, 32), b1=(32,), w2=(32, 32), w3=(32, 8))
    weights["b1"][0] = -20
    weights["w1"][:, 0] = 0
    weights["w2"][0, 0] = 40
    text = """layers (float[n, 32] x) => (float[n, 8] y) {
        [first] a = Gemm(x, w1, b1)
        [relu] b = Relu(a)
        [second] c = MatMul(b, w2)
        [third] y = MatMul(c, w3)
    }"""
    return models.parse(text, opset, weights=weights)


class Reader(quantization.CalibrationDataReader):
    def __init__(self, data):
        self._feeds = iter(data)

    def get_next(self):
        return next(self._feeds, None)


@pytest.fixture
def quantise(tmp_path):
    def quantised(proto, calibration=None, **settings):
        source, target = tmp_path / "float.onnx", tmp_path / "quantised.onnx"
        onnx.save(proto, source)
        if calibration:
            quantization.quantize_static(source, target, Reader(calibration), **settings)
        else:
            quantization.quantize_dynamic(source, target, reduce_range=True, **settings)
        return onnx.load(target)

    return quantised


def stored(proto):
    return {each.name: numpy_helper.to_array(each) for each in proto.graph.initializer}


def test_each_static_harm_is_what_numpy_gives_with_that_part_alone_rounded(quantise):
    reference, data = layers(), samples(3)
    model = quantise(reference, data)
    full, codes_of = stored(reference), stored(model)

    def forward(x, part):
        def value(name, array):
            if name != part:
                return array
            scale, zero = codes_of[f"{name}_scale"], codes_of[f"{name}_zero_point"].astype(np.float32)
            return (np.clip(np.rint(array / scale) + zero, -128, 127) - zero) * scale

        bias = codes_of["b1_quantized"] * codes_of["b1_quantized_scale"] if part == "w1" else full["b1"]
        b = value("b", np.maximum(value("x", x) @ value("w1", full["w1"]) + bias, 0))
        return value("y", value("c", b @ value("w2", full["w2"])) @ value("w3", full["w3"]))

    harm = ox.compare(reference, model, data=data).harm()
    kinds = dict.fromkeys(("w1", "w2", "w3"), "weight") | dict.fromkeys("xbcy", "activation")
    assert {row.name: row.kind for row in harm} == kinds
    for row in harm:
        expected = np.mean(
            [relative(forward(each["x"], None), forward(each["x"], row.name)) for each in data]
        )
        assert row.harm == pytest.approx(expected, rel=0.02), row
    assert (harm[0].name, harm[0].node) == ("w2", "second")
    assert harm[0].bytes == 32 * 32 * 3 - 5  # less its scale and zero point
    assert [row.harm for row in harm] == sorted((row.harm for row in harm.rows), reverse=True)
    assert not harm.findings


def test_each_dynamic_harm_is_that_of_quantising_only_that_node(quantise):
    reference, data = layers(), samples(2)
    model = quantise(reference)
    harm = ox.compare(reference, model, data=iter(data)).harm()
    nodes = {"w1": "first_MatMul", "w2": "second", "w3": "third"}
    expected = {
        name: error(reference, quantise(reference, nodes_to_quantize=[node]), data)
        for name, node in nodes.items()
    }
    assert {row.name: row.harm for row in harm} == pytest.approx(expected, rel=1e-3)
    assert harm.total == pytest.approx(error(reference, model, data), rel=1e-3)


def test_harm_is_not_the_error_that_a_node_adds(quantise):
    weights = normal(side=(32, 32), main=(32, 32))
    weights["side"][0, 0] = 50
    text = """g (float[4, 32] x) => (float[4, 32] y) <float little = {0.001}> {
        a = MatMul(x, side) \n b = Mul(a, little) \n c = MatMul(x, main) \n y = Add(b, c) }"""
    reference = models.parse(text, weights=weights)
    comparison = ox.compare(reference, quantise(reference), data=samples(2))
    assert comparison.culprits[0].value == "a"
    assert comparison.harm()[0].name == "main"


def four_bits(weight):
    """Codes and scales for one block in each column, and the values that they stand for."""
    scales = np.abs(weight).max(axis=0) / 7
    steps = np.rint(weight / scales)
    unsigned = (steps.T + 8).astype(np.uint8)
    return (unsigned[:, ::2] | unsigned[:, 1::2] << 4)[:, None, :], scales, steps * scales


def test_four_bit_weights_and_a_weight_that_two_nodes_share():
    full = normal(u=(32, 32), v=(32, 32))
    text = "g (float[4, 32] x) => (float[4, 32] y) {{ a = {}(x, {}) \n b = {}(a, {}) \n y = {}(b, {}) }}"
    plain = text.format("MatMul", "u", "MatMul", "v", "MatMul", "u")
    reference = models.parse(plain, weights=full)
    packed, rounded = {}, {}
    for name, weight in full.items():
        packed[f"{name}4"], packed[f"{name}s"], rounded[name] = four_bits(weight)
    operator = "com.microsoft.MatMulNBits <K = 32, N = 32, bits = 4, block_size = 32>"
    blocks = text.format(operator, "u4, us", operator, "v4, vs", operator, "u4, us")
    model, data = models.parse(blocks, imports=', "com.microsoft": 1', weights=packed), samples(2)
    harm = ox.compare(reference, model, data=data).harm()
    expected = {
        name: error(reference, models.parse(plain, weights=full | {name: rounded[name]}), data)
        for name in full
    }
    assert {row.name: row.harm for row in harm} == pytest.approx(expected, rel=1e-3)
    assert {row.name: len(row.nodes) for row in harm} == {"u": 2, "v": 1}
    assert {row.bytes for row in harm} == {32 * 32 * 4 - 32 * 16 - 32 * 4}


def all_on_and_real(reference, model, feeds):
    loaded = at_opset_of(ox.load(reference), ox.load(model))
    found = find_parts(loaded, ox.load(model))
    assert found.parts
    assert not found.unmatched
    board = Switchboard(loaded, found.parts)
    (off,), (on,) = finish(board.running(feeds)).values(), finish(board.running(feeds, found.parts)).values()
    exact, real = outputs(reference, feeds), outputs(model, feeds)
    assert relative(exact, off) < 1e-5
    return relative(real, on), relative(exact, real)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"per_channel": True},
        {
            "quant_format": quantization.QuantFormat.QOperator,
            "activation_type": quantization.QuantType.QUInt8,
        },
        {"weight_type": quantization.QuantType.QInt4},  # It raises the opset.
        {"activation_type": quantization.QuantType.QInt16},
        {"extra_options": {"DedicatedQDQPair": True}},
        {"extra_options": {"AddQDQPairToWeight": True}},
        {"op_types_to_quantize": ["Conv"]},
    ],
    ids=str,
)
def test_all_parts_together_are_the_model(quantise, settings):
    reference, data = quantisers.classifier(), samples(2, (1, 3, 8, 8))
    gap, real = all_on_and_real(reference, quantise(reference, data, reduce_range=True, **settings), data[0])
    assert gap < real / 10


def test_an_integer_conv_keeps_its_bias(quantise):
    reference = quantisers.classifier()
    model = quantise(reference, weight_type=quantization.QuantType.QUInt8)
    gap, real = all_on_and_real(reference, model, samples(1, (1, 3, 8, 8))[0])
    assert gap < real / 10


def test_a_normalisation_that_was_folded_before_quantising(quantise):
    full = normal(w=(4, 3, 3, 3), gain=(4,), shift=(4,), mean=(4,)) | {"var": np.full(4, 4, np.float32)}
    head = "g (float[1, 3, 8, 8] x) => (float[1, 4, 6, 6] y)"
    text = "{ [conv] c = Conv(x, w) \n n = BatchNormalization <epsilon = 0.0> (c, gain, shift, mean, var) \n y = Relu(n) }"
    factor = full["gain"] / 2
    folded = {"w": full["w"] * factor[:, None, None, None], "b": full["shift"] - full["mean"] * factor}
    data = samples(2, (1, 3, 8, 8))
    model = quantise(models.parse(head + "{ [conv] n = Conv(x, w, b) \n y = Relu(n) }", weights=folded), data)
    gap, real = all_on_and_real(models.parse(head + text, weights=full), model, data[0])
    assert gap < real / 10


def test_a_branch_that_takes_a_value_before_it_is_rounded_is_spared():
    head = "g (float[4, 32] x) => (float[4, 32] y) <float s = {0.1}, int8 z = {0}> { t = Tanh(x) \n"
    reference = models.parse(head + "a = Sin(t) \n y = Add(a, t) }")
    rounded = "q = QuantizeLinear(t, s, z) \n d = DequantizeLinear(q, s, z) \n a = Sin(d) \n y = Add(a, t) }"
    model, data = models.parse(head + rounded), samples(1)
    (row,) = ox.compare(reference, model, data=data).harm()
    assert row.harm == pytest.approx(error(reference, model, data), rel=1e-3)


def test_parts_inside_a_loop(quantise):
    text = """g (float[4, 32] x) => (float[4, 32] y) <int64 n = {3}, bool yes = {1}> {
        a = MatMul(x, u)
        y = Loop(n, yes, a) <body = b (int64 i, bool c, float[4, 32] h) => (bool d, float[4, 32] k) {
            d = Identity(c) \n [inner] m = MatMul(h, v) \n k = Tanh(m) }> }"""
    reference = models.parse(
        text, weights={name: each / 6 for name, each in normal(u=(32, 32), v=(32, 32)).items()}
    )
    settings, data = {"extra_options": {"EnableSubgraph": True}}, samples(1)
    harm = ox.compare(reference, quantise(reference, **settings), data=data).harm()
    alone = error(reference, quantise(reference, nodes_to_quantize=["inner"], **settings), data)
    assert {row.name for row in harm} == {"u", "v"}
    assert next(row.harm for row in harm if row.name == "v") == pytest.approx(alone, rel=1e-3)


def test_random_nodes_draw_the_same_in_every_trial(quantise):
    text = "g (float[4, 32] x) => (float[4, 32] y) { a = MatMul(x, w) \n r = RandomNormalLike(a) \n y = Add(a, r) }"
    reference = models.parse(text, weights=normal(w=(32, 32)))
    harm = ox.compare(reference, quantise(reference), data=samples(2)).harm()
    assert harm[0].harm == pytest.approx(harm.total, rel=1e-3)
    assert harm.total < 0.05


def test_only_what_the_reference_has_not_quantised_is_a_part(quantise):
    reference = quantise(layers(), nodes_to_quantize=["third"])
    harm = ox.compare(reference, quantise(layers()), data=samples(1)).harm()
    assert {row.name for row in harm} == {"w1", "w2"}


@pytest.fixture
def comparison(quantise):
    return ox.compare(layers(), quantise(layers()), data=samples(5))


def test_the_users_metric_counts_from_what_the_reference_scores(comparison, quantise):
    def largest(reference_outputs, given):
        reference_outputs["y"] -= given["y"]  # It may change what it gets.
        return 7 + np.abs(reference_outputs["y"]).max()

    alone = quantise(layers(), nodes_to_quantize=["second"])
    expected = np.mean([np.abs(outputs(layers(), each) - outputs(alone, each)).max() for each in samples(5)])
    harm = comparison.harm(largest)
    assert (harm[0].name, harm[0].harm) == ("w2", pytest.approx(expected, rel=1e-3))
    assert "your metric" in repr(harm)
    assert "%" not in repr(harm)


def test_it_says_when_it_takes_some_of_the_samples(comparison, quantise):
    harm = comparison.harm(samples=2)
    assert codes(harm) == ["harm-sampled"]
    assert harm.total == pytest.approx(error(layers(), quantise(layers()), samples(5)[:4:2]), rel=1e-3)


def test_bad_arguments_are_named(comparison):
    for given, words in [
        ({"metric": "cosine"}, "metric is a function"),
        ({"metric": lambda _a, b: b["logits"]}, "sample 0.*KeyError"),
        ({"metric": lambda _a, _b: np.nan}, "for the reference itself"),
        ({"samples": 0}, "samples=0"),
    ]:
        with pytest.raises(ox.Error, match=words):
            comparison.harm(**given)
    with pytest.raises(ox.Error, match="needs both models"):
        pickle.loads(pickle.dumps(comparison)).harm()


def test_error_of_another_cause_is_not_put_down_to_the_parts(quantise):
    model = quantise(layers())
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Abs"
    assert codes(ox.compare(layers(), model, data=samples(1)).harm()) == ["harm-unexplained"]


def test_models_in_the_wrong_order_or_alike_have_nothing_to_rank(quantise):
    harm = ox.compare(quantise(layers()), layers()).harm()
    assert (len(harm), codes(harm)) == (0, ["generated-feeds", "no-parts"])
    assert "other way round" in harm.findings[1].hint
    assert "nothing to rank" in harm._repr_mimebundle_()["text/html"]
    assert "culprits" in ox.compare(layers(), layers(), data=samples(1)).harm().findings[0].hint


def test_a_part_that_the_reference_has_no_place_for_is_named():
    head = "g (float[4, 32] x) => (float[4, 32] y) <float s = {0.1}, int8 z = {0}>"
    reference = models.parse(head + "{ y = Sigmoid(x) }")
    spelt_out = """{ n = Neg(x) \n e = Exp(n) \n [lost] q = QuantizeLinear(e, s, z) \n d = DequantizeLinear(q, s, z)
        one = Constant <value_float = 1.0> () \n t = Add(d, one) \n y = Reciprocal(t) }"""
    harm = ox.compare(reference, models.parse(head + spelt_out), data=samples(1)).harm()
    assert [(each.code, each.node) for each in harm.findings] == [("harm-incomplete", "lost")]


def test_a_part_inside_a_function_is_never_called_harmless():
    def calling(nodes):
        text = f"""g (float[4, 32] x) => (float[4, 32] y) {{ y = local.F(x) }}
            <domain: "local", opset_import: ["": 17]> F (a) => (b) {{ t = Tanh(a) \n {nodes} }}"""
        return models.parse(text, imports=', "local": 1')

    model = calling("""s = Constant <value_float = 0.1> ()
        [round] q = QuantizeLinear(t, s) \n d = DequantizeLinear(q, s) \n b = Sin(d)""")
    reference, data = calling("b = Sin(t)"), samples(1)
    harm = ox.compare(reference, model, data=data).harm()
    assert not harm.rows
    assert "inline_functions" in harm.findings[-1].hint
    (row,) = ox.compare(*map(ox.edit.inline_functions, (reference, model)), data=data).harm()
    assert row.harm == pytest.approx(error(reference, model, data), rel=1e-3)


def test_it_colours_the_graph_and_survives_copying(comparison):
    harm = comparison.harm()
    subject = subject_of(harm)
    outline = Diagram(harm.model)
    marks = [subject.overlay.mark(item) for item in outline.outline.children(outline.focus)]
    assert {mark.words for mark in marks if mark} >= {harm.figure(harm[0].harm)}
    assert "What each part does alone" in ExplorerState(subject).panel
    assert pickle.loads(pickle.dumps(harm)).rows == copy.deepcopy(harm).rows == harm.rows


def test_a_name_that_says_nothing_gets_its_module(quantise):
    reference = layers()
    reference.graph.node[2].name = "/encoder/dense/MatMul"
    harm = ox.compare(reference, quantise(reference), data=samples(1)).harm()
    assert "w2 in encoder/dense" in repr(harm)


def test_a_weights_name_stays_text(quantise):
    reference = layers()
    reference.graph.initializer[2].name = reference.graph.node[2].input[1] = "<img src=x>"
    page = ox.compare(reference, quantise(reference), data=samples(1)).harm()._repr_mimebundle_()["text/html"]
    assert "<img src=x>" not in page
    assert "&lt;img" in page
