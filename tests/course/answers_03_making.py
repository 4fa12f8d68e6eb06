from tests.course.marking import Answers


def text(nodes, x="float[n, 3] x", header=""):
    return f"ox.parse('{header} g ({x}) => (float[n, 3] y) <int64[1] rows = {{1}}> {{ {nodes} }}')"


BY_HAND = """
ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 3])] for name in "ab"]
nodes = [helper.make_node("Neg", ["a"], ["minus"]), helper.make_node("Max", ["a", "minus"], ["b"])]
answer = helper.make_model(helper.make_graph(nodes, "g", *ends))
"""

ANSWERS = {
    "centre rows": Answers(
        right=[
            "b.output(x - b.op.ReduceSum(x, [-1]) / 3); answer = b",
            "b.output(x - b.op.Unsqueeze(b.op.ReduceMean(x, [1], keepdims=0), [1])); answer = b.build().to_proto()",
            text("m = ReduceMean<axes = [1]>(x) y = Sub(x, m)", header='<opset_import: ["" : 13]>'),
        ],
        wrong={
            "b.output(x - b.op.ReduceMean(x)); answer = b.build()": "whole table",
            "b.output(x - b.op.ReduceMean(x, [0])); answer = b.build()": "column's mean",
            "b.output(x - b.op.ReduceMean(x, [1], keepdims=0)); answer = b.build()": "keepdims=0",
            "x - b.op.ReduceMean(x, [1])": "Pass it to b.output",
            "b.output(x); b.output(x - b.op.ReduceMean(x, [1])); answer = b.build()": "one output",
            text("m = ReduceMean<axes = [1]>(x) y = Sub(x, m)"): "'axes' is an input",
        },
    ),
    "absolute in text": Answers(
        right=[
            text("s = Sign(x) y = Mul(s, x)"),
            text("s = Mul(x, x) y = Sqrt(s)"),
            '"g (float[n, 3] x) => (float[n, 3] y) { y = LeakyRelu<alpha = -1.0>(x) }"',
            BY_HAND,
        ],
        wrong={
            text("y = Abs(x)"): "uses Abs",
            text("y = Relu(x)"): "negative numbers 0",
            text("m = Neg(x) y = Min(x, m)"): "the smaller",
            text("m = Negate(x) y = Max(x, m)"): "no operator 'Negate'",
            text("s = Mul(x, x) r = Sqrt(s) t = Div(r, x) y = Mul(t, x)"): "has nan at [0, 0]",
            text("m = Neg(x) y = Max(x, m)", x="float[2, 3] x"): "has to take one input, float32[4, 3]",
        },
    ),
}
