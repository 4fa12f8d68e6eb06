from tests.course.marking import Answers


def centre_by(mean, result):
    return f"""
class Mine(nn.Module):
    def forward(self, x):
        mean = {mean}
        is_far = mean.abs().max() > 10
        return {result}
answer = export(Mine(), example, dynamic_axes=free)
"""


ANSWERS = {
    "free axes": Answers(
        right=[
            'export(softmax, example, dynamic_axes={"x": [0, 1]})',
            'torch.onnx.export(softmax.eval(), (example,), dynamic_shapes=({0: "m", 1: "n"},), verbose=False)',
        ],
        wrong={
            "softmax": "the module",
            "export(softmax, example)": "rows is still fixed at 2",
            "export(softmax, example, dynamic_axes=free)": "columns is still fixed at 4",
            'export(softmax, example, dynamic_axes={"x": {0: "n", 1: "n"}})': "one name",
        },
    ),
    "faithful export": Answers(
        right=[
            centre_by("x.sum(0) / x.shape[0]", "torch.where(is_far, x, x - mean)"),
            centre_by("x.mean(0, keepdim=True)", "x - mean * (~is_far).float()"),
        ],
        wrong={
            "export(Centre(), example, dynamic_axes=free)": "len(x)",
            centre_by("x.mean(0)", "x if is_far else x - mean"): "only one branch",
            centre_by("x.sum(0) / len(x)", "torch.where(is_far, x, x - mean)"): "len(x)",
            centre_by("x.mean(0)", "torch.where(is_far, x - mean, x)"): "comes back as it was",
        },
    ),
}
