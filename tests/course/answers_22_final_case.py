from tests.course.marking import Answers


def repaired(shape=(-1, 4, 16), epsilon=1e-8, axis=3):
    return f"""
answer = ox.edit.replace_weight(export, "/embed/Constant_output_0", np.int64({shape}))
answer = ox.edit.replace_weight(answer, "/standardise/Constant_2_output_0", np.float32({epsilon}))
answer = ox.edit.set_attribute(answer, "/blocks.1/attention/Softmax", "axis", {axis})
"""


IN_TEXT = """
text = export.to_text(weights=True).replace("{1,-1,16}", "{0,-1,16}").replace("float {0}", "float {1e-8}")
answer = ox.parse(text.replace("Softmax <axis: int = 2>", "Softmax <axis: int = 3>"))
assert ox.compare(original(scans), answer, scans).close
"""
SOFTMAX = "/blocks.1/attention/Softmax"

ANSWERS = {
    "final repair": Answers(
        right=[repaired(shape=(0, 4, -1), epsilon=1e-5), IN_TEXT],
        wrong={
            "export": "does not run on 21 scans",
            repaired(shape=(31, 4, 16)): "does not run on 21 scans",
            repaired(shape=(21, 4, 16)): "does not run on 1 scan",
            repaired(epsilon=0): "NaN",
            repaired(axis=2): "not PyTorch's",
            'ox.sample("digits")': "does not run",
        },
    ),
    "final report": Answers(
        right=[
            f'["/embed/Constant", "/standardise/Constant_2_output_0", "{SOFTMAX}"]',
            f'{{export.node(each) for each in ("{SOFTMAX}", "/standardise/Add", "/embed/Reshape")}}',
        ],
        wrong={
            f'["/embed/Add", "/standardise/Div", "{SOFTMAX}"]': "only shows",
            f'["/embed/Reshape", "/embed/Constant", "{SOFTMAX}"]': "2 of the three",
            "[node.id for node in export.nodes if 'Softmax' in node.id]": "1 sound node",
            '["Reshape", "Add", "Softmax"]': "No node",
        },
    ),
}
