from tests.course.marking import Answers

WITH_ONNX = """
answer = str(folder / "by_onnx.onnx")
onnx.save(ox.sample("digits").to_proto(), answer, save_as_external_data=True, location="by_onnx.bin")
"""
DATA_LOST = """
answer = folder / "lost.onnx"
ox.save(ox.sample("digits"), answer, external_data=True)
(folder / "lost.onnx.data").unlink()
"""

ANSWERS = {
    "external data": Answers(
        right=['ox.save(ox.sample("digits"), folder / "two.onnx", external_data=True)', WITH_ONNX],
        wrong={
            'ox.save(ox.sample("digits"), folder / "one.onnx")': "still inside",
            'ox.save(model, folder / "other.onnx", external_data=True)': "another model",
            'folder / "digits.onnx.data"': "file with the weights",
            DATA_LOST: "lost.onnx.data",
        },
    ),
    "data location": Answers(
        right=['"weights.bin"', 'folder / "weights.bin"', '"./weights.bin"'],
        wrong={'"renamed.onnx.data"': "written inside the model", '"location"': "entry's key"},
    ),
}
