import itertools

import numpy as np
import onnx
import pytest
import sympy

import onnx_explorer as ox
from onnx_explorer.model.protos import all_bodies
from tests.support import hub, models, oracles


def without_stored_shapes(model):
    proto = onnx.ModelProto.FromString(model.skeleton.SerializeToString())
    for body in all_bodies(proto):
        del body.value_info[:]
    for output in proto.graph.output:
        output.ClearField("type")
    return ox.Model(proto, model.weights, model.source)


def assert_agrees(value, actual, sizes):
    if value.shape is not None:
        symbols = {name: sympy.Integer(size) for name, size in sizes.items()}
        claimed = [
            sizes.get(s) or sympy.parse_expr(s, symbols) if isinstance(s, str) else s for s in value.shape
        ]
        assert len(claimed) == len(actual.shape), value
        assert all(c is None or c == a for c, a in zip(claimed, actual.shape, strict=True)), (
            value,
            actual.shape,
        )
    assert value.dtype is None or value.dtype == actual.dtype or value.dtype == object, value


def sizes_in(model, feeds):
    pairs = (
        zip(value.shape or (), np.shape(feeds[value.name]), strict=False)
        for value in model.inputs
        if value.dtype
    )
    return {name: size for name, size in itertools.chain(*pairs) if isinstance(name, str)}


@pytest.mark.parametrize(
    ("name", "whole", "ranks"),
    [
        ("minilm", 637, 637),
        ("minilm_quantised", 820, 820),
        ("piper", 5514, 6432),
        ("kokoro", 1623, 2475),
        ("kokoro_quantised", 2798, 3977),
    ],
)
def test_real_models_agree_with_a_run_and_beat_each_engine(real_model, name, whole, ranks):
    model = ox.infer_shapes(without_stored_shapes(ox.load(real_model(name))))
    values = [value for node in model.nodes for value in node.outputs if value]
    shapes = [value.shape for value in values if value.shape is not None]
    known = sum(None not in shape for shape in shapes)
    print(f"{name}: {len(values)} values, {known} whole shapes, {len(shapes)} ranks")
    assert known >= whole
    assert len(shapes) >= ranks
    for size in (3, 12):
        feeds = hub.feeds(name, size)
        actual, sizes = oracles.capture(real_model(name), feeds), sizes_in(model, feeds)
        for value in values:
            assert_agrees(value, actual[value.name], sizes)


@pytest.mark.parametrize(
    ("symbolic", "constant", "whole"), [(False, True, 2577), (False, False, 2301), (True, True, 808)]
)
@pytest.mark.slow
def test_node_tests_agree_with_their_outputs(symbolic, constant, whole):
    """With their integer inputs as constants or not, and every other size either plain or a name."""
    known = 0
    for case in oracles.node_cases()[:: 3 if symbolic else 1]:
        proto, (inputs, outputs), sizes = (
            onnx.ModelProto.FromString(case.model.SerializeToString()),
            case.data_sets[0],
            {},
        )
        for info, given in zip(list(proto.graph.input), inputs, strict=True):
            if constant and isinstance(given, np.ndarray) and given.dtype == np.int64 and given.ndim <= 1:
                proto.graph.initializer.append(onnx.numpy_helper.from_array(given, info.name))
            elif symbolic:
                for dim in (dim for dim in info.type.tensor_type.shape.dim if dim.dim_value > 1):
                    sizes[f"n{dim.dim_value}"] = dim.dim_value
                    dim.dim_param = f"n{dim.dim_value}"
        model = ox.infer_shapes(without_stored_shapes(ox.load(proto)))
        for value, expected in zip(model.outputs, outputs, strict=True):
            if not isinstance(expected, list | None):
                assert_agrees(value, ox.to_numpy(expected), sizes), case.name
                known += value.shape is not None and None not in value.shape
    assert known >= whole


def shape_of(text, name="y", **options):
    return ox.infer_shapes(models.parse(text, 18), **options).value(name).shape


def test_sizes_are_expressions_over_the_models_names():
    assert ox.infer_shapes(ox.sample("transformer")).value("/layers.1/attention/Softmax_output").shape == (
        "batch",
        4,
        "seq",
        "seq",
    )
    assert shape_of("g (float[seq] x) => (float[] y) { y = Concat<axis = 0>(x, x) }") == ("2*seq",)
    assert shape_of('g (float["a b"] x, float[E] z) => (float[] y) { y = Concat<axis = 0>(x, z) }') == (
        "(a b) + E",
    )
    assert shape_of("g (float[a] x, float[b] z) => (float[] y) { y = Add(x, z) }") == ("Max(a, b)",)


