"""A converted model gives the results that ONNX Runtime gave before, or the node in the way is named."""

from collections import defaultdict

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnxruntime.capi import onnxruntime_pybind11_state as native

import onnx_explorer as ox
from onnx_explorer import ort_info
from onnx_explorer.model.traversal import is_random
from tests.support import oracles
from tests.support.models import parse

RUNTIME_ERRORS = native.Fail, native.InvalidArgument, native.InvalidGraph, native.NotImplemented, RuntimeError


def random_feeds(model):
    random = np.random.default_rng(0)
    return {
        value.name: np.asarray(
            random.normal(size=[size if isinstance(size, int) else 3 for size in value.shape]), value.dtype
        )
        for value in ox.load(model).inputs
    }


def assert_same_results(model, opset, **given):
    feeds = random_feeds(model) | given
    converted = ox.edit.convert_opset(model, opset).to_proto()
    onnx.checker.check_model(converted, full_check=True)
    assert {each.domain: each.version for each in converted.opset_import} == {"": opset}
    expected, actual = oracles.run(model, feeds), oracles.run(converted, feeds)
    assert list(actual) == list(expected)
    for name in expected:
        assert_allclose(actual[name], expected[name], 1e-4, 1e-6, strict=True)
    return ox.load(converted)


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", ["", "<axis = 0>", "<axis = -2>", "<axis = 2>"])
@pytest.mark.parametrize(("old", "new"), [(11, 14), (13, 12)])
def test_softmax_keeps_its_axes(operator, axis, old, new):
    model = parse(f"g (float[n,2,4] x) => (float[n,2,4] y) {{ [it] y = {operator}{axis}(x) }}", old)
    assert assert_same_results(model, new).node("it").op_type == operator


def test_softmax_keeps_the_reshaping_around_it():
    text = """g (float[2,3,4] x) => (float[4,6] y) <int64[2] s = {4, 6}> {
        f = Flatten<axis = 2>(x)  p = Softmax(f)  y = Reshape(p, s) }"""
    assert_same_results(parse(text, 13), 11)


@pytest.mark.parametrize(("old", "new"), [(11, 13), (13, 11)])
def test_nodes_in_functions_are_repaired(old, new):
    text = f"""g (float[2,3,4] x) => (float[2,3,4] y) {{ y = local.F<k = 1>(x) }}
        <domain: "local", opset_import: ["": {old}]> F <k> (a) => (b) {{ b = Softmax<axis: int = @k>(a) }}"""
    assert_same_results(parse(text, old, ', "local": 1'), new)


@pytest.mark.parametrize("condition", [True, False])
def test_nodes_in_bodies_are_repaired(condition):
    text = """g (float[2,3,4] x, bool c) => (float[2,3,4] y) { t = Softmax(x)  y = If(c) <
        then_branch = p () => (float[2,3,4] u) { u = LogSoftmax<axis = 0>(t) },
        else_branch = q () => (float[2,3,4] v) { v = Neg(t) }> }"""
    assert_same_results(parse(text, 11), 18, c=np.array(condition))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", [[0.6, 0.7], [1.7, 2.5], [0.6, 1.7]])
def test_resize_keeps_its_rounding(mode, scales):
    text = 'g (float[1,1,7,9] x%s) => (float[1,1,?,?] y) { y = Resize<mode = "%s">(x, s) }'
    factors = np.float32([1, 1, *scales])
    assert_same_results(parse(text % ("", mode), 10, weights={"s": factors}), 13)
    assert_same_results(parse(text % (", float[4] s", mode), 10), 13, s=factors)


@pytest.mark.parametrize(
    ("node", "formula"),
    [
        ("Sub<broadcast = 1>(x, z)", lambda x, z: x - z),
        ("Sub<broadcast = 1, axis = 0>(x, z)", lambda x, z: x - z[:, None, None]),
        ("Sub<broadcast = 1, axis = 1>(x, z)", lambda x, z: x - z[:, None]),
        ("Mul<broadcast = 1, axis = 2>(x, z)", lambda x, z: x * z),
        ("PRelu(x, z)", lambda x, z: np.where(x < 0, x * z[:, None], x)),
    ],
)
def test_broadcasting_before_opset_7_keeps_its_axis(node, formula):
    model = parse(f"g (float[3,3,3] x, float[3] z) => (float[3,3,3] y) {{ y = {node} }}", 6)
    feeds = random_feeds(model)
    converted = ox.edit.convert_opset(model, 13).to_proto()
    assert_allclose(oracles.run(converted, feeds)["y"], formula(**feeds), 1e-6)


