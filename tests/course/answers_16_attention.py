from tests.course.marking import Answers

TURNED = 'export.replace("Reshape(key, turned_shape)", "Transpose(key)")'


def map_of(layer):
    return (
        f'ox.trace(model, ox.sample_feeds("transformer"))["/layers.{layer}/attention/Softmax_output"][0, 3]'
    )


ANSWERS = {
    "ask for colours": Answers(
        right=["query[1] + query[4]", "(0, 0, -20, -20)"],
        wrong={
            "[0.5, 0.5, 0, 0]": "larger scores",
            "[12, 0, 0, 12]": "first two columns",
            "[12, 10, 0, 0]": "equal scores",
            "[0.5, 0, 0, 0.5, 0]": "four numbers",
        },
    ),
    "most attended": Answers(
        right=[f"int({map_of(1)}.argmax(axis=-1)[2])", f"np.argsort({map_of(1)}[2])[-1:]"],
        wrong={
            f"{map_of(0)}[2].argmax()": "first attention",
            f"{map_of(1)}[:, 2].argmax()": "column 2",
            f"{map_of(1)}[2].max()": "its position",
        },
    ),
    "mend attention": Answers(
        right=["attention", f'ox.parse({TURNED}.replace("{{2}}", "{{0.5}}")).to_proto()'],
        wrong={
            "ox.parse(export)": "Both faults",
            f"ox.parse({TURNED})": "too large",
            'ox.parse(export.replace("= Mul(", "= Div("))': "scrambles the keys",
        },
    ),
}
