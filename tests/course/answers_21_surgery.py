from tests.course.marking import Answers

INVERT = '"invert (float[n, 1, 8, 8] x) => (float[n, 1, 8, 8] y) <float one = {1}> { y = Sub(one, x) }"'

ANSWERS = {
    "no relu": Answers(
        right=[
            'ox.edit.replace(stable, stable.find("Relu"), lambda b, x: b.op.Max(0, x))',
            'ox.edit.replace(free, "Relu(x)", lambda b, x: b.op.Max(x, x * 0)).to_proto()',
        ],
        wrong={
            'ox.edit.replace(stable, stable.node("relu"), lambda b, x: b.op.Max(x, 0))': "still a Relu",
            'ox.edit.replace(stable, "Relu(x)", lambda b, x: x)': "no Max",
            'ox.edit.replace(stable, "Relu(x)", lambda b, x: b.op.Max(x, 1))': "should have",
        },
    ),
    "temperature": Answers(
        right=[
            'ox.edit.insert(stable, "logits", lambda b, x: x * 0.25)',
            'ox.edit.replace(stable, "Softmax(x)", lambda b, x: b.op.Softmax(x / 4))',
        ],
        wrong={
            "stable": "as sure as it was",
            'ox.edit.insert(stable, "probabilities", lambda b, x: x / 4)': "before the softmax",
            'ox.edit.insert(stable, "logits", lambda b, x: x * 4)': "surer still",
            'ox.edit.insert(stable, "image", lambda b, x: x / 4)': "the picture",
        },
    ),
    "read negatives": Answers(
        right=[
            f'ox.edit.merge(ox.parse({INVERT}), stable, {{"y": "image"}})',
            'ox.edit.insert(stable, "image", lambda b, x: 1 - x)',
        ],
        wrong={
            "stable": "still sees the negative",
            f"ox.parse({INVERT})": "does not read it",
            'ox.edit.insert(stable, "image", lambda b, x: -x)': "between 0 and 1",
            'ox.edit.insert(stable, "probabilities", lambda b, x: 1 - x)': "not the picture",
        },
    ),
}