KEPT = {
    "clip": (10, 13, "(float[9] x) => (float[9] y) { y = Clip<max = 0.5>(x) }"),
    "pad": (10, 13, "(double[2] x) => (double[5] y) { y = Pad<pads = [1, 2], value = 3.0>(x) }"),
    "edge": (
        10,
        11,
        '(float[2] x) => (float[5] y) { y = Pad<pads = [1, 2], mode = "edge", value = 0.0>(x) }',
    ),
    "upsample": (
        7,
        13,
        "(float[1,1,2,3] x) => (float[1,1,4,4] y) { y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x) }",
    ),
    "scatter": (
        9,
        13,
        "(float[3] x, float[1] u) => (float[3] y) <int64[1] i = {1}> { y = Scatter(x, i, u) }",
    ),
    "dilations": (
        19,
        18,
        "(float[1,1,4] x) => (float[1,1,3] y) { y = AveragePool<kernel_shape = [2], dilations = [1]>(x) }",
    ),
    "groups": (
        18,
        21,
        """(float[2,4,3] x, float[2] s, float[2] b) => (float[2,4,3] y)
        { y = GroupNormalization<num_groups = 2>(x, s, b) }""",
    ),
    "groups of halves": (
        18,
        21,
        """(float16[2,4,3] x, float16[2] s, float16[2] b) => (float16[2,4,3] y)
        { y = GroupNormalization<num_groups = 2>(x, s, b) }""",
    ),
    "no axes": (18, 17, "(float[2,3] x) => (float[1,1] y) <int64[0] a = {}> { y = ReduceMax(x, a) }"),
    "listed axes": (
        18,
        17,
        "(float[2,3] x) => (float[2,1] y) { a = Constant<value_ints = [1]>()  y = ReduceMax(x, a) }",
    ),
    "no squeeze": (13, 12, "(float[1,3] x) => (float[3] y) <int64[0] a = {}> { y = Squeeze(x, a) }"),
    "outer axes": (
        18,
        17,
        """(float[3,2] x) => (float[1,2] y) <int64[1] k = {0}, bool c = {1}> { y = If(c) <
        then_branch = p () => (float[1,2] u) { u = ReduceMax(x, k) },
        else_branch = q () => (float[1,2] v) { v = ReduceMin(x, k) }> }""",
    ),
    "shared sizes": (
        13,
        12,
        """(float[3] x) => (float[1] y, float[2] z, float[1,2] e) <int64[2] k = {1, 2}>
        { y, t = Split(x, k)  z = Neg(t)  e = Expand(z, k) }""",
    ),
    "fourier up": (17, 20, "(float[1,4,3,1] x) => (float[1,4,3,2] y) { y = DFT(x) }"),
    "fourier down": (20, 17, "(float[1,4,3,1] x) => (float[1,4,3,2] y) { y = DFT(x) }"),
}


@pytest.mark.parametrize("name", KEPT)
def test_results_are_kept(name):
    old, new, text = KEPT[name]
    converted = assert_same_results(parse(f"g {text}", old), new)
    assert all(weight.consumers for weight in converted.initializers)


def test_descriptions_are_kept():
    model = parse(
        "g (float[?] x) => (float[?] y) <float[1] w = {1}, float[?] t> { t = Add(x, w)  y = Elu(t) }", 13
    )
    graph = model.graph
    for part in (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.initializer,
        *graph.value_info,
    ):
        part.doc_string = "note"
        part.metadata_props.add(key="key", value="value")
    graph.node[1].attribute.append(onnx.helper.make_attribute("alpha", 0.5, "note"))
    graph.input[0].type.denotation = "IMAGE"
    graph.quantization_annotation.add(tensor_name="t")
    assert ox.edit.convert_opset(model, 14).to_proto().graph == graph
    model.training_info.add()
    with pytest.raises(ox.Error, match="training"):
        ox.edit.convert_opset(model, 14)


