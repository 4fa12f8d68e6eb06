"""`ox.optimized` is ONNX Runtime's own graph, and the pass that is named is the one whose removal helps."""

import copy
import gc
import pickle
import re

import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_explorer as ox
from onnx_explorer import ort_info, scratch
from onnx_explorer.runtime import optimiser_passes
from onnx_explorer.runtime.options import Options
from onnx_explorer.steps import finish
from tests.support import models

# As z / x this does not overflow, where (1 / x) * z does.
INVERTING = models.parse("""g (float[2] x, float[2] z) => (float[2] y) <float one = {1}> {
    [invert] r = Div(one, x) \n [scale] s = Mul(r, z) \n [after] y = Neg(s) }""")
TINY = {"x": np.float32([1e-39, 1]), "z": np.float32([1e-39, 1])}
CLIPPING = models.parse(
    "g (double[2] x) => (double[2] y) <double lo = {-1}, double hi = {1}> { t = Relu(x) y = Clip(t, lo, hi) }",
    opset=14,
)


def session_as_advised(proto, advice):
    names = re.findall(r'"(\w+)"', re.search(r"disabled_optimizers=\[(.*?)\]", advice)[1])
    return onnxruntime.InferenceSession(
        proto.SerializeToString(), ort_info.quiet_options(), disabled_optimizers=names
    )


def only(result, code):
    (finding,) = (each for each in result.findings if each.code == code)
    return finding


@pytest.mark.parametrize("name", ["digits", "transformer"])
def test_the_optimized_model_is_the_one_that_the_runtime_writes(name, tmp_path):
    model, feeds = ox.sample(name), ox.sample_feeds(name)
    settings = ort_info.quiet_options()
    settings.optimized_model_filepath = str(tmp_path / "theirs.onnx")
    expected = onnxruntime.InferenceSession(model.to_proto().SerializeToString(), settings).run(None, feeds)
    fused = ox.optimized(model)
    theirs = onnx.load(tmp_path / "theirs.onnx").graph.node
    assert sorted(node.op_type for node in fused.nodes) == sorted(node.op_type for node in theirs)
    assert ox.diff(model, fused).removed
    for found, wanted in zip(ox.run(fused, feeds, optimization="none").values(), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_the_optimized_model_keeps_the_order_and_the_modules():
    proto = models.parse("""g (float[2] x, float[2] z) => (float[2] y) <float one = {1}> {
        [q] a = Sin(x) [invert] r = Div(one, x) [scale] b = Mul(r, z) [v] c = Cos(x) [end] y = Sum(c, a, b) }""")
    proto.ir_version = 10
    for node in proto.graph.node:
        node.metadata_props.add(key="namespace", value=node.output[0])
    nodes = ox.optimized(proto).to_proto().graph.node
    assert [node.output[0] for node in nodes] == ["a", "b", "c", "y"]
    assert [node.metadata_props[0].value for node in nodes] == ["a", "b", "c", "y"]


def test_options_choose_the_passes():
    def operators(**options):
        return [node.op_type for node in ox.optimized(INVERTING, **options).nodes]

    assert operators() == ["Div", "Neg"]
    assert (
        operators(disabled_optimizers="DivMulFusion")
        == operators(optimization=False)
        == ["Div", "Mul", "Neg"]
    )
    assert ox.optimized(INVERTING).opsets == ox.load(INVERTING).opsets
    with pytest.raises(ox.Error, match="no optimiser"):
        operators(engine="reference")
    with pytest.raises(ox.Error, match="does not load the model"):
        ox.optimized(models.parse("g (double[1, 1, 3] x) => (double[1, 1, 1] y) { y = Conv(x, x) }"))


def test_its_weights_last_as_long_as_any_model_has_them(tmp_path):
    model = ox.sample("transformer")
    fused = ox.optimized(model)
    assert ox.diff(fused, pickle.loads(pickle.dumps(fused))).same
    edited = copy.deepcopy(ox.edit.rename(fused, {"logits": "scores"}))
    del fused
    gc.collect()
    ox.save(edited, tmp_path / "kept.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["kept.onnx"]
    np.testing.assert_array_equal(edited.value("head.weight").numpy(), model.value("head.weight").numpy())
    files = set(scratch.root().glob("*/optimized.onnx"))
    del edited
    gc.collect()
    assert set(scratch.root().glob("*/optimized.onnx")) < files


@pytest.mark.parametrize("against_arrays", [False, True])
def test_the_line_that_is_given_restores_the_result(against_arrays):
    plain = ox.run(INVERTING, TINY, optimization="none")
    comparison = ox.compare(
        plain if against_arrays else INVERTING, INVERTING, TINY, b_options={"optimization": "all"}
    )
    fault = only(comparison, "optimiser-fault")
    assert ("the pass DivMulFusion." in fault.message, fault.node) == (True, "scale")
    np.testing.assert_array_equal(session_as_advised(INVERTING, fault.hint).run(None, TINY)[0], plain["y"])


def test_the_line_keeps_what_was_already_off():
    options = {"optimization": "all", "disabled_optimizers": ["ConstantSharing"]}
    fault = only(ox.compare(INVERTING, feeds=TINY, b_options=options), "optimiser-fault")
    assert '["ConstantSharing", "DivMulFusion"]' in fault.hint


def test_every_call_names_the_pass_that_fails():
    x = np.float64([-2, 2])
    advice = [
        only(ox.check(CLIPPING), "optimiser-refuses").hint,
        only(ox.run(CLIPPING, x), "optimiser-refuses").hint,
        only(ox.compare(CLIPPING, feeds=x, b_options={"optimization": "all"}), "optimiser-refuses").hint,
    ]
    for call in (ox.run, ox.profile, ox.optimized):
        with pytest.raises(ox.Error) as raised:
            call(CLIPPING, engine="onnxruntime")
        advice.append(str(raised.value))
    for each in advice:
        assert '["FuseReluClip"]' in each
        assert session_as_advised(CLIPPING, each).run(None, {"x": x})[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("remedies", "expected"),
    [
        (
            [{"ConstantFolding"}, {"BiasGeluFusion"}],
            {"BiasGeluFusion"},
        ),  # The first only prepares the ground.
        (
            [{"GeluFusionL1", "GeluFusionL2", "ConvBNFusion"}],
            {"GeluFusionL1", "GeluFusionL2", "ConvBNFusion"},
        ),
        ([{"Level1_RuleBasedTransformer"}], {"Level1_RuleBasedTransformer"}),
        ([], None),
    ],
)
def test_the_search_keeps_only_the_passes_that_are_needed(remedies, expected):
    def is_sound(options):
        yield 0
        return any(each <= set(options.disabled_optimizers) for each in remedies)

    cure = finish(optimiser_passes.find_cure(Options(), is_sound))
    assert (cure and set(cure.passes)) == expected
