import numpy as np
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
    }
    quantization.quantize_static(DIGITS._source.path, tmp_path / "q.onnx", Reader(), **options)
    quantised = ox.load(tmp_path / "q.onnx")
    assert max(row.added for row in ox.compare(DIGITS, quantised, FEEDS).culprits) < 0.05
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
