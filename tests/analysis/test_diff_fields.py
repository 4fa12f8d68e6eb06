"""`same` holds only if nothing that can change a result differs: every field of the format is changed in turn."""

import numpy as np
import onnx
import pytest
from google.protobuf.descriptor import FieldDescriptor
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import onnx_explorer as ox
from tests.support import models

# All that a diff passes over, as docs/editing.md lists it.
NO_CHANGE = {
    *("doc_string", "denotation", "producer_name", "producer_version", "model_version", "ModelProto.domain"),
    *(f"{kind}Proto.metadata_props" for kind in ("Graph", "Node", "Function", "Tensor", "ValueInfo")),
    *(
        "GraphProto.name",
        "NodeProto.name",
        "quantization_annotation",
        "configuration",
        "device_configurations",
    ),
}
# A tensor's name counts only where nodes refer to it, and a type that only one model stores is no change.
NO_CHANGE_AT = (".t.name", ".tensors.name", ".indices.name", "sparse_tensor.values.name")
NO_CHANGE_AT += ("sparse_tensors.values.name", ".value_info.name")
# Where data is kept is no change either. A test below moves it.
STORAGE = {"external_data", "data_location", "segment"}


def sparse(name):
    values = numpy_helper.from_array(np.float32([1, 2]), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0, 2])), [6])


def rich():
    proto = models.parse(
        """g (float[n, 2] x, bool c, float[1] fed) => (float[n, 2] y) <float[1] fed = {1}, float[n, 2] t> {
        t = local.F<slope = 0.5>(x, fed)
        y = If(c) <then_branch = p () => (float[n, 2] u) { u = Neg(t) },
                   else_branch = q () => (float[n, 2] v) { v = Add(t, nowhere) }> }
        <domain: "local", opset_import: ["": 17]>
        F <slope, gain: float = 2.0> (a, b) => (d) { s = Sub(a, b) d = LeakyRelu<alpha: float = @slope>(s) }""",
        imports=', "local": 1',
        weights={"raw": np.float32([1, 2])},
    )
    graph, tensor = proto.graph, helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
    for kind in ("FLOAT", "DOUBLE", "INT32", "INT64", "UINT64", "STRING"):
        values = [b"a"] if kind == "STRING" else [1]
        graph.initializer.append(helper.make_tensor(kind, getattr(TensorProto, kind), [1], values))
    graph.sparse_initializer.append(sparse("thin"))
    kinds = {
        "sequence": helper.make_sequence_type_proto(tensor),
        "optional": helper.make_optional_type_proto(tensor),
        "map": helper.make_map_type_proto(TensorProto.INT64, tensor),
        "sparse": helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, [2]),
        "opaque": onnx.TypeProto(opaque_type={"domain": "d", "name": "n"}),
    }
    graph.input.extend(helper.make_value_info(*each) for each in kinds.items())
    body = models.parse("b (float k) => (float m) { m = Neg(k) }").graph
    singles = {
        "f": 1.0,
        "i": 1,
        "s": "a",
        "t": graph.initializer[1],
        "g": body,
        "thin": sparse("v"),
        "tp": tensor,
    }
    lists = {f"{name}_list": [each] for name, each in singles.items()}
    taken = ["raw", "thin", *kinds]
    graph.node.append(helper.make_node("Own", taken, ["own"], domain="local", **singles, **lists))
    graph.output.append(models.value("own", [1]))
    proto.functions[0].value_info.append(models.value("s", [3, 2]))
    proto.metadata_props.add(key="k", value="v")
    training = proto.training_info.add(initialization=body, algorithm=body)
    training.initialization_binding.add(key="raw", value="m")
    training.update_binding.add(key="raw", value="m")
    return proto


def is_listed(field, names):
    return field.name in names or field.full_name.removeprefix("onnx.") in names


def is_repeated(message, field):
    return hasattr(getattr(message, field.name), "append")


def places(message, path=()):
    """The path to each scalar field, set or not, of each message that is there."""
    for field in message.DESCRIPTOR.fields:
        held = getattr(message, field.name)
        if is_listed(field, NO_CHANGE | STORAGE):
            continue
        if field.type != FieldDescriptor.TYPE_MESSAGE:
            # An empty list of a tensor's is for another element type, and runtimes do not read it.
            if not (field.name.endswith("_data") and not held):
                yield path, field
        elif is_repeated(message, field):
            for position, each in enumerate(held):
                yield from places(each, (*path, (field, position)))
        elif message.HasField(field.name):
            yield from places(held, (*path, (field, None)))


