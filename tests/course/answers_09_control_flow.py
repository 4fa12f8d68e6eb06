from tests.course.marking import Answers


def loop(passes, result):
    return f"b.output(b.op.Loop({passes}, True, x, body=lambda i, going, value: (going, {result}))); answer = b.build()"


OTHER_NAMES = """
ox.parse('''g (int64 count, float[3] v) => (float[3] y) <float two = {2}> {
    factor = Pow(two, count)
    y = Mul(v, factor)
}''')
"""
STACKED = """
last, each = b.op.Loop(n, True, x, body=lambda i, going, value: (going, value * 2, value * 2))
b.output(each)
answer = b.build()
"""
TRACE = 'ox.trace(ox.sample("control_flow"), {"x": [9], "steps": 4, "normalise": False})["better"]'

ANSWERS = {
    "double n times": Answers(
        right=[loop("n", "value + value"), OTHER_NAMES],
        wrong={
            loop("n", "x * 2"): "only once",
            loop("n", "value + x"): "adds x",
            loop("n + 1", "value * 2"): "once too often",
            loop("3", "value * 2"): "n = 5",
            STACKED: "stacked",
            'ox.parse("g (float[3] x) => (float[3] y) { y = Add(x, x) }")': "it takes x: float32[3].",
        },
    ),
    "third guess": Answers(
        right=[f"{TRACE}[2]", "3.02", "(3.4 + 9 / 3.4) / 2"],
        wrong={f"{TRACE}[3]": "entry 2", f"{TRACE}[1]": "second pass", TRACE: "several guesses"},
    ),
}
