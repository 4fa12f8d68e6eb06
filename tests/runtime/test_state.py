"""Sizes that are tied or too small, extracted layers, and state that `ox.feeds` carries from step to step."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import onnx_explorer as ox
from onnx_explorer.runtime.state_pairs import paired_by_name
from onnx_explorer.shapes.formulas import parsed_formula
from tests.support import models, oracles


def with_weights(text, opset=18, imports="", **shapes):
    proto, random = models.parse(text, opset, imports), np.random.default_rng(0)
    for name, shape in shapes.items():
        proto.graph.initializer.append(numpy_helper.from_array(random.normal(size=shape).astype("f"), name))
    return proto


def decoder(past="past_key_values.0.key", present="present.0.key", total="total"):
    """Its result for the last token is a masked sum over the embeddings of all tokens and their positions."""
    return with_weights(
        f"""g (int64[batch, seq] input_ids, int64[batch, "{total}"] attention_mask, int64[batch, seq] position_ids,
              float[batch, past, 4] "{past}") => (float[batch, 1, 4] y, float[batch, ?, 4] "{present}")
        <int64[1] one = {{1}}> {{
            words = Gather(table, input_ids)
            places = Gather(table, position_ids)
            new = Mul(words, places)
            "{present}" = Concat<axis = 1>("{past}", new)
            weights = Cast<to = 1>(attention_mask)
            row = Unsqueeze(weights, one)
            y = MatMul(row, "{present}")
        }}""",
        table=(50, 4),
    )


def grouped_attention():
    return with_weights(
        """g (float[batch, seq, 64] x, int32[batch, total] mask, float[batch, 1, past, width] k,
              float[batch, 1, past, width] v)
            => (float[batch, seq, 32] y, float[batch, 1, total, width] a, float[batch, 1, total, width] b)
        <int64[1] axes = {1}, int64 at = {1}, int32 one = {1}> {
            count = ReduceSum<keepdims = 0>(mask, axes)
            last = Sub(count, one)
            shape = Shape(mask)
            wide = Gather(shape, at)
            length = Cast<to = 6>(wide)
            y, a, b = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(x, "", "", k, v, last, length)
        }""",
        imports=', "com.microsoft": 1',
    )


DECODER = ox.load(decoder())


@pytest.mark.parametrize(
    ("shapes", "seq", "past"),
    [
        (None, 8, 8),
        ({"seq": 3, "past": 0}, 3, 0),
        ({"total": 20}, 8, 12),
        ({"total": 4}, 1, 3),
        ({"total": 9, "past": 2}, 7, 2),
    ],
)
def test_the_total_is_the_past_and_the_new(shapes, seq, past):
    outputs = ox.run(DECODER, shapes=shapes)
    assert outputs.feeds["attention_mask"].shape == (1, past + seq)
    assert outputs.feeds["position_ids"].tolist() == [list(range(past, past + seq))]
    np.testing.assert_allclose(outputs["y"], oracles.run(decoder(), outputs.feeds)["y"], rtol=1e-5)


def test_generated_positions_past_their_table_fail_as_real_ones_would():
    with pytest.raises(ox.Error, match="Index 50 of 'position_ids'"):
        ox.run(DECODER, shapes={"seq": 60, "past": 0})


def test_the_graph_outranks_a_misleading_name():
    made = ox.feeds(decoder(total="past + 1"))
    assert made["attention_mask"].shape == (1, 16)


def test_the_summary_assumes_sizes_that_can_run():
    assert ox.summary(DECODER).assumed == {"batch": 1, "seq": 1, "total": 2, "past": 1}
    assert ox.summary(DECODER, {"seq": 5, "past": 7}).assumed == {"batch": 1, "total": 12}
    assert ox.summary(grouped_attention()).assumed["width"] == 16


@pytest.mark.parametrize("shapes", [None, {"batch": 2}])
def test_grouped_attention_runs_with_its_cache(shapes):
    made = ox.feeds(grouped_attention(), shapes=shapes)
    assert (
        made["mask"].shape[1]
        == made["k"].shape[2] + 8
        == oracles.run(grouped_attention(), made)["a"].shape[2]
    )


def test_a_size_that_a_weight_fixes_is_found_and_reported():
    outputs = ox.run(with_weights("g (float[n, d] x) => (float[n, 2] y) { y = MatMul(x, w) }", w=(37, 2)))
    assert "needs d = 37" in outputs.findings[0].message


@pytest.mark.parametrize(
    ("shape", "nodes"),
    [
        ("batch, 1, samples", "y = Conv<strides = [320]>(x, w)"),
        ("batch, 1, samples", "y = MaxPool<kernel_shape = [10], strides = [5]>(x)"),
        (
            "batch, 1, samples",
            'p = Constant<value_ints = [0, 0, 200, 0, 0, 200]>() y = Pad<mode = "reflect">(x, p)',
        ),
        ("batch, 1, samples", "s = Constant<value_ints = [1, -1, 160]>() y = Reshape(x, s)"),
        (
            "batch, samples, 1",
            """h = Constant<value_int = 160>() n = Constant<value_int = 400>()
            s = STFT(x, h, "", n) y = ReduceMax<keepdims = 1>(s)""",
        ),
        (
            "batch, 1, height, width",
            "a = MaxPool<kernel_shape = [16, 16], strides = [16, 16]>(x) b = Flatten(a) y = MatMul(b, v)",
        ),
    ],
)
def test_a_size_that_is_too_small_grows(shape, nodes):
    proto = with_weights(f"g (float[{shape}] x) => (float y) {{ {nodes} }}", w=(2, 1, 400), v=(196, 2))
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    made = ox.feeds(proto)
    assert len(made["x"]) == 1
    assert made["x"].size > 8
    assert oracles.run(proto, made)["y"].size


def test_only_what_is_too_small_grows_and_never_what_was_given():
    proto = with_weights(
        "g (float[1, 1, samples] x, float[words] t) => (float[1, 2, ?] y, float[words] u) { y = Conv(x, w) u = Neg(t) }",
        w=(2, 1, 400),
    )
    outputs = ox.run(proto)
    assert outputs["u"].shape == (8,)
    assert "cannot take samples = 8" in outputs.findings[0].message
    with pytest.raises(ox.Error, match="Conv"):
        ox.run(proto, shapes={"samples": 10})


def test_an_extracted_part_runs_on_the_sizes_that_were_cut_away(tmp_path):
    whole = with_weights(
        """g (float[batch, seq, 6] x) => (float[batch, seq, 2, 2] y) <int64[2] rows = {-1, 6}, int64[2] heads = {2, 2}> {
            leading = Shape<end = 2>(x)
            target = Concat<axis = 0>(leading, heads)
            flat = Reshape(x, rows)
            product = MatMul(flat, w)
            y = Reshape(product, target)
        }""",
        w=(6, 4),
    )
    ox.save(ox.extract(whole, ["flat", "target"], "y"), tmp_path / "part.onnx")
    onnx.checker.check_model(tmp_path / "part.onnx", full_check=True)
    assert ox.run(tmp_path / "part.onnx")["y"].shape == (1, 8, 2, 2)
    attention = ox.extract(grouped_attention(), ["x", "last", "length"], "a")
    assert ox.run(attention, shapes={"seq": 1, "past": 5})["a"].shape == (1, 1, 6, 16)


@pytest.mark.parametrize("name", ["9**9**9", "n**2**999999", "__import__('os')", "n +", "(" * 200])
def test_a_name_that_is_not_plain_arithmetic_is_no_formula(name):
    assert parsed_formula(name) is None


@pytest.mark.parametrize("names", [("past_key_values.0.key", "present.0.key"), ("a", "b")])
def test_decoding_step_by_step_equals_one_run_and_keeps_the_padding(names):
    model, ids = ox.load(decoder(*names)), np.array([[0, 0, 5, 6, 7], [1, 2, 3, 4, 9]])
    mask = np.int64(ids > 0)
    outputs = ox.run(model, ox.feeds(model, {"input_ids": ids[:, :3], "attention_mask": mask[:, :3]}))
    for at in (3, 4):
        outputs = ox.run(model, ox.feeds(model, {"input_ids": ids[:, at : at + 1]}, previous=outputs))
    whole = {
        "input_ids": ids,
        "attention_mask": mask,
        "position_ids": np.array([[0, 0, 0, 1, 2], [0, 1, 2, 3, 4]]),
        names[0]: np.zeros((2, 0, 4), "f"),
    }
    np.testing.assert_allclose(outputs["y"], oracles.run(decoder(*names), whole)["y"], rtol=1e-5)


def test_a_sessions_own_list_and_a_trace_serve_as_previous():
    first = ox.feeds(DECODER, {"input_ids": [[1, 2, 3]]})
    listed = onnxruntime.InferenceSession(decoder().SerializeToString()).run(None, first)
    for previous in (listed, ox.trace(DECODER, first), dict(ox.run(DECODER, first))):
        made = ox.feeds(DECODER, {"input_ids": [[4]]}, previous=previous)
        assert (made["attention_mask"].tolist(), made["position_ids"].tolist()) == ([[1] * 4], [[3]])
        np.testing.assert_allclose(made["past_key_values.0.key"], listed[1])


def test_a_recurrent_state_starts_at_zero_and_is_paired_by_structure():
    proto = with_weights(
        """g (float[steps, 1, 3] x, float[1, 1, 2] p, float[1, 1, 2] q) => (float[1, 1, 2] cell, float[1, 1, 2] top) {
            all, top, cell = LSTM<hidden_size = 2>(x, w, r, "", "", p, q)
        }""",
        w=(1, 8, 3),
        r=(1, 8, 2),
    )
    model, x, outputs = ox.load(proto), np.random.default_rng(0).random((4, 1, 3), "f"), None
    for step in x:
        outputs = ox.run(model, ox.feeds(model, {"x": step[None]}, previous=outputs))
    zeros = np.zeros((1, 1, 2), "f")
    np.testing.assert_allclose(
        outputs["top"], oracles.run(proto, {"x": x, "p": zeros, "q": zeros})["top"], rtol=1e-5
    )


def test_state_is_paired_by_shape_and_other_feeds_stay():
    model = ox.parse(
        """<ir_version: 8, opset_import: ["": 18]>
        g (float[2] x, float[2] h, float gain) => (float[2] y, float[2] sum) { sum = Add(x, h) y = Mul(sum, gain) }"""
    )
    outputs = ox.run(model, ox.feeds(model, {"x": [1, 2], "gain": 10}))
    assert ox.run(model, ox.feeds(model, {"x": [1, 1]}, previous=outputs))["y"].tolist() == [20, 30]


def test_names_pair_as_exporters_write_them():
    pairs = {
        "past_key_values.1.decoder.key": "present.1.decoder.key",
        "past_key_values.11.value": "present.11.value",
        "past_0": "present_0",
        "h0": "hn",
        "state": "stateN",
        "in_cache2": "out_cache2",
    }
    assert paired_by_name([*pairs, "input", "input_1"], ["output", "output_1", *pairs.values()]) == pairs


def test_what_cannot_be_carried_over_is_explained():
    outputs = ox.run(DECODER, ox.feeds(DECODER, {"input_ids": [[1, 2, 3]]}))
    for given, previous, message in [
        ({"input_ids": [[4]]}, {"y": outputs["y"]}, "'present.0.key', which previous= lacks"),
        ({"input_ids": [[4]]}, outputs["y"], "not the outputs of a run"),
        ({"input_ids": [[4]], "attention_mask": [[1]]}, outputs, r"the past and the new: 3 \+ 1"),
        ({"input_ids": [[4], [5]]}, outputs, "'batch' is 2 .* and 1"),
        ({"input_id": [[4]]}, outputs, "Did you mean 'input_ids'"),
    ]:
        with pytest.raises(ox.Error, match=message):
            ox.feeds(DECODER, given, previous=previous)
    with pytest.raises(ox.Error, match="continues any of the inputs"):
        ox.feeds(ox.sample("digits"), previous=ox.run(ox.sample("digits")))
    with pytest.raises(ox.Error, match="Leave that size out"):
        ox.feeds(DECODER, {"input_ids": [[4]]}, shapes={"seq": 2})


def test_alone_it_gives_what_a_run_generates():
    np.testing.assert_equal(ox.feeds(DECODER, seed=3), ox.run(DECODER, seed=3).feeds)


def test_a_merged_decoder_takes_its_cache_branch_from_the_second_step():
    model = ox.load(
        models.parse(
            """g (float[1, seq] x, float[1, total] attention_mask, float[1, past] past_x, bool[1] use_cache_branch)
                => (float[1, ?] y, float[1, ?] present_x) {
                present_x, y = If(use_cache_branch) <
                    then_branch = later () => (float[1, ?] a, float[1, ?] b) {
                        a = Concat<axis = 1>(past_x, x) b = Mul(a, attention_mask)
                    },
                    else_branch = first () => (float[1, ?] c, float[1, ?] d) {
                        c = Identity(x) d = Mul(x, attention_mask)
                    }>
            }"""
        )
    )
    assert ox.run(model)["y"].size
    outputs = ox.run(model, ox.feeds(model, {"x": [[1, 2]]}))
    assert not outputs.feeds["use_cache_branch"]
    assert ox.run(model, ox.feeds(model, {"x": [[3]]}, previous=outputs))["y"].tolist() == [[1, 2, 3]]


def test_a_mask_that_no_node_ties_covers_the_past_and_an_encoders_mask_stays():
    model = ox.load(
        models.parse(
            """g (float[1, seq] x, float[1, total] mask, float[1, source] encoder_mask, float[1, past] past_x)
                => (float[1, 1] seen, float[1, 1] heard, float[1, ?] present_x) {
                present_x = Concat<axis = 1>(past_x, x)
                seen = ReduceSum(mask)
                heard = ReduceSum(encoder_mask)
            }"""
        )
    )
    outputs = ox.run(model, ox.feeds(model, {"x": [[1, 2]], "encoder_mask": [[1, 0, 0]]}))
    outputs = ox.run(model, ox.feeds(model, {"x": [[3]]}, previous=outputs))
    assert (outputs["seen"].item(), outputs["heard"].item()) == (3, 1)


def test_a_cache_with_room_to_spare_is_filled_from_where_the_mask_ends():
    model, x = ox.load(grouped_attention()), np.random.default_rng(0).random((1, 4, 64), "f")
    room = np.zeros((1, 1, 10, 16), "f")
    outputs = ox.run(model, {"x": x[:, :3], "mask": [[1, 1, 1]], "k": room, "v": room})
    outputs = ox.run(model, ox.feeds(model, {"x": x[:, 3:]}, previous=outputs))
    whole = oracles.run(grouped_attention(), ox.feeds(model, {"x": x}))
    np.testing.assert_allclose(outputs["y"], whole["y"][:, 3:], rtol=1e-4)
