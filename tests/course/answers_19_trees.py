from tests.course.marking import Answers

BY_HAND = """
proto = model.to_proto()
del proto.graph.node[-2:], proto.graph.output[:]
proto.graph.output.add(name="probabilities")
answer = proto
"""

ANSWERS = {
    "no zipmap": Answers(
        right=['ox.extract(model, outputs=["probabilities"]).to_proto()', BY_HAND],
        wrong={
            "model": "list of dicts",
            'ox.extract(model, outputs=["label"])': "the labels",
            'ox.extract(model, outputs=["variable"])': "four measurements",
            'ox.extract(model, outputs=["label", "probabilities"])': "Keep only",
        },
    ),
    "real threshold": Answers(
        right=["12.74", "12.75", "np.float32([-0.29]) / 1.2168 + 12.983"],
        wrong={"-0.29": "scaled units", "-0.29 * 1.2168 + 12.983": "divides", "12.69": "not the scale"},
    ),
    "first question": Answers(
        right=['"scaled proline"', "model.inputs[3]"],
        wrong={'"alcohol"': "Tree 0", '"flavanoids"': "Entry 1", "3": "feature's number"},
    ),
}