REFUSED = {
    "mask": (9, 10, "(float[2] x) => (float[2] y, float[2] m) { [it] y, m = Dropout(x) }"),
    "no rank": (
        13,
        12,
        "(float[4] x, int64[?] s) => (float[2,2] y) { t = Reshape(x, s)  [it] y = Softmax<axis = 0>(t) }",
    ),
    "symmetric": (
        19,
        18,
        """(float[1,2] x, float[2] s) => (float[?,?] y)
        { [it] y = Resize<coordinate_transformation_mode = "half_pixel_symmetric">(x, , s) }""",
    ),
    "new type": (13, 12, "(bfloat16[2] x) => (bfloat16[2] y) { [it] y = Softmax(x) }"),
    "innocent twin": (
        18,
        17,
        """(float[2] x, int64[1] a) => (float[?] y) <int64[2] p = {1, 1}>
        { t = Pad(x, p)  [it] y = Pad(t, p, , a) }""",
    ),
    "dropped mapping": (
        11,
        13,
        """(float[1,2] x, float[0] r, float[2] s) => (float[?,?] y)
        { [it] y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, r, s) }""",
    ),
    "new operator": (20, 19, "(float[2] x) => (float[2] y) { t = Neg(x)  [it] y = Gelu(t) }"),
    "fed axes": (
        18,
        17,
        """(float[2,3] x, int64[1] a) => (float[?,?] y) <int64[1] k = {0}>
        { t = ReduceMax(x, k)  [it] y = ReduceMax(t, a) }""",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_node_in_the_way_is_named(name):
    old, new, text = REFUSED[name]
    with pytest.raises(ox.Error, match=f"from opset {old} to {new}: node 'it'"):
        ox.edit.convert_opset(parse(f"g {text}", old), new)


def test_a_function_of_another_opset_is_not_inlined_to_another_meaning():
    text = """g (float[2,3,4] x) => (float[2,3,4] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 13]> F (a) => (b) { b = Softmax<axis = 1>(a) }"""
    with pytest.raises(ox.Error, match="Softmax"):
        ox.edit.inline_functions(parse(text, 11, ', "local": 1'))


def definition(schema):
    """All but the types that it allows."""
    defaults = {name: each.default_value for name, each in schema.attributes.items()}
    return schema.doc, defaults, [each.description for each in (*schema.inputs, *schema.outputs)]


def version_changes():
    """For each operator, the steps up and down at which onnx redefines it, among the opsets that run."""
    steps = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        version = schema.since_version
        if (
            schema.domain
            or not 7 < version <= ort_info.newest_opset()
            or not onnx.defs.has(schema.name, version - 1)
        ):
            continue
        if definition(schema) != definition(onnx.defs.get_schema(schema.name, version - 1)):
            steps[schema.name] += [(version - 1, version), (version, version - 1)]
    return steps


def at_opset(case, opset):
    """The case's model and feeds. Its integer arguments are weights, as older opsets need them fixed."""
    proto = onnx.ModelProto.FromString(case.model.SerializeToString())
    proto.ir_version = min(proto.ir_version, ort_info.newest_ir_version())
    proto.opset_import[0].version = opset
    feeds = {
        info.name: np.asarray(each)
        for info, each in zip(proto.graph.input, case.data_sets[0][0], strict=True)
    }
    for info in list(proto.graph.input)[1:]:
        if feeds[info.name].dtype == np.int64:
            proto.graph.initializer.append(onnx.numpy_helper.from_array(feeds.pop(info.name), info.name))
            proto.graph.input.remove(info)
    return proto, feeds


def suite_conversions():
    """One case for each step of each operator and each set of attributes that it is given."""
    steps, seen = version_changes(), set()
    for case in oracles.node_cases():
        nodes = case.model.graph.node
        if len(nodes) > 1 or not all(
            isinstance(each, np.ndarray | np.generic) for each in case.data_sets[0][0]
        ):
            continue
        for old, new in steps[nodes[0].op_type]:
            kind = nodes[0].op_type, old, new, *(each.name for each in nodes[0].attribute)
            if kind in seen:
                continue
            proto, feeds = at_opset(case, old)
            if not oracles.passes_full_check(proto) or is_random(ox.load(proto).nodes[0]):
                continue
            try:
                expected = oracles.run(proto, feeds)
            except RUNTIME_ERRORS:
                continue
            seen.add(kind)
            yield case, proto, new, feeds, expected


def masks_alike(values):
    """The runtime's Attention kernel masks with the lowest float, and onnx's definition with minus infinity."""
    if isinstance(values, np.ndarray) and values.dtype == np.float32:
        return np.maximum(values, np.finfo(np.float32).min)
    return values


@pytest.mark.slow
def test_the_node_suite_keeps_its_results_across_each_change_of_version():
    kept, faults = 0, []
    for case, proto, opset, feeds, expected in suite_conversions():
        try:
            converted = ox.edit.convert_opset(proto, opset).to_proto()
            actual = oracles.run(converted, feeds)
        except ox.Error as error:
            if ": node '" not in str(error):
                faults.append((case.name, opset, str(error)))
            continue
        except native.NotImplemented:  # The runtime has no kernel for the new version.
            continue
        is_same = all(
            oracles.is_expected(masks_alike(actual[name]), masks_alike(expected[name]), case)
            for name in expected
        )
        if not is_same or not oracles.passes_full_check(converted):
            faults.append((case.name, opset))
        kept += 1
    assert faults == []
    assert kept >= 529
