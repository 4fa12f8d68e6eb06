from tests.course.marking import Answers


def built(name, shape, result):
    return f"""
b = ox.Builder()
x = b.input({name!r}, "float32", {shape})
b.output({result}, "y")
answer = b.build()"""


def pictures(result):
    return built("x", ["batch", "height", "width", 3], result)


def merging(result):
    return built("heads", ["batch", 2, "seq", 4], result)


ANSWERS = {
    "broadcast shape": Answers(
        right=["[2, 4, 3, 5]", "np.array([2, 4, 3, 5])"],
        wrong={"(4, 3, 1, 5)": "from the left", "(2, 1, 1, 5)": "grow too", "(4, 3, 5)": "as many axes"},
    ),
    "prepare pictures": Answers(
        right=[
            pictures("b.op.Transpose(x, perm=[0, 3, 1, 2]) - means.reshape(3, 1, 1)"),
            pictures("b.op.Einsum(x + -means, equation='nhwc->nchw')"),
        ],
        wrong={
            pictures("b.op.Transpose(x, perm=[0, 3, 1, 2]) - means"): "line up with the width",
            pictures("b.op.Transpose(x - means, perm=[0, 3, 2, 1])"): "Height and width",
            pictures("b.op.Transpose(x - means, perm=[0, 2, 3, 1])"): "the other way",
            pictures("x - means"): "still last",
        },
    ),
    "merge heads": Answers(
        right=[
            merging("b.op.Reshape(b.op.Transpose(x, perm=[0, 2, 1, 3]), [0, 0, -1])"),
            merging("b.op.Concat(b.op.Gather(x, 0, axis=1), b.op.Gather(x, 1, axis=1), axis=2)"),
        ],
        wrong={
            merging("b.op.Reshape(x, [0, -1, 8])"): "Reshape alone",
            merging("b.op.Transpose(x, perm=[0, 2, 1, 3])"): "join the last two",
            merging("b.op.Reshape(b.op.Transpose(x, perm=[0, 2, 3, 1]), [0, 0, 8])"): "interleaved",
        },
    ),
}