def altered(held, field):
    if field.type == FieldDescriptor.TYPE_STRING:
        return f"{held}z"
    if field.type == FieldDescriptor.TYPE_BYTES:
        return bytes([held[0] ^ 1]) + held[1:] if held else b"z"
    if field.enum_type:
        return AttributeProto.INT if held != AttributeProto.INT else AttributeProto.FLOAT
    return held + 1


def alter(proto, path, field):
    for step, position in path:
        proto = getattr(proto, step.name)
        if position is not None:
            proto = proto[position]
    held = getattr(proto, field.name)
    if not is_repeated(proto, field):
        setattr(proto, field.name, altered(held, field))
    elif held:
        held[0] = altered(held[0], field)
    else:
        held.append(altered({field.TYPE_STRING: "", field.TYPE_BYTES: b""}.get(field.type, 0), field))


def all_fields(descriptor, found):
    for field in descriptor.fields:
        if field not in found and not is_listed(field, NO_CHANGE | STORAGE):
            found.add(field)
            if field.message_type:
                all_fields(field.message_type, found)
    return found


def test_a_change_to_any_field_is_a_change():
    original = rich()
    model, missed, reached = ox.load(original), set(), set()
    assert ox.diff(model, rich()).same
    for path, field in places(original):
        reached |= {field, *(step for step, _ in path)}
        where = ".".join(["", *(step.name for step, _ in path), field.name])
        changed = onnx.ModelProto.FromString(original.SerializeToString())
        alter(changed, path, field)
        if ox.diff(model, changed).same and not where.endswith(NO_CHANGE_AT):
            missed.add(where)
    assert not missed
    assert {each.full_name for each in all_fields(original.DESCRIPTOR, set()) - reached} == set()


def test_notes_and_storage_are_no_change(tmp_path):
    proto = rich()
    proto.doc_string = proto.producer_name = proto.graph.name = proto.graph.node[0].doc_string = "other"
    assert ox.diff(rich(), proto).same
    digits = ox.sample("digits")
    assert ox.diff(digits, ox.save(digits, tmp_path / "m.onnx", external_data=True)).same


FUNCTION = """g (float[2] x, float[2] z) => (float[2] y) {{ y = local.F(x, z) }}
    <domain: "local", opset_import: ["": 17]> F ({}) => (c) {{ c = Sub({}) }}"""
PAIRS = {
    "a function's inputs": (FUNCTION, ("a, b", "a, b"), ("b, a", "a, b")),
    "the sign of zero": (
        "g (float x) => (float y) <float z = {{{}}}> {{ y = Div(x, z) }}",
        ["0.0"],
        ["-0.0"],
    ),
    "the sign of an attribute": ("g (float x) => (float y) {{ y = Elu<alpha = {}>(x) }}", ["0.0"], ["-0.0"]),
    "an attribute's kind": ("g (float x) => (float y) {{ y = Elu<alpha = {}>(x) }}", ["2.0"], ["2"]),
    "an output and a dead end": ("g (float x) => (float y) {{ {} = Neg(x) {} = Abs(x) }}", "yt", "ty"),
    "a default": ("g (float x{}) => (float y) <float w = {{1}}> {{ y = Add(x, w) }}", [""], [", float w"]),
    "an input that is an output": ("g (float y) => (float y) {} {{ }}", [""], ["<float y = {1}>"]),
}


@pytest.mark.parametrize("case", PAIRS)
def test_a_small_change_is_seen_both_ways(case):
    template, *fillings = PAIRS[case]
    a, b = (models.parse(template.format(*each), imports=', "local": 1') for each in fillings)
    assert (ox.diff(a, a).same, ox.diff(a, b).same, ox.diff(b, a).same) == (True, False, False)


def test_the_names_of_a_functions_inputs_are_no_change():
    a, b = (models.parse(FUNCTION.format(each, each), imports=', "local": 1') for each in ("a, b", "b, a"))
    assert ox.diff(a, b).same


def quantised(codes, scale, zero):
    weights = {"w": np.uint8(codes), "s": np.array(scale, np.float32), "z": np.array(zero, np.uint8)}
    return models.parse("g () => (float[3] y) { y = DequantizeLinear(w, s, z) }", weights=weights)


@pytest.mark.parametrize("other", [([120, 140, 160], 0.5, 100), ([11, 20, 30], 1, 0)])
def test_quantised_weights_differ_by_their_real_values(other):
    a, b = quantised([10, 20, 30], 1, 0), quantised(*other)
    before, after = (ox.run(each)["y"] for each in (a, b))
    change = next(each for each in ox.diff(a, b).changes if each.b == "w")
    assert change.amount == pytest.approx(np.linalg.norm(after - before) / np.linalg.norm(before))
    assert "real values" in change.message
