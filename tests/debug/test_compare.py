import numpy as np
import onnxruntime
import pytest
from onnxruntime import quantization

import onnx_explorer as ox
from tests.support import hub, models, oracles
from tests.support.stack import stack

DIGITS, FEEDS = ox.sample("digits"), ox.sample_feeds("digits")


def perturbed(model, weights, random):
    for weight in weights:
        array = weight.numpy()
        model = ox.edit.replace_weight(
            model, weight.id, array * random.normal(1, 0.2, array.shape).astype(array.dtype)
        )
    return model


@pytest.mark.slow
def test_two_damaged_weights_are_the_top_two_culprits(real_model):
    model, hits = ox.load(real_model("minilm")), 0
    weights = [each for each in model.initializers if each.dtype == np.float32 and np.prod(each.shape) < 1e6]
    for seed in range(12):
        random = np.random.default_rng(seed)
        chosen = [weights[at] for at in random.choice(len(weights), 2, replace=False)]
        comparison = ox.compare(model, perturbed(model, chosen, random), hub.feeds("minilm", 8))
        hits += {row.node for row in comparison.culprits[:2]} == {each.consumers[0].id for each in chosen}
    assert hits >= 11


def test_a_rows_figures_are_numpys():
    damaged = perturbed(DIGITS, [DIGITS.value("conv2.weight")], np.random.default_rng(0))
    comparison = ox.compare(DIGITS, damaged, FEEDS)
    a, b = (
        oracles.capture(each.to_proto(), FEEDS)["logits"].astype(float).ravel() for each in (DIGITS, damaged)
    )
    row, norm = next(row for row in comparison.rows if row.value == "logits"), np.linalg.norm
    relative = norm(b - a) / norm(a)
    assert (row.absolute, row.relative, row.cosine, row.sqnr) == pytest.approx(
        (abs(b - a).max(), relative, a @ b / norm(a) / norm(b), -20 * np.log10(relative))
    )
    assert (comparison.close, row.added, [each.node for each in comparison.culprits]) == (False, 0, ["conv2"])


def test_a_model_is_close_to_itself_under_other_options():
    for options in ({"engine": "reference"}, {"optimization": "all"}, {"threads": 1}):
        comparison = ox.compare(DIGITS, feeds=FEEDS, b_options=options)
        assert (comparison.close, len(comparison.rows)) == (True, 9)
    assert ox.compare(ox.sample("control_flow"), ox.sample("control_flow")).close


def test_values_are_matched_by_structure_where_names_differ():
    flat = ox.load(stack(200, flat=True))
    node = flat.find("MatMul")[11]
    comparison = ox.compare(stack(200), perturbed(flat, [node.inputs[1]], np.random.default_rng(0)))
    assert [row.node for row in comparison.culprits] == [node.id]


