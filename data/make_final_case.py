"""Write the broken export of the course's final case: python data/make_final_case.py

This file gives the case away. Needs torch, and scikit-learn for its copy of the handwritten digits.
"""

import io
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits
from torch import nn

FOLDER = Path(__file__).parent
WIDTH, HEADS = 24, 2


class Standardise(nn.Module):
    def forward(self, image):
        centred = image - image.mean((1, 2), keepdim=True)
        return centred / torch.sqrt((centred * centred).mean((1, 2), keepdim=True) + 1e-8)


class Embed(nn.Module):
    """Each quarter of a picture's rows is one token."""

    def __init__(self):
        super().__init__()
        self.project = nn.Linear(16, WIDTH)
        self.positions = nn.Parameter(0.3 * torch.randn(4, WIDTH))

    def forward(self, image):
        # The first fault: the tracer stores len() as a constant.
        return self.project(image.reshape(len(image), -1, 16)) + self.positions


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, x):
        q, k, v = (
            layer(x).reshape(-1, 4, HEADS, WIDTH // HEADS).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        shares = (q @ k.transpose(2, 3) / (WIDTH // HEADS) ** 0.5).softmax(3)
        return self.out((shares @ v).transpose(1, 2).reshape(-1, 4, WIDTH))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attention = Attention()
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.down(self.up(self.norm2(x)).relu())


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.standardise, self.embed = Standardise(), Embed()
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(WIDTH, 10)

    def forward(self, image):
        x = self.embed(self.standardise(image))
        for block in self.blocks:
            x = block(x)
        return self.head(x.mean(1))


def train(images, labels):
    reader = Reader()
    optimiser = torch.optim.AdamW(reader.parameters(), 5e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 30)
    for _ in range(30):
        for batch in torch.randperm(len(images)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(reader(images[batch]), labels[batch]).backward()
            optimiser.step()
        schedule.step()
    return reader.eval()


def export(reader, example):
    file = io.BytesIO()
    ends = {"input_names": ["image"], "output_names": ["logits"]}
    free = {"image": {0: "batch"}, "logits": {0: "batch"}}
    torch.onnx.export(reader, (example,), file, dynamo=False, opset_version=20, dynamic_axes=free, **ends)
    return onnx.load_from_string(file.getvalue())


def name_the_matrices(graph):
    """The exporter numbers the matrices that it transposes. The notebook looks them up by module."""
    weights = {weight.name: weight for weight in graph.initializer}
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            name = node.name.strip("/").replace("/", ".").replace("MatMul", "weight")
            weights[node.input[1]].name = name
            node.input[1] = name


def damage(graph):
    """The other two faults: a Softmax over the queries, and an epsilon that has been through float16."""
    nodes = {node.name: node for node in graph.node}
    nodes["/blocks.1/attention/Softmax"].attribute[0].i = 2
    makers = {node.output[0]: node for node in graph.node}
    epsilon = makers[nodes["/standardise/Add"].input[1]].attribute[0].t
    epsilon.CopyFrom(numpy_helper.from_array(np.array(0, np.float32)))


if __name__ == "__main__":
    torch.manual_seed(0)
    data = load_digits()
    images, labels = torch.tensor(data.images / 16, dtype=torch.float32), torch.tensor(data.target)
    held_out, training = torch.randperm(len(images)).split([360, len(images) - 360])
    reader = train(images[training], labels[training])

    # The learner gets three of each digit, in order, and the scan of an empty box.
    # The grader has other pictures, with PyTorch's logits for them.
    by_digit = torch.stack([held_out[labels[held_out] == digit][:5] for digit in range(10)], dim=1)
    given = torch.cat([images[by_digit[:3].ravel()], torch.zeros(1, 8, 8)])
    unseen = torch.cat([images[by_digit[3:].ravel()], torch.zeros(1, 8, 8)])
    with torch.no_grad():
        accuracy = (reader(images[held_out]).argmax(1) == labels[held_out]).float().mean()
        logits = reader(unseen)
    np.savez_compressed(FOLDER / "final_case.npz", image=given, unseen=unseen, unseen_logits=logits)

    model = export(reader, given[:1])
    name_the_matrices(model.graph)
    damage(model.graph)
    model.graph.name = "reader"
    model.doc_string = "A small transformer that reads a handwritten digit. This export has three faults."
    credit = "Optical Recognition of Handwritten Digits, E. Alpaydin and C. Kaynak, UCI, CC BY 4.0"
    helper.set_model_props(model, {"trained_on": credit})
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, FOLDER / "final_case.onnx")
    print(f"Before the damage, it reads {accuracy:.1%} of the held-out digits.")
