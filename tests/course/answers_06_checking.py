from tests.course.marking import Answers


def text(nodes):
    return f'ox.parse("g (float[2, 3] x) => (float[3, 2] y) <int64[2] shape = {{3, 2}}> {{ {nodes} }}")'


IN_THE_PROTO = """
answer = puzzle.to_proto()
answer.graph.input[0].name = "input"
answer.graph.node[1].attribute[0].name = "perm"
"""

ANSWERS = {
    "mend the model": Answers(
        right=[text("t = Transpose(x) y = Relu(t)"), IN_THE_PROTO],
        wrong={
            "puzzle": "still has 2 faults",
            text("p = Relu(x) y = Transpose<order = [1, 0]>(p)"): "no attribute 'order'",
            text("p = Relu(x) y = Transpose(x)"): "negative numbers get through",
            text("p = Relu(x) y = Reshape(p, shape)"): "it reshapes",
        },
    ),
    "harmless finding": Answers(
        right=[
            '"dead node"',
            "ox.check(wasteful).findings[0]",
            "[each.code for each in ox.check(wasteful).findings]",
        ],
        wrong={'"warning"': "severity", "ox.check(wasteful).findings[0].node": "where the finding is"},
    ),
}