def test_quantised_minilm_gives_a_table_that_fits_a_screen(real_model):
    comparison = ox.compare(real_model("minilm"), real_model("minilm_quantised"), hub.feeds("minilm", 8))
    assert {comparison.model.node(row.node).op_type for row in comparison.culprits} == {
        "MatMulInteger",
        "Gather",
    }
    assert len(repr(comparison).splitlines()) < 20
    real = next(
        row for row in comparison.rows if row.value == "/embeddings/LayerNorm/Add_1_output_0_quantized"
    )
    assert real.cosine > 0.98


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_static_quantisation_blames_the_damaged_layer(tmp_path, form):
    class Reader(quantization.CalibrationDataReader):
        batches = iter([FEEDS])

        def get_next(self):
            return next(self.batches, None)

    options = {
        "quant_format": getattr(quantization.QuantFormat, form),
        "activation_type": quantization.QuantType.QUInt8,
        "reduce_range": True,  # With AVX2 and no VNNI, ONNX Runtime's products of 8-bit numbers saturate.
    }
    quantization.quantize_static(DIGITS.source.path, tmp_path / "q.onnx", Reader(), **options)
    quantised = ox.load(tmp_path / "q.onnx")
    for sides in ((DIGITS, quantised), (quantised, DIGITS)):
        assert max(row.added for row in ox.compare(*sides, FEEDS).culprits) < 0.05
    inferred = ox.infer_shapes(quantised, {"batch": 10})
    for name, array in oracles.capture(quantised.to_proto(), FEEDS).items():
        assert (inferred.value(name).dtype, inferred.value(name).shape) == (array.dtype, array.shape)
    weight = quantised.value("conv2.weight_quantized").numpy()
    worst = ox.compare(
        DIGITS, ox.edit.replace_weight(quantised, "conv2.weight_quantized", weight // 2), FEEDS
    ).culprits[0]
    assert worst.node.startswith("conv2")


@pytest.mark.parametrize("arrays_first", [False, True])
def test_against_arrays_recorded_elsewhere(arrays_first, tmp_path):
    model, feeds = ox.sample("transformer"), ox.sample_feeds("transformer")
    values = oracles.capture(model.to_proto(), feeds)
    arrays = {
        "layers.0": values["/layers.0/Add_1_output"],
        "layers.1": values["/layers.1/Add_1_output"],
        "out": values["logits"],
        "extra": np.ones(2),
    }
    np.savez(tmp_path / "recorded.npz", **arrays, **feeds)
    damaged = perturbed(model, [model.value("layers.1.feed_forward.up.weight")], np.random.default_rng(0))
    order = slice(None, None, 1 if arrays_first else -1)
    sound = ox.compare(*(arrays, model)[order], feeds, names={"out": "logits"})
    assert (sound.close, len(sound.rows), [each.code for each in sound.findings]) == (
        True,
        3,
        ["unmatched-arrays"],
    )
    broken = ox.compare(*(tmp_path / "recorded.npz", damaged)[order], names={"out": "logits"})
    assert (broken.close, [row.reference for row in broken.culprits]) == (False, ["layers.1"])


def test_nothing_matched_is_never_a_match():
    comparison = ox.compare(DIGITS, {"unrelated": np.ones(3)}, FEEDS)
    assert (comparison.close, comparison.rows, comparison.findings[0].code) == (False, (), "nothing-matched")
    assert not ox.compare(DIGITS, ox.extract(DIGITS, outputs="relu1_output")).close
    assert not ox.compare(models.baked_dimension(), models.baked_dimension(), shapes={"seq": 5}).close


def test_an_optimisers_fault_is_narrowed_to_the_fused_nodes():
    """ONNX Runtime rewrites (1 / x) * y as y / x, which does not overflow where the original does."""
    model = models.parse("""g (float[2] x, float[2] z) => (float[2] y) <float one = {1}> {
        [before] a = Abs(x) \n [other] b = Neg(z) \n
        [invert] r = Div(one, a) \n [scale] s = Mul(r, b) \n [after] y = Neg(s) }""")
    comparison = ox.compare(
        model, feeds={"x": [1e-39, 1], "z": [1e-39, 1]}, b_options={"optimization": "all"}
    )
    assert (comparison.close, [row.region for row in comparison.culprits]) == (False, [("invert", "scale")])


def test_two_traces_are_compared_on_their_own_feeds():
    dark = {"image": FEEDS["image"] / 2}
    comparison = ox.compare(ox.trace(DIGITS, FEEDS), ox.trace(DIGITS, dark))
    a, b = (oracles.capture(DIGITS.to_proto(), each)["logits"] for each in (FEEDS, dark))
    assert next(row.absolute for row in comparison.rows if row.value == "logits") == pytest.approx(
        abs(a - b).max()
    )
    assert (comparison.close, comparison.culprits, comparison.findings[0].code) == (
        False,
        [],
        "different-feeds",
    )
    assert ox.compare(ox.trace(DIGITS, FEEDS), ox.trace(DIGITS, FEEDS)).findings == ()


def test_a_result_keeps_its_feeds_when_the_callers_array_changes():
    image = FEEDS["image"].copy()
    outputs = ox.run(DIGITS, image)
    image[:] = 0
    assert ox.compare(outputs, DIGITS).close


def test_a_milder_mask_does_not_outrank_a_real_fault():
    model, feeds = ox.sample("transformer"), ox.sample_feeds("transformer")
    mild = ox.edit.replace_weight(model, model.node("/mask/Mul").inputs[1], np.float32(-10000))
    comparison = ox.compare(
        model, perturbed(mild, [mild.value("head.weight")], np.random.default_rng(0)), feeds
    )
    assert [row.node for row in comparison.culprits] == ["/head/MatMul"]
    assert [each.code for each in comparison.findings] == ["masks-differ"]
    useless = ox.edit.replace_weight(model, model.node("/mask/Mul").inputs[1], np.float32(-1))
    assert ox.compare(model, useless, feeds).culprits[0].node == "/mask/Mul"


def test_a_node_that_is_missing_is_named():
    model = ox.sample("transformer")
    comparison = ox.compare(
        model, ox.edit.bypass_node(model, "/layers.0/attention/Add"), ox.sample_feeds("transformer")
    )
    assert [each.code for each in comparison.findings] == ["missing-nodes"]
    assert "'/layers.0/attention/Add'" in comparison.findings[0].message


def test_the_runtimes_own_layout_is_not_taken_for_a_fault(tmp_path):
    settings = onnxruntime.SessionOptions()
    settings.optimized_model_filepath, settings.log_severity_level = str(tmp_path / "fast.onnx"), 4
    onnxruntime.InferenceSession(DIGITS.source.path, settings)
    for sides in ((DIGITS, tmp_path / "fast.onnx"), (tmp_path / "fast.onnx", DIGITS)):
        comparison = ox.compare(*sides, FEEDS)
        assert comparison.close
        assert all(row.close for row in comparison.rows)


@pytest.mark.parametrize("gain", [1, 1.2, 5])
def test_hooks_on_a_folded_normalisation_and_on_a_module_that_is_called_twice(gain):
    random = np.random.default_rng(0)
    shapes = (6, 4), (4, 4), (4,), (4, 4), (4,)
    x, w1, scale1, w2, scale2 = (random.normal(size=each).astype(np.float32) for each in shapes)
    hooks = {"block.fc1": x @ w1, "block.bn1": x @ w1 * scale1}
    hooks["block.fc2"] = np.maximum(hooks["block.bn1"], 0) @ w2
    hooks["block.bn2"] = hooks["block.fc2"] * scale2
    hooks["block.relu"] = hooks["block"] = np.maximum(hooks["block.bn2"], 0)
    exported = models.parse(
        """g (float[6, 4] x) => (float[6, 4] y) {
        ["/block/fc1/Gemm"] a = Gemm(x, w1) \n ["/block/relu/Relu"] b = Relu(a)
        ["/block/fc2/Gemm"] c = Gemm(b, w2) \n ["/block/relu_1/Relu"] y = Relu(c) }""",
        weights={"w1": w1 * scale1 * np.float32(gain), "w2": w2 * scale2},
    )
    comparison = ox.compare(hooks, exported, x)
    assert [row.node for row in comparison.culprits] == ["/block/fc1/Gemm"] * (gain != 1)
    assert (comparison.close, [each.code for each in comparison.findings]) == (gain == 1, ["folded-modules"])
    like_dynamo = ox.edit.rename(exported, {f"/block/fc{n}/Gemm": f"/block/bn{n}/Gemm" for n in (1, 2)})
    assert [row.reference for row in ox.compare(hooks, like_dynamo, x).culprits] == ["block.bn1"] * (
        gain != 1
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"b_options": "all"}, "b_options is a dict"),
        ({"names": {"logits": "logits"}}, "names= is for recorded arrays"),
        ({"providers": [("CPUExecutionProvider", None)]}, "is not a provider"),
        ({"providers": 5}, "is not a provider"),
        ({"libraries": 5}, "is not a path"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(ox.Error, match=words):
        ox.compare(DIGITS, DIGITS, FEEDS, **arguments)
