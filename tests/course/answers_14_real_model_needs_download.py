from tests.course.marking import Answers

ANSWERS = {
    "hub heads": Answers(
        right=["384 / 32", "np.array([12])"],
        wrong={"6": "number of layers", "32": "size of one head"},
    ),
    "hub gelus": Answers(
        right=["6", 'len(model.find(op_type="Erf"))'],
        wrong={'len(model.find(op_type="Gelu"))': "spelt some out", "len(norms)": "LayerNorms"},
    ),
}
