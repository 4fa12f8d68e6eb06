from tests.course.marking import Answers

ANSWERS = {
    "most work": Answers(
        right=['"conv"', 'ox.op("Conv")'],
        wrong={'"Gemm"': "once for an image", '"conv2"': "one node", '"MaxPool"': "multiplies nothing"},
    ),
    "fused nodes": Answers(
        right=[
            '["relu1", "conv1"]',
            '"conv1, relu1"',
            'next(each for each in profile.fused if "conv1" in each.nodes)',
        ],
        wrong={
            '["conv1", "relu1", "pool1"]': "pool1 runs in another step",
            '["relu1"]': "conv1 itself",
            '["conv1"]': "not run alone",
            '["Conv", "Relu"]': "no node 'Conv'",
        },
    ),
}
