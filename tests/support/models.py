"""Small models, each standing for a kind of file that trips ONNX tools."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HOSTILE = "<img src=x onerror=\"alert('模型')\">&amp;"


def parse(text, opset=17, imports="", weights=None):
    """A model in ONNX's text syntax, without its header."""
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]>\n{text}')
    proto.graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in (weights or {}).items()
    )
    return proto


def value(name, shape, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def assemble(nodes, inputs, outputs, weights=(), opsets=(("", 17),), sparse=(), functions=()):
    graph = helper.make_graph(nodes, "case", inputs, outputs, weights, sparse_initializer=sparse)
    imports = [helper.make_opsetid(*pair) for pair in opsets]
    return helper.make_model(graph, opset_imports=imports, ir_version=10, functions=functions)


def omitted_optional():
    return parse("""g (float[2] x) => (float[2] y) <float top = {1}> {
        [drop] d, "" = Dropout(x)
        [clip] y = Clip(d, "", top) }""")


def outer_value_in_branch():
    return parse("""g (float[2] x, bool c) => (float[2] y) {
        [n1] t = Relu(x)
        [branch] y = If(c) <
            then_branch = yes () => (float[2] a) { [neg] a = Neg(t) },
            else_branch = no () => (float[2] b) { [abs] b = Abs(x) }> }""")


def unsorted():
    return parse("g (float[2] x) => (float[2] y) { [n2] y = Neg(t) \n [n1] t = Relu(x) }")


def repeated_node_name():
    return parse("g (float[2] x) => (float[2] y) { [n1] t = Relu(x) \n [n1] y = Neg(t) }")


def cycle():
    return parse("g (float[2] x) => (float[2] y) { [a] t = Add(x, y) \n [b] y = Neg(t) }")


def function_attribute():
    return parse(
        """g (float[2] x) => (float[2] y) { [call] y = local.Act<slope = 0.25>(x) }
        <domain: "local", opset_import: ["": 17]>
        Act <slope> (a) => (b) { [leaky] b = LeakyRelu<alpha: float = @slope>(a) }""",
        imports=', "local": 1',
    )


def hostile_names():
    """Markup, quotes and Chinese in every name and doc string."""
    weight = numpy_helper.from_array(np.ones((3, 3), np.float32), f"w{HOSTILE}")
    nodes = [
        helper.make_node("MatMul", ["<b>输入\"'", weight.name], ["t"], HOSTILE, doc_string=f"doc{HOSTILE}"),
        helper.make_node("<i>算子", ["t"], ["y"], "second", domain="<u>", **{"<s>": HOSTILE}),
    ]
    proto = assemble(
        nodes, [value("<b>输入\"'", ["<n>", 3])], [value("y", [None, 3])], [weight], [("", 17), ("<u>", 1)]
    )
    proto.graph.name, proto.doc_string = "<em>图", f"model{HOSTILE}"
    helper.set_model_props(proto, {"<key>": f"meta{HOSTILE}"})
    return proto


def with_external_weight(location="model.onnx_data"):
    """The model's bytes, and those of its data file. `w` is 0..1023."""
    weight = TensorProto(
        name="w", data_type=TensorProto.FLOAT, dims=[1024], data_location=TensorProto.EXTERNAL
    )
    weight.external_data.add(key="location", value=location)
    add = helper.make_node("Add", ["x", "w"], ["y"], "add")
    proto = assemble([add], [value("x", [1024])], [value("y", [1024])], [weight])
    return proto.SerializeToString(), np.arange(1024, dtype="<f4").tobytes()


def hub_cache(folder):
    """A model and its data, both links into `blobs/`."""
    snapshot = folder / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (folder / "blobs").mkdir()
    for blob, content, name in zip(
        ("a1", "b2"), with_external_weight(), ("model.onnx", "model.onnx_data"), strict=True
    ):
        (folder / "blobs" / blob).write_bytes(content)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    return snapshot / "model.onnx"


def sparse_weight():
    parts = numpy_helper.from_array(np.float32([5, 7]), "w"), numpy_helper.from_array(np.int64([1, 5]))
    add = helper.make_node("Add", ["x", "w"], ["y"], "add")
    return assemble(
        [add], [value("x", [2, 3])], [value("y", [2, 3])], sparse=[helper.make_sparse_tensor(*parts, [2, 3])]
    )


def zipmap():
    return parse(
        """g (float[1, 2] x) => (seq(map(string, float)) y) {
        [zip] y = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(x) }""",
        imports=', "ai.onnx.ml": 1',
    )


def every_attribute_kind():
    tensor, sparse = (
        numpy_helper.from_array(np.int64([[2**53 + 1, 2]])),
        sparse_weight().graph.sparse_initializer[0],
    )
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["a"], "inner")], "body", [], [value("a", [2])])
    kind = helper.make_tensor_type_proto(TensorProto.INT8, [2])
    singles = {
        "f": 0.1,
        "i": 2**63 - 1,
        "s": b"\xff\x00\xfe",
        "t": tensor,
        "g": graph,
        "sparse": sparse,
        "type": kind,
    }
    lists = {f"{name}_list": [held] * 2 for name, held in singles.items()} | {"i_list": list(range(1000))}
    node = helper.make_node("Plugin", ["x"], ["y"], "plugin", domain="example", **singles, **lists)
    return assemble([node], [value("x", [2])], [value("y", [2])], opsets=[("", 17), ("example", 1)])


