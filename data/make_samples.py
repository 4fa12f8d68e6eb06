"""Write the sample models and their inputs: python data/make_samples.py [NAME ...]

Needs scikit-learn and skl2onnx. The course's final case has a script of its own.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDER = Path(__file__).parent
OPSET, IR_VERSION = 21, 10


class Recorder:
    """Collects nodes and weights, naming them as PyTorch's exporter does."""

    def __init__(self):
        self.nodes, self.weights = [], []

    def weight(self, name, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def op(self, scope, operator, *inputs, name=None, output=None, **attributes):
        taken = sum(node.name.startswith(f"{scope}/{operator}") for node in self.nodes)
        name = name or f"{scope}/{operator}" + (f"_{taken}" if taken else "")
        output = output or f"{name}_output"
        self.nodes.append(helper.make_node(operator, inputs, [output], name, **attributes))
        return output

    def model(self, name, inputs, outputs, description):
        graph = helper.make_graph(self.nodes, name, inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, doc_string=description)


def tensor(name, shape, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def patches(images):
    return sliding_window_view(np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), axis=(2, 3))


def convolve(images, kernels):
    return np.einsum("nchwij,ocij->nohw", patches(images), kernels, optimize=True)


def forward(weights, images):
    """The logits, and for each convolution its input and where its output passed ReLU and pooling."""
    kept = []
    for layer in ("conv1", "conv2"):
        active = np.maximum(
            convolve(images, weights[f"{layer}.weight"]) + weights[f"{layer}.bias"][:, None, None], 0
        )
        count, channels, size, _ = active.shape
        pooled = active.reshape(count, channels, size // 2, 2, size // 2, 2).max(axis=(3, 5))
        kept.append((images, (active == pooled.repeat(2, 2).repeat(2, 3)) & (active > 0)))
        images = pooled
    features = images.reshape(len(images), -1)
    return features @ weights["classify.weight"].T + weights["classify.bias"], features, kept


def gradients(weights, images, labels):
    logits, features, kept = forward(weights, images)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(images)
    found = {"classify.weight": error.T @ features, "classify.bias": error.sum(axis=0)}
    error = (error @ weights["classify.weight"]).reshape(len(images), -1, 2, 2)
    for layer, (given, passed) in zip(("conv2", "conv1"), reversed(kept), strict=True):
        error = error.repeat(2, 2).repeat(2, 3) * passed
        found[f"{layer}.weight"] = np.einsum("nchwij,nohw->ocij", patches(given), error, optimize=True)
        found[f"{layer}.bias"] = error.sum(axis=(0, 2, 3))
        error = convolve(error, weights[f"{layer}.weight"].transpose(1, 0, 2, 3)[..., ::-1, ::-1])
    return found


def train(images, labels, random):
    """Stochastic gradient descent with momentum."""
    weights = {}
    for layer, shape in {"conv1": (8, 1, 3, 3), "conv2": (16, 8, 3, 3), "classify": (10, 64)}.items():
        weights[f"{layer}.weight"] = random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)
        weights[f"{layer}.bias"] = np.zeros(shape[0])
    momentum = dict.fromkeys(weights, 0.0)
    for epoch in range(40):
        for batch in np.array_split(random.permutation(len(images)), 45):
            for name, gradient in gradients(weights, images[batch], labels[batch]).items():
                momentum[name] = 0.9 * momentum[name] + gradient + 1e-4 * weights[name]
                weights[name] -= 0.04 * 0.93**epoch * momentum[name]
    return weights


def digits():
    random, data = np.random.default_rng(0), load_digits()
    images, labels = data.images[:, None] / 16, data.target
    held_out, training = np.split(random.permutation(len(images)), [360])
    weights = train(images[training], labels[training], random)
    accuracy = (forward(weights, images[held_out])[0].argmax(axis=1) == labels[held_out]).mean()

    recorder = Recorder()
    for name, array in weights.items():
        recorder.weight(name, array.astype(np.float32))
    x = "image"
    for n in (1, 2):
        parameters = f"conv{n}.weight", f"conv{n}.bias"
        x = recorder.op("", "Conv", x, *parameters, name=f"conv{n}", kernel_shape=[3, 3], pads=[1, 1, 1, 1])
        x = recorder.op("", "Relu", x, name=f"relu{n}")
        x = recorder.op("", "MaxPool", x, name=f"pool{n}", kernel_shape=[2, 2], strides=[2, 2])
    x = recorder.op("", "Flatten", x, name="flatten")
    x = recorder.op(
        "", "Gemm", x, "classify.weight", "classify.bias", name="classify", output="logits", transB=1
    )
    recorder.op("", "Softmax", x, name="softmax", output="probabilities")
    ends = [tensor("image", ["batch", 1, 8, 8])], [tensor("probabilities", ["batch", 10])]
    model = recorder.model("digits", *ends, "Reads a handwritten digit from 8×8 pixels between 0 and 1.")
    credit = "Optical Recognition of Handwritten Digits, E. Alpaydin and C. Kaynak, UCI, CC BY 4.0"
    helper.set_model_props(model, {"trained_on": credit, "held_out_accuracy": f"{accuracy:.3f}"})
    # One held-out image of each digit, in order.
    examples = [held_out[labels[held_out] == digit][0] for digit in range(10)]
    return model, {"image": images[examples].astype(np.float32)}


def transformer(width=32, heads=4, words=100, longest=64):
    random, recorder = np.random.default_rng(1), Recorder()
    op = recorder.op

    def learned(scope, name, *shape, centre=0.0, spread=0.02):
        path = f"{scope.strip('/').replace('/', '.')}.{name}"
        return recorder.weight(path, random.normal(centre, spread, shape).astype(np.float32))

    def constant(scope, value):
        return op(scope, "Constant", value=numpy_helper.from_array(np.asarray(value)))

    def linear(scope, x, rows, columns):
        product = op(scope, "MatMul", x, learned(scope, "weight", rows, columns, spread=rows**-0.5))
        return op(scope, "Add", product, learned(scope, "bias", columns))

    def norm(scope, x):
        return op(
            scope,
            "LayerNormalization",
            x,
            learned(scope, "weight", width, centre=1),
            learned(scope, "bias", width),
        )

    def reshape(scope, x, *last_axes):
        target = op(
            scope, "Concat", op(scope, "Shape", x, end=2), constant(scope, np.int64(last_axes)), axis=0
        )
        return op(scope, "Reshape", x, target)

    def attention(scope, x, mask):
        def project(name, order):
            split = reshape(scope, linear(f"{scope}/{name}", x, width, width), heads, width // heads)
            return op(scope, "Transpose", split, perm=order)

        scores = op(scope, "MatMul", project("query", [0, 2, 1, 3]), project("key", [0, 2, 3, 1]))
        scores = op(scope, "Mul", scores, constant(scope, np.float32((width // heads) ** -0.5)))
        attended = op(scope, "Softmax", op(scope, "Add", scores, mask), axis=-1)
        mixed = op(scope, "MatMul", attended, project("value", [0, 2, 1, 3]))
        return linear(
            f"{scope}/out",
            reshape(scope, op(scope, "Transpose", mixed, perm=[0, 2, 1, 3]), width),
            width,
            width,
        )

    s = "/embed"
    length = op(s, "Gather", op(s, "Shape", "input_ids"), constant(s, np.int64(1)))
    positions = op(s, "Range", constant(s, np.int64(0)), length, constant(s, np.int64(1)))
    tokens = op(s, "Gather", learned(s, "tokens", words, width, spread=1), "input_ids")
    x = op(s, "Add", tokens, op(s, "Gather", learned(s, "positions", longest, width, spread=0.3), positions))
    s = "/mask"
    visible = op(
        s, "Cast", op(s, "Unsqueeze", "attention_mask", constant(s, np.int64([1, 2]))), to=TensorProto.FLOAT
    )
    mask = op(
        s, "Mul", op(s, "Sub", constant(s, np.float32(1)), visible), constant(s, np.finfo(np.float32).min)
    )
    for layer in ("/layers.0", "/layers.1"):
        x = op(layer, "Add", x, attention(f"{layer}/attention", norm(f"{layer}/norm1", x), mask))
        s = f"{layer}/feed_forward"
        hidden = op(s, "Gelu", linear(f"{s}/up", norm(f"{layer}/norm2", x), width, 4 * width))
        x = op(layer, "Add", x, linear(f"{s}/down", hidden, 4 * width, width))
    linear("/head", norm("/norm", x), width, words)
    recorder.nodes[-1].output[0] = "logits"

    inputs = [tensor(name, ["batch", "seq"], TensorProto.INT64) for name in ("input_ids", "attention_mask")]
    description = "A two-layer transformer encoder. Its weights are random: it shows the structure and has learned nothing."
    model = recorder.model("transformer", inputs, [tensor("logits", ["batch", "seq", words])], description)
    return model, {
        "input_ids": random.integers(0, words, (2, 7)),
        "attention_mask": np.int64([[1] * 7, [1] * 5 + [0] * 2]),
    }


CONTROL_FLOW = f"""
<ir_version: {IR_VERSION}, opset_import: ["": {OPSET}, "local": 1],
 doc_string: "Square roots by Newton's method in a Loop, then scaled to unit length if asked.">
control_flow (float[n] x, int64 steps, bool normalise) => (float[n] y, float[?, n] guesses) {{
    [magnitude] positive = Abs(x)
    [always] go = Constant<value = bool {{1}}>()
    [newton] root, guesses = Loop(steps, go, positive) <
        body = step (int64 iteration, bool going, float[n] guess) => (bool go_on, float[n] better, float[n] seen) {{
            [divide] quotient = Div(positive, guess)
            [average] better = local.Blend<share = 0.5>(guess, quotient)
            [record] seen = Identity(better)
            [continue] go_on = Identity(going)
        }}
    >
    [choose] y = If(normalise) <
        then_branch = scaled () => (float[n] unit) {{
            [length] norm = ReduceL2(root)
            [scale] unit = Div(root, norm)
        }},
        else_branch = plain () => (float[n] same) {{
            [keep] same = Identity(root)
        }}
    >
}}

<domain: "local", opset_import: ["": {OPSET}], doc_string: "Moves from a toward b by a share of the way.">
Blend <share> (a, b) => (blended) {{
    [share] amount = Constant<value_float: float = @share>()
    [gap] difference = Sub(b, a)
    [part] move = Mul(difference, amount)
    [shift] blended = Add(a, move)
}}
"""


def control_flow():
    feeds = {"x": np.float32([2, 9, 0.25, 100]), "steps": np.array(6, np.int64), "normalise": np.array(False)}
    return onnx.parser.parse_model(CONTROL_FLOW), feeds


def wine():
    """notebooks/19_trees.ipynb shows this export."""
    data, columns = load_wine(), ["alcohol", "flavanoids", "color_intensity", "proline"]
    table = np.float32(data.data[:, [data.feature_names.index(name) for name in columns]])
    # Four wines of each cultivar, in order.
    held_out = np.concatenate([np.flatnonzero(data.target == kind)[::12][:4] for kind in range(3)])
    training = np.setdiff1d(np.arange(len(table)), held_out)

    scaler = ColumnTransformer([("scale", StandardScaler(), [0, 1, 2, 3])])
    pipeline = make_pipeline(scaler, RandomForestClassifier(10, max_depth=3, random_state=0))
    pipeline.fit(table[training], data.target[training])
    inputs = [(name, FloatTensorType([None, 1])) for name in columns]
    model = to_onnx(pipeline, initial_types=inputs, name="wine", target_opset={"": OPSET, "ai.onnx.ml": 3})
    model.doc_string = (
        "Tells which of three cultivars a wine is from: a scaler and a forest from scikit-learn."
    )
    helper.set_model_props(model, {"trained_on": "Wine, S. Aeberhard and M. Forina, UCI, CC BY 4.0"})
    feeds = {name: table[held_out, at : at + 1] for at, name in enumerate(columns)}
    return model, {**feeds, "sklearn_probabilities": pipeline.predict_proba(table[held_out])}


if __name__ == "__main__":
    for make in (digits, transformer, control_flow, wine):
        if sys.argv[1:] and make.__name__ not in sys.argv[1:]:
            continue
        model, feeds = make()
        model.producer_name = model.producer_name or "onnx_explorer"
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, FOLDER / f"{make.__name__}.onnx")
        np.savez(FOLDER / f"{make.__name__}.npz", **feeds)
        print(make.__name__, {entry.key: entry.value for entry in model.metadata_props})
