from tests.course.marking import Answers

ANSWERS = {
    "conv size": Answers(
        right=["[1, 1, 3, 3]", '"[1, 1, 3, 3]"', "(1, 1, (5 + 2 - 3) / 2 + 1, 3)"],
        wrong={
            "(1, 1, 2, 2)": "without the padding",
            "(1, 1, 5, 5)": "strides of 1",
            "(3, 3)": "four axes",
            "(1, 1, 3.5, 3.5)": "3.5 is not one",
            "np.zeros((1, 1, 3, 3))": "Read its .shape",
        },
    ),
    "axes as input": Answers(
        right=['ox.op("ReduceMax", 19).since_version', '"18"'],
        wrong={"13": "ReduceSum", "17": "still an attribute", "20": "before opset 20"},
    ),
}
