"""Seeded random models with scopes, constants, shape arithmetic, bodies, functions and buses."""

import itertools
import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.support.models import assemble, value


def random_model(seed, broken=False):
    """With `broken`, also cycles, undefined and repeated names, and nodes out of order."""
    chance, numbers = random.Random(seed), itertools.count()
    weights, is_scoped = [], chance.random() < 0.7

    def tensor(name):
        array = (
            np.random.default_rng(next(numbers))
            .normal(size=(chance.choice([1, 4, 40]), 16))
            .astype(np.float32)
        )
        if chance.random() < 0.3:
            return helper.make_tensor(name, TensorProto.FLOAT, array.shape, array.ravel())
        return numpy_helper.from_array(array, name)

    def make_nodes(available, count, depth):
        nodes, scope = [], []

        def add(operator, inputs, outputs=1, **attributes):
            names = [f"v{next(numbers)}" for _ in range(outputs)]
            name = (
                "/".join(["", *scope, f"{operator}_{next(numbers)}"])
                if is_scoped
                else chance.choice(["", names[0]])
            )
            nodes.append(helper.make_node(operator, inputs, names, name, **attributes))
            return names

        def pick():
            return chance.choice(available[-3:] if chance.random() < 0.75 else available)

        def body():
            inner = list(available)
            return helper.make_graph(
                make_nodes(inner, chance.randint(1, 5), depth + 1), "body", [], [value(inner[-1], None)]
            )

        for _ in range(count):
            if chance.random() < 0.3:
                scope = [*scope[: chance.randint(0, 2)], chance.choice("abcd")][: chance.randint(0, 3)]
            roll = chance.random()
            if roll < 0.15:
                weights.append(tensor(f"w{next(numbers)}"))
                available += add("MatMul", [pick(), weights[-1].name])
            elif roll < 0.25:
                available += add("Mul", [pick(), *add("Constant", [], value=tensor(""))])
            elif roll < 0.35:
                available += add("Reshape", [pick(), *add("Concat", add("Shape", [pick()]), axis=0)])
            elif roll < 0.4 and depth < 2:
                available += add("If", [pick()], then_branch=body(), else_branch=body())
            elif roll < 0.45:
                available += add("Twice", [pick()], domain="local")
            elif roll < 0.52:
                available += add("Split", [pick()], outputs=chance.randint(2, 4))
            else:
                available += add("Sum", [pick() for _ in range(chance.choice([1, 1, 2, 2, 5]))])
        return nodes

    inputs = [f"x{i}" for i in range(chance.randint(1, 3))]
    available = list(inputs)
    nodes = make_nodes(available, chance.choice([3, 12, 40, 120]), 0)
    if broken:
        for node in chance.choices([node for node in nodes if node.input], k=3):
            node.input[0] = chance.choice([*available[-5:], "nowhere"])
        chance.choice(nodes).output[0] = chance.choice(available)
        nodes.insert(0, nodes.pop(chance.randrange(len(nodes))))
    steps = [helper.make_node("Neg", ["a"], ["b"]), helper.make_node("Add", ["a", "b"], ["c"])]
    function = helper.make_function("local", "Twice", ["a"], ["c"], steps, [helper.make_opsetid("", 17)])
    outputs = [value(name, None) for name in dict.fromkeys([available[-1], chance.choice(available)])]
    ends = [value(name, ["n", 16]) for name in inputs], outputs
    return assemble(nodes, *ends, weights, [("", 17), ("local", 1)], functions=[function])


def tangle(seed, count):
    """No names, no repeats and no narrow places."""
    chance = random.Random(seed)
    takes = ([f"v{chance.randint(max(0, i - 200), i)}" for _ in range(2)] for i in range(count))
    nodes = [
        helper.make_node(chance.choice(["Add", "Mul", "Max"]), inputs, [f"v{i + 1}"])
        for i, inputs in enumerate(takes)
    ]
    return assemble(nodes, [value("v0", [1])], [value(f"v{count}", [1])])


def chain(count):
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
    return assemble(nodes, [value("v0", [1])], [value(f"v{count}", [1])])
