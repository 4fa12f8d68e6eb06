from tests.course.marking import Answers


def built(result):
    return f"b.output({result}, 'y'); answer = b.build()"


ANSWERS = {
    "first nan": Answers(
        right=['deviation.node("root")', "ox.trace(deviation, steady).nonfinite()[0]", '"Sqrt"'],
        wrong={'"invert"': "NaN already", '"protect"': "not yet a NaN", '"size"': "Which node makes it"},
    ),
    "stable softplus": Answers(
        right=[
            built("b.op.Softplus(x)"),
            built("b.op.Where(b.op.Greater(x, 20), x, b.op.Log(b.op.Exp(x) + 1))"),
        ],
        wrong={
            built("b.op.Relu(x)"): "only far from 0",
            built("b.op.Log(b.op.Exp(x) + 1)"): "still overflows",
            built("x + b.op.Log(b.op.Exp(-x) + 1)"): "For x = -90 it gives inf",
            built("b.op.Log(b.op.Exp(b.op.Min(x, 80)) + 1)"): "Clipping",
            built("b.op.Cast(b.op.Log(b.op.Exp(b.op.Cast(x, to=11)) + 1), to=1)"): "For x = 1000",
        },
    ),
}
