from tests.course.marking import Answers

ANSWERS = {
    "leaky node": Answers(
        right=[
            'helper.make_node("LeakyRelu", ["x"], ["y"], "leaky", doc_string="Leaks.", domain="", alpha=1 / 4)',
            'helper.make_node("LeakyRelu", inputs=("x",), outputs=("y",), domain="ai.onnx", alpha=np.float32(0.25))',
            'ox.parse("g (float x) => (float y) { y = LeakyRelu<alpha = 0.25>(x) }").nodes[0]',
        ],
        wrong={
            'helper.make_node("LeakyRelu", ["x"], ["y"], alpha=0.5)': "alpha is 0.5",
            'helper.make_node("LeakyRelu", ["x"], ["y"])': "no alpha",
            'helper.make_node("LeakyRelu", ["x"], ["y"], alpha="0.25")': "STRING",
            'helper.make_node("LeakyRelu", ["x"], ["y"], alpha=0.25, beta=1)': "alpha, beta",
            'helper.make_node("LeakyRelu", ["x"], ["y"], domain="mine", alpha=0.25)': "domain",
            'helper.make_node("LeakyReLU", ["x"], ["y"], alpha=0.25)': "letter for letter",
            'helper.make_node("LeakyRelu", ["y"], ["x"], alpha=0.25)': "It reads ['y']",
        },
    ),
    "attribute kind": Answers(
        right=["onnx.AttributeProto.FLOATS", '"FLOATS"', '"onnx.AttributeProto.FLOATS"'],
        wrong={
            "onnx.AttributeProto.FLOAT": "single number",
            "onnx.AttributeProto.INTS": "0.5 is not one",
            'helper.make_attribute("scales", [0.5, 2.0])': "attribute itself",
        },
    ),
}
