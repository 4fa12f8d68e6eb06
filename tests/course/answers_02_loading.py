from tests.course.marking import Answers

ANSWERS = {
    "weight users": Answers(
        right=['"classify"', 'model.node("classify")', 'model.value("classify.weight").consumers'],
        wrong={'"Gemm"': "is an operator", '"logits"': "is a value", '"conv2"': "reads only pool1_output"},
    ),
    "softmax count": Answers(
        right=["2", "[2]", '"2"', "2.0"],
        wrong={"1": "each of its layers", 'ox.sample("transformer").find("Softmax")': "Count them"},
    ),
}