def int64_attribute():
    return parse(
        f"g (float[2] x) => (float[1] y) {{ [cut] y = Slice<starts = [1], axes = [-1], ends = [{2**63 - 1}]>(x) }}",
        9,
    )


def minus_one_dimension():
    proto = parse(
        "g (float[1, 3] x) => (float[?, 3] y) { [join] t = Concat<axis = 0>(x, x) \n [relu] y = Relu(t) }"
    )
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    return proto


def domain_spelled_out():
    proto = parse("g (float[2] x) => (float[2] y) { [relu] y = Relu(x) }")
    proto.opset_import[0].domain = proto.graph.node[0].domain = "ai.onnx"
    return proto


def newest_opset():
    return helper.make_model(parse("g (float[2] x) => (float[2] y) { [relu] y = Relu(x) }").graph)


def kills_the_runtime():
    return parse(
        'g (float[2] x) => (float[2] y) { [first] t = Neg(x) \n [sum] u = Sum(t, "") \n [last] y = Abs(u) }'
    )


def baked_dimension():
    return parse("""g (float[seq, 2, 2] x) => (float[?, 4] y) <int64[1] width = {4}> {
        [baked] n = Constant<value_ints = [8]>()
        [shape] target = Concat<axis = 0>(n, width)
        [relu] t = Relu(x)
        [reshape] y = Reshape(t, target) }""")


def endless_loop():
    return parse("""g (float x) => (float y) <bool yes = {1}> {
        [forever] y = Loop("", yes, x) <body = b (int64 i, bool c, float v) => (bool d, float w) {
            d = Identity(c) \n w = Neg(v) }> }""")


def naive_float16(proto):
    """Every float32 becomes float16, with no clipping."""
    tensors = [
        *proto.graph.initializer,
        *(a.t for node in proto.graph.node for a in node.attribute if a.HasField("t")),
    ]
    with np.errstate(over="ignore"):
        for tensor in (each for each in tensors if each.data_type == TensorProto.FLOAT):
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name)
            )
    for attribute in (
        a for node in proto.graph.node for a in node.attribute if a.name == "to" and a.i == TensorProto.FLOAT
    ):
        attribute.i = TensorProto.FLOAT16
    for info in (*proto.graph.output, *proto.graph.value_info):
        if info.type.tensor_type.elem_type == TensorProto.FLOAT:
            info.type.tensor_type.elem_type = TensorProto.FLOAT16
    return proto


def parallel_branches(count, scoped):
    """Branches of five nodes from one input, which meet in a Concat."""
    nodes, ends = [], []
    for branch in range(count):
        last = "x"
        for step, operator in enumerate(("Neg", "Relu", "Sigmoid", "Abs", "Tanh")):
            name = f"/branches.{branch}/{operator}" if scoped else f"n{branch}_{step}"
            nodes.append(helper.make_node(operator, [last], [f"{name}_output"], name))
            last = nodes[-1].output[0]
        ends.append(last)
    nodes.append(helper.make_node("Concat", ends, ["y"], axis=1))
    return assemble(nodes, [value("x", ["n", 4])], [value("y", ["n", 4 * count])], [])


def nested_calls():
    """A function that is called twice, and that calls another twice."""
    return onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        g (float[2] x) => (float[2] y) { [first] h = local.Outer(x) [second] y = local.Outer(h) }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Outer (a) => (c) { [early] b = local.Inner(a) [late] c = local.Inner(b) }
        <domain: "local", opset_import: ["" : 21]>
        Inner (p) => (q) { [neg] negated = Neg(p) [abs] q = Abs(negated) }"""
    )
