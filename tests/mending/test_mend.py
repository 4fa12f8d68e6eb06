"""`ox.mend`, on what ONNX Runtime's own quantisers make, judged by plain ONNX Runtime."""

import base64
import gzip
import pickle
import re
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization

import onnx_explorer as ox
from onnx_explorer.debug.harm.finding_parts import find_parts
from onnx_explorer.mending import trials
from onnx_explorer.mending.restoring import Companions, restored_model
from tests.support import models
from tests.support.quantisers import classifier, quantised_classifier

ROUNDING = 1e-5


def samples(shape, count=8, seed=5):
    return [
        {"x": each} for each in np.random.default_rng(seed).normal(size=(count, *shape)).astype(np.float32)
    ]


PICTURES, ROWS = samples((1, 3, 8, 8)), samples((4, 32))


def error_of(reference, model, data):
    if isinstance(model, ox.Model):
        model = model.to_proto()
        onnx.checker.check_model(model, full_check=True)
    sessions = [onnxruntime.InferenceSession(each.SerializeToString()) for each in (reference, model)]
    pairs = ([session.run(None, feeds)[0] for session in sessions] for feeds in data)
    return np.mean([np.linalg.norm(b - a) / np.linalg.norm(a) for a, b in pairs])


def layers(operator="MatMul", activation="Relu(h{})", named=True):
    """Three layers. One huge weight of the second meets only zeros, so its scale ruins the others."""
    random = np.random.default_rng(0)
    weights = {f"w{at}": random.normal(size=(32, 32)).astype(np.float32) / 4 for at in (1, 2, 3)}
    weights["w1"][:, 0] = 0
    weights["w2"][0] = 60
    proto = models.parse(
        f"""g (float[4, 32] x) => (float[4, 32] y) <float low = {{0}}, float high = {{6}}> {{
            [first] h1 = {operator}(x, w1)
            [act1] a1 = {activation.format(1)}
            [second] h2 = {operator}(a1, w2)
            [act2] a2 = {activation.format(2)}
            [third] y = {operator}(a2, w3)
        }}""",
        weights=weights,
    )
    for node in [] if named else proto.graph.node:
        node.ClearField("name")
    return proto


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._feeds = iter(ROWS)

    def get_next(self):
        return next(self._feeds, None)


def quantised(reference, form, folder, **options):
    source, target = folder / "float.onnx", folder / "small.onnx"
    onnx.save(reference, source)
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, **options)
    else:
        quantization.quantize_static(source, target, Calibration(), **options)
    return onnx.load(target)


def in_four_bits(reference):
    """One block for each column, as MatMulNBits stores it."""
    proto = onnx.ModelProto.FromString(reference.SerializeToString())
    weights = {each.name: each for each in proto.graph.initializer}
    for node in (each for each in proto.graph.node if each.op_type == "MatMul"):
        name = node.input[1]
        columns = numpy_helper.to_array(weights[name]).T
        scales = np.abs(columns).max(axis=1) / 7 + np.float32(1e-9)
        codes = (np.round(columns / scales[:, None]) + 8).astype(np.uint8)
        packed = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(32, 1, 16)
        weights[name].CopyFrom(numpy_helper.from_array(packed, f"{name}_Q4"))
        proto.graph.initializer.append(numpy_helper.from_array(scales, f"{name}_scales"))
        taken = [node.input[0], f"{name}_Q4", f"{name}_scales"]
        sizes = {"K": 32, "N": 32, "bits": 4, "block_size": 32}
        node.CopyFrom(
            helper.make_node(
                "MatMulNBits", taken, node.output, f"{node.name}_Q4", domain="com.microsoft", **sizes
            )
        )
    proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return proto


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return layers(), quantised(layers(), "dynamic", tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="module")
def mended(pair):
    return ox.mend(*pair, iter(ROWS), 0.05)


@pytest.mark.parametrize(("form", "target"), [("QDQ", 0.05), ("dynamic", 0.05), ("blocks", 0.2)])
def test_it_restores_the_one_harmful_weight_and_reports_what_the_runtime_measures(form, target, tmp_path):
    reference = layers()
    small = in_four_bits(reference) if form == "blocks" else quantised(reference, form, tmp_path)
    result = ox.mend(reference, small, ROWS, target)
    assert [each.name for each in result.restored] == ["w2"]
    assert (result.met, result.reason) == (True, "")
    assert result.before == pytest.approx(error_of(reference, small, ROWS), rel=1e-4)
    assert result.after == pytest.approx(error_of(reference, result.model, ROWS), rel=1e-4)
    assert result.after <= target < result.before
    assert result.restored[0].nodes == ("second",)
    assert np.array_equal(result.model.value("w2").numpy(), ox.load(reference).value("w2").numpy())


