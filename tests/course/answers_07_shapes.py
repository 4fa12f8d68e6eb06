from tests.course.marking import Answers

ANSWERS = {
    "attention shape": Answers(
        right=["[3, 4, 10, 10]", "np.array([3, 4, 10, 10])", '"3 × 4 × 10 × 10"'],
        wrong={
            "(3, 10, 10)": "four axes",
            "(10, 4, 3, 3)": "10 texts of 3 tokens",
            "(3, 4, 10, 8)": "last two axes",
            "(3, 2, 10, 10)": "heads",
            '("batch", 4, "seq", "seq")': "'batch' is still open",
        },
    ),
    "unknowable size": Answers(
        right=['"nonzero"', 'ox.op("NonZero")'],
        wrong={'"ArgMax"': "one index", '"Flatten"': "multiplies", '["ArgMax", "NonZero"]': "one name"},
    ),
}
