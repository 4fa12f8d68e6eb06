from tests.course.marking import Answers

ANSWERS = {
    "hub heads": Answers(
        right=["384 / 32", "np.array([12])"],
        wrong={"6": "number of layers", "32": "size of one head"},
    ),
}