@pytest.mark.parametrize("activation", ["Relu(h{})", "Clip(h{}, low, high)"])
def test_restoring_everything_brings_back_the_activations_that_the_quantiser_dropped(activation, tmp_path):
    reference = layers(activation=activation)
    small = quantised(reference, "QDQ", tmp_path)
    assert {"Relu", "Clip"}.isdisjoint(node.op_type for node in small.graph.node)
    result = ox.mend(reference, small, ROWS, ROUNDING)
    assert error_of(reference, result.model, ROWS) <= ROUNDING
    assert {"h1", "a1", "h2", "a2"} <= {value.name for node in result.model.nodes for value in node.outputs}
    assert result.model.value("a1").producer.name == "act1"
    assert [node.name for node in result.model.nodes] == [node.name for node in reference.graph.node]


@pytest.mark.parametrize("form", ["QDQ", "dynamic"])
def test_convolutions_with_biases_and_branches_come_back_whole(form, tmp_path):
    result = ox.mend(classifier(), quantised_classifier(form, tmp_path), PICTURES, ROUNDING)
    assert error_of(classifier(), result.model, PICTURES) <= ROUNDING


def test_the_optimiser_does_not_quantise_a_restored_weight_again(tmp_path):
    reference = layers("Gemm")
    result = ox.mend(reference, quantised(reference, "QDQ", tmp_path), ROWS, 0.05)
    assert {each.name for each in result.restored} == {"w2", "a2"}
    assert error_of(reference, result.model, ROWS) <= 0.05


@pytest.mark.parametrize("form", ["QDQ", "dynamic"])
def test_quantising_again_without_the_excluded_nodes_helps_as_much(form, tmp_path):
    result = ox.mend(layers(), quantised(layers(), form, tmp_path), ROWS, 0.05)
    assert result.exclude == ["second"]
    assert (
        error_of(layers(), quantised(layers(), form, tmp_path, nodes_to_exclude=result.exclude), ROWS) < 0.05
    )


def test_nodes_with_no_name_are_mended_and_said_to_be_missing_from_the_list(tmp_path):
    reference = layers(named=False)
    result = ox.mend(reference, quantised(reference, "dynamic", tmp_path), ROWS, 0.05)
    assert (result.met, result.exclude) == (True, [])
    assert [each.code for each in result.findings] == ["unnamed-nodes"]
    assert result.model.node(result.restored[0].nodes[0]).op_type == "MatMul"


def test_a_metric_that_moves_in_steps_and_is_negative_guides_it(pair):
    def minus_agreement(expected, outputs):
        return -np.mean(expected["y"].argmax(1) == outputs["y"].argmax(1))

    result = ox.mend(*pair, ROWS, -0.9, minus_agreement)
    assert [each.name for each in result.restored] == ["w2"]
    assert result.after == np.mean(
        [minus_agreement(ox.run(pair[0], x), ox.run(result.model, x)) for x in ROWS]
    )
    assert "minus_agreement" in repr(result)
    assert "scores -1 against itself" in ox.mend(*pair, ROWS, -2, minus_agreement).reason


def test_activations_on_both_sides_of_a_move_are_restored_together(tmp_path):
    reference = layers(activation="Transpose <perm = [0, 1]> (h{})")
    small = quantised(reference, "QDQ", tmp_path)
    parts = {part.name: part for part in find_parts(ox.load(reference), ox.load(small)).parts}
    companions = Companions(list(parts.values()))
    for name in ("h1", "a1"):
        assert companions.added_to([parts[name]]) == {parts["h1"], parts["a1"]}


def test_a_choice_that_does_not_run_is_passed_over(pair, monkeypatch):
    def restored(reference, model, parts):
        if len(parts) == 1:
            return ox.parse("g (float[4, 32] x) => (float[4, 32] y) { y = MatMul(x, x) }")
        return restored_model(reference, model, parts)

    monkeypatch.setattr(trials, "restored_model", restored)
    result = ox.mend(*pair, ROWS, 0.05)
    assert (result.met, len(result.restored)) == (True, 2)
    assert [each.code for each in result.findings] == ["choice-skipped"]
    assert 1 not in {point.parts for point in result.tried}