def test_a_dimensions_name_is_never_evaluated(tmp_path):
    name = f"open({str(tmp_path / 'made')!r}, 'w')"
    assert shape_of(f'g (float["{name}"] x) => (float[] y) {{ y = Concat<axis = 0>(x, x) }}') == (
        f"2*({name})",
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(0, 10**9, 1), (1, 5, 1), (-3, 2**63 - 1, 1), (2, -1, 2), (-1, -(2**63), -1), (5, 1, -3)],
)
def test_slices_of_a_dynamic_axis_hold_at_every_size(start, end, step):
    (length,) = shape_of(f"""g (float[n] x) => (float[] y)
        <int64[1] a = {{{start}}}, int64[1] b = {{{end}}}, int64[1] c = {{0}}, int64[1] d = {{{step}}}>
        {{ y = Slice(x, a, b, c, d) }}""")
    assert [sympy.parse_expr(str(length), {"n": n}) for n in map(sympy.Integer, range(1, 12))] == [
        len(range(n)[start:end:step]) for n in range(1, 12)
    ]


def test_each_anonymous_dimension_is_its_own_and_can_be_given_a_size():
    model = ox.infer_shapes(models.minus_one_dimension())
    assert (model.value("x").shape, model.value("t").shape) == (("x_dim0", 3), ("2*x_dim0", 3))
    assert ox.infer_shapes(models.minus_one_dimension(), {"x_dim0": 4}).value("t").shape == (8, 3)
    assert shape_of('g (float["?", "?"] x) => (float[] y) { y = Transpose(x) }') == ("x_dim1", "x_dim0")


def test_sizes_can_be_given_by_input_or_by_name():
    for shapes in ({"batch": 2, "seq": 5}, {"input_ids": (2, 5)}):
        model = ox.infer_shapes(ox.sample("transformer"), shapes)
        assert (model.value("attention_mask").shape, model.outputs[0].shape) == ((2, 5), (2, 5, 100))
    for message, shapes in {
        "Did you mean 'batch'": {"btch": 1},
        "needs 2 sizes": {"input_ids": [1]},
        "not a size": {"seq": 1.5},
    }.items():
        with pytest.raises(ox.Error, match=message):
            ox.infer_shapes(ox.sample("transformer"), shapes)


def test_a_stale_shape_is_reported_and_replaced():
    model = ox.infer_shapes(
        models.parse("g (float[n] x) => (float[7] y) <float[2, 2] t> { [a] t = Neg(x) \n [b] y = Abs(t) }")
    )
    assert (model.value("t").shape, model.value("y").shape) == (("n",), ("n",))
    assert {(each.code, each.node) for each in model.findings} == {
        ("stale-shape", "a"),
        ("frozen-shape", "b"),
    }


def test_findings_say_where_it_stopped():
    text = "g (float[n] x) => (float[] y, int64[] z) { [mine] t = own.Op(x) \n y = Relu(t) \n [found] z = NonZero(x) }"
    model = ox.infer_shapes(models.parse(text, imports=', "own": 1'))
    assert {(each.code, each.node) for each in model.findings} == {
        ("inference-stopped", "mine"),
        ("data-dependent-shape", "found"),
    }
    assert (model.value("y").shape, model.value("z").shape) == (None, (1, None))


def test_through_bodies_and_functions():
    model = ox.infer_shapes(ox.sample("control_flow"))
    assert [model.value(name).shape for name in ("quotient", "move", "norm", "y", "guesses")] == [
        ("n",),
        ("n",),
        (1,),
        ("n",),
        (None, "n"),
    ]
    growing = """g (float[1, 3] x) => (float[] y, float[] all) <int64 times = {4}> {
        y, all = Loop(times, "", x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w, float[] s) {
            d = Identity(c) \n w = Concat<axis = 0>(v, x) \n s = Neg(x) }> }"""
    assert [shape_of(growing, name) for name in ("v", "y", "all")] == [(None, 3), (None, 3), (4, 1, 3)]


def test_maps_and_the_spelled_out_domain_infer():
    assert (
        ox.infer_shapes(without_stored_shapes(ox.load(models.zipmap()))).outputs[0].type
        == "sequence<map<string, float32[]>>"
    )
    assert ox.infer_shapes(without_stored_shapes(ox.load(models.domain_spelled_out()))).outputs[0].shape == (
        2,
    )
