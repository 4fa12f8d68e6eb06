import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_explorer as ox
from tests.support import models
from tests.support.markup import card_text
from tests.support.ort_files import RUNTIME_OPTIMIZATIONS, save_as_ort


def test_saved_optimisations_have_plain_variadic_and_empty_slots(tmp_path):
    model = ox.load(save_as_ort(models.parse(RUNTIME_OPTIMIZATIONS), tmp_path, keep_optimizations=True))
    records = {each.action: each for each in model.runtime_optimizations}
    assert {
        name: (r.optimizer, r.inputs, r.target, r.outputs, r.produced) for name, r in records.items()
    } == {
        "ConvAct": ("ConvActivationFusion", (), "c", ("r",), ("com.microsoft:FusedConv:1",)),
        "*DQ": (
            "QDQSelectorActionTransformer",
            ("ad", "bd", "xd"),
            "cat",
            ("catq",),
            ("com.microsoft:QLinearConcat:1",),
        ),
        "Conv": ("QDQSelectorActionTransformer", ("catd", "wd", None), "y", ("out",), (":QLinearConv:10",)),
    }
    assert "catd, wd, empty slot" in card_text(model)
    assert "last 3 variadic" in card_text(model)


@pytest.mark.parametrize("name", ["digits", "transformer", "control_flow"])
def test_an_ort_file_is_the_same_model(name, tmp_path):
    original, feeds = ox.sample(name), ox.sample_feeds(name)
    path = save_as_ort(original.to_proto(), tmp_path)
    for model in (ox.load(path), ox.load(path.read_bytes())):
        assert [(v.name, v.type) for v in model.inputs] == [(v.name, v.type) for v in original.inputs]
        proto = model.to_proto()
        onnx.checker.check_model(proto)
        results = (
            onnxruntime.InferenceSession(each.SerializeToString()).run(None, feeds)
            for each in (proto, original.to_proto())
        )
        for actual, expected in zip(*results, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_types_and_sparse_weights_come_through(tmp_path):
    assert (
        ox.load(save_as_ort(models.zipmap(), tmp_path)).outputs[0].type == "sequence<map<string, float32[]>>"
    )
    assert ox.load(save_as_ort(models.sparse_weight(), tmp_path)).value("w").numpy().tolist() == [
        [0, 5, 0],
        [0, 0, 7],
    ]


def test_minilm_as_ort_has_the_right_weights(real_model, tmp_path):
    original = ox.load(real_model("minilm"))
    model = ox.load(save_as_ort(original.to_proto(), tmp_path))
    for weight in original.initializers:
        np.testing.assert_array_equal(model.value(weight.name).numpy(), weight.numpy())
    assert "layer.5" in ox.draw(model).svg


def test_a_cut_ort_file_is_an_error(tmp_path):
    with pytest.raises(ox.Error, match="cut short or damaged"):
        ox.load(save_as_ort(ox.sample("digits").to_proto(), tmp_path).read_bytes()[:3000])