def test_a_model_that_is_good_enough_is_left_alone(pair):
    small = ox.load(pair[1])
    result = ox.mend(pair[0], small, ROWS, 10)
    assert (result.model, result.restored, result.met, result.after) == (small, (), True, result.before)


def test_a_difference_that_is_not_one_of_precision_is_not_met_and_says_so(pair):
    other = onnx.ModelProto.FromString(pair[1].SerializeToString())
    next(node for node in other.graph.node if node.name == "act2").op_type = "Elu"
    result = ox.mend(pair[0], other, ROWS, 0.01)
    assert not result.met
    assert "differ in more than precision" in result.reason
    assert result.before >= result.after == pytest.approx(error_of(pair[0], result.model, ROWS), rel=1e-4)
    unquantised = ox.mend(layers(), layers(activation="Elu(h{})"), ROWS, 0.01)
    assert not unquantised.met
    assert "No part" in unquantised.reason


def test_what_it_cannot_do_is_refused_with_the_next_step(pair, tmp_path):
    with pytest.raises(ox.Error, match=r"QOperator.*QuantFormat\.QDQ"):
        ox.mend(classifier(), quantised_classifier("QOperator", tmp_path), PICTURES, 1e-4)
    with pytest.raises(ox.Error, match="swapped"):
        ox.mend(*pair[::-1], ROWS, 0.05)
    with pytest.raises(ox.Error, match="sample 1"):
        ox.mend(*pair, [ROWS[0], PICTURES[0]], 0.05)
    for target in ("5%", None, float("nan"), -1, True):
        with pytest.raises(ox.Error, match="target="):
            ox.mend(*pair, ROWS, target)


def test_the_result_has_no_truth_value_and_survives_pickling_and_saving(pair, mended, tmp_path):
    with pytest.raises(ox.Error, match=r"\.met"):
        bool(mended)
    ox.save(pickle.loads(pickle.dumps(mended)).model, tmp_path / "mended.onnx")
    assert error_of(pair[0], onnx.load(tmp_path / "mended.onnx"), ROWS) == pytest.approx(
        mended.after, rel=1e-4
    )


def test_the_card_plots_every_model_that_was_run_and_the_result_exports(mended, tmp_path):
    card = mended._repr_mimebundle_()["text/html"]
    plot = ElementTree.fromstring(
        base64.b64decode(re.search(r'Error against size[^>]*base64,([^"]+)', card)[1])
    )
    *dots, before, after = [
        (float(each.get("cx")), float(each.get("cy"))) for each in plot.iterfind("{*}circle")
    ]
    assert len(dots) == len(mended.tried)
    assert before[0] < after[0]
    assert before[1] < after[1]
    assert "nodes_to_exclude" in card
    ox.export(mended, tmp_path / "page.html")
    packed = re.search('gzip">(.*?)<', (tmp_path / "page.html").read_text(encoding="utf-8"))[1]
    assert b"gives back" in gzip.decompress(base64.b64decode(packed))


def test_a_target_just_out_of_reach_gives_a_model_as_good_as_can_be_and_blames_rounding():
    def largest_gap(expected, outputs):
        return max(np.abs(outputs[name] - expected[name]).max() for name in expected)

    head = "g (float[1, 64] x) => (float[1, 64] y) <float s = {0.7}, float t = {0.001}, float nudge = {1.000001}>"
    reference = models.parse(head + "{ a = Sin(x) b = Cos(x) y = Add(a, b) }")
    model = models.parse(
        head
        + """{ a = Sin(x) aq = QuantizeLinear(a, s) ad = DequantizeLinear(aq, s)
               b = Cos(x) bq = QuantizeLinear(b, t) bd = DequantizeLinear(bq, t)
               sum = Add(ad, bd) y = Mul(sum, nudge) }"""
    )
    data = [{"x": np.linspace(1.33, 1.55, 64, dtype=np.float32)[None]}]
    result = ox.mend(reference, model, data, 0, largest_gap)
    assert not result.met
    assert result.after < 1e-5
    assert "float rounding" in result.reason
