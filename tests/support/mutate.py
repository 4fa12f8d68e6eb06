"""Feed seeded mutations of one kind of file to its reader: python -m tests.support.mutate KIND FOLDER"""

import contextlib
import random
import sys
import warnings
from pathlib import Path

import numpy as np

import onnx_explorer as ox
from onnx_explorer.formats.tensor_files import read_arrays
from onnx_explorer.tensors import storage
from onnx_explorer.tensors.decode import field_header
from tests.support import models
from tests.support.ort_files import RUNTIME_OPTIMIZATIONS, save_as_ort

ROUNDS = 250
MOST_MEMORY = 4 << 30
HUGE = (
    b"\xff\xff\xff\x7f",
    b"\xff" * 9 + b"\x01",
    b"\xff\xff\xff\xff\xff\xff\xff\x3f",
    b"\x00\x00\x00\x40",
    b"99999999999",
)


def originals(kind, folder):
    array = np.arange(600, dtype=np.float32).reshape(20, 30)
    if kind == "onnx":
        protos = (
            ox.sample("digits").to_proto(),
            ox.sample("control_flow").to_proto(),
            models.every_attribute_kind(),
            models.sparse_weight(),
        )
        return [*(proto.SerializeToString() for proto in protos), models.with_external_weight()[0]]
    if kind == "ort":
        protos = (
            models.parse(RUNTIME_OPTIMIZATIONS),
            ox.sample("control_flow").to_proto(),
            ox.sample("digits").to_proto(),
        )
        return [save_as_ort(proto, folder, True).read_bytes() for proto in protos]
    if kind == "pb":
        return [
            ox.to_tensor_proto(each).SerializeToString() for each in (array, array[0], np.array(["a", "b"]))
        ]
    path = folder / f"original.{kind}"
    if kind in ("npy", "npz"):
        (np.save if kind == "npy" else np.savez)(path, array[:2])
    else:
        ox.save(ox.sample("control_flow"), path)
    return [path.read_bytes()]


def mutated(data, chance):
    data, at = bytearray(data), chance.randrange(len(data) if chance.random() < 0.5 else min(len(data), 700))
    match chance.randrange(5):
        case 0:
            del data[at:]
        case 1:
            huge = chance.choice(HUGE)
            data[at : at + len(huge)] = huge
        case 2:
            del data[at : at + chance.randint(1, 8)]
        case _:
            for place in (at, *(chance.randrange(len(data)) for _ in range(chance.choice([0, 0, 3])))):
                data[place] ^= 1 << chance.randrange(8)
    return bytes(data)


def with_huge_dimensions(chance):
    proto = chance.choice([ox.sample("digits").to_proto, models.sparse_weight, models.every_attribute_kind])()
    attributes = [each for node in proto.graph.node for each in node.attribute]
    tensors = [
        *proto.graph.initializer,
        *proto.graph.sparse_initializer,
        *(each.t for each in attributes if each.HasField("t")),
    ]
    chance.choice(tensors).dims[:] = [
        chance.choice([0, -1, 2**31, 2**40, 2**62, 3]) for _ in range(chance.choice([1, 2, 5, 70]))
    ]
    return proto.SerializeToString()


def deeply_nested(chance):
    """If inside If, or sequences of sequences."""

    def field(number, content):
        return field_header(number, len(content)) + content

    inner, of_graphs = b"", chance.random() < 0.5
    for _ in range(chance.choice([3, 20, 31, 34, 60, 2000])):
        inner = (
            field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, inner)))
            if of_graphs
            else field(4, field(1, inner))
        )
    return b"\x08\x0a" + field(7, inner if of_graphs else field(11, field(1, b"x") + field(2, inner)))


def look_at(model):
    """All that a user might do first. Any part may be refused."""
    explorer = ox.explore(model)
    explorer.expand_all()
    for part in (*model.walk(), *model.values_by_id.values()):
        part._repr_mimebundle_()
        with contextlib.suppress(ox.Error):
            dict(part.attributes) if isinstance(part, ox.Node) else part.numpy()
    with contextlib.suppress(ox.Error):
        model.to_proto()
    explorer.close()


def main(kind, folder):
    storage._CLOCK_TICK = 0
    made = {"declared": with_huge_dimensions, "nested": deeply_nested}.get(kind)
    sources, opened = [] if made else originals(kind, folder), 0
    with contextlib.suppress(ImportError):  # Windows has no such cap.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    path, rounds = folder / f"mutant.{'onnx' if made else kind}", ROUNDS // (5 if made else 1)
    for seed in range(rounds):
        print("seed", seed, file=sys.stderr, flush=True)
        chance = random.Random(seed)
        path.write_bytes(made(chance) if made else mutated(chance.choice(sources), chance))
        with contextlib.suppress(ox.Error), warnings.catch_warnings(action="ignore"):
            found = {"pb": ox.to_numpy, "npy": ox.to_numpy, "npz": read_arrays}.get(kind, ox.load)(path)
            if isinstance(found, ox.Model):
                look_at(found)
                if kind == "declared":
                    [each.numpy() for each in found.initializers]
            opened += 1
    print(opened, rounds - opened)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
