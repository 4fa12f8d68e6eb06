from tests.course.marking import Answers


def excluding(nodes, options=""):
    return f'quantise(uneven, "tried.onnx", nodes_to_exclude={nodes}, {options})'


FIRST = ["conv1", "relu1", "pool1", "conv2"]

ANSWERS = {
    "rounding error": Answers(
        right=["0.05", "np.float32([0.1]) / 2"],
        wrong={"0.1": "whole step", "0.5": "counted in steps"},
    ),
    "spare a layer": Answers(
        right=[
            excluding("result.exclude"),
            excluding(["conv1", "conv2"], "per_channel=True"),
            excluding([*FIRST, "relu2"], "quant_format=quantization.QuantFormat.QOperator"),
        ],
        wrong={
            "small": "not made from uneven",
            "mended": "not made from uneven",
            "result.model": "ox.mend's work",
            "uneven": "None of its weights",
            "damaged": "still quantised: conv1.weight",
            excluding(["conv1"]): "conv2.weight",
            excluding([*FIRST, "classify"]): "None of its weights",
            "result.exclude": "That is the list",
        },
    ),
    "mend to a target": Answers(
        right=[
            'ox.mend(uneven, damaged, feeds["image"], target=0.003).model',
            'ox.save(ox.mend(uneven, damaged, feeds["image"], 0.004).model, scratch / "strict.onnx")',
        ],
        wrong={
            "result": "The model is its .model",
            "result.model": "A target is a fraction",
            "uneven": "None of its weights",
            "small": "not made from damaged",
        },
    ),
}
