"""Seeded valid models to edit. Every row of a batch is computed alone, so any batch size has a known answer."""

import itertools

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from tests.support.models import value

WIDTH = 4
PLAIN = ("Sin", "Tanh", "Neg", "Abs", "Sigmoid", "LeakyRelu", "Softmax")  # one input, and the same shape


class _Writer:
    """Its names are counted from 0, so any two models share many."""

    def __init__(self, chance, batch, opset):
        self.chance, self.batch, self.opset = chance, batch, opset
        self.numbers = itertools.count()
        self.weights, self.functions = [], []

    def name(self):
        return f"v{next(self.numbers)}"

    def add(self, nodes, operator, *inputs, **attributes):
        made = self.name()
        name = self.chance.choice(["", f"n_{made}", f"/block.{len(nodes) // 6}/{operator}_{made}"])
        nodes.append(helper.make_node(operator, inputs, [made], name, **attributes))
        return made

    def constant(self, nodes, array, in_function):
        tensor = numpy_helper.from_array(np.asarray(array))
        if in_function or self.chance.random() < 0.5:
            return self.add(nodes, "Constant", value=tensor)
        tensor.name = self.name()
        self.weights.append(tensor)
        return tensor.name

    def nodes(self, visible, count, depth, in_function=False):
        """The new nodes. What they make is added to `visible`."""
        nodes = []
        for _ in range(count):
            visible.append(self.step(nodes, visible, depth, in_function))
        return nodes

    def step(self, nodes, visible, depth, in_function):
        def add(operator, *inputs, **attributes):
            return self.add(nodes, operator, *inputs, **attributes)

        def constant(numbers, dtype=np.float32):
            return self.constant(nodes, np.array(numbers, dtype), in_function)

        chance, x = self.chance, self.chance.choice(visible[-2:])
        kinds = ["plain", "plain", "sum", "dense", "gelu", "reshape"]
        if depth < 2:
            kinds += ["if", "loop", "call"]
        match chance.choice(kinds):
            case "plain" if in_function and chance.random() < 0.5:
                made = add("Elu", x)
                nodes[-1].attribute.add(name="alpha", ref_attr_name="strength", type=AttributeProto.FLOAT)
                return made
            case "plain":
                return add(chance.choice(PLAIN), x)
            case "sum":
                return add(chance.choice(["Add", "Sub", "Max"]), x, chance.choice(visible))
            case "dense":
                inner = chance.choice([WIDTH, 80])  # The larger weights are kept outside the skeleton.
                rng = np.random.default_rng(chance.randrange(1000))
                wide = add("MatMul", x, constant(rng.normal(size=(WIDTH, inner)) / 2))
                return add("MatMul", wide, constant(rng.normal(size=(inner, WIDTH)) / inner**0.5))
            case "gelu":
                gate = add("Add", add("Erf", add("Div", x, constant(2**0.5))), constant(1))
                return add("Mul", add("Mul", x, gate), constant(0.5))
            case "reshape":
                rows = self.batch if isinstance(self.batch, int) else -1
                folded = add("Reshape", x, constant([rows, 2, 2], np.int64))
                mixed = add("Softmax", folded, axis=1)  # Its meaning changes at opset 13.
                return add("Reshape", mixed, constant([rows, WIDTH], np.int64))
            case "if":
                yes = self.branch(visible, depth, in_function)
                no = self.branch(visible, depth, in_function)
                if chance.random() < 0.3:  # Two bodies may use the same names.
                    no.CopyFrom(yes)
                flag = add("Greater", constant(chance.random()), constant(0.5))
                return add("If", flag, then_branch=yes, else_branch=no)
            case "loop":
                body = self.loop_body(visible, depth, in_function)
                return add("Loop", constant(2, np.int64), constant(True, bool), x, body=body)
            case _:
                return add(self.function(depth), x, domain="local", strength=chance.choice([None, 0.25]))

    def branch(self, visible, depth, in_function):
        inner = list(visible)
        outer_weights, self.weights = self.weights, []
        nodes = self.nodes(inner, self.chance.randint(1, 2), depth + 1, in_function)
        own_weights, self.weights = self.weights, outer_weights
        return helper.make_graph(nodes, "branch", [], [value(inner[-1], [self.batch, WIDTH])], own_weights)

    def loop_body(self, visible, depth, in_function):
        count, going, carried = self.name(), self.name(), self.name()
        inner = [*visible, carried]
        nodes = self.nodes(inner, self.chance.randint(1, 2), depth + 1, in_function)
        still = self.add(nodes, "Identity", going)
        rows = [self.batch, WIDTH]
        inputs = [
            value(count, [], TensorProto.INT64),
            value(going, [], TensorProto.BOOL),
            value(carried, rows),
        ]
        return helper.make_graph(
            nodes, "body", inputs, [value(still, [], TensorProto.BOOL), value(inner[-1], rows)]
        )

    def function(self, depth):
        if self.functions and self.chance.random() < 0.5:
            return self.chance.choice(self.functions).name
        inner = [self.name()]
        nodes = self.nodes(inner, self.chance.randint(1, 3), depth + 1, in_function=True)
        name = f"F{len(self.functions)}"
        self.functions.append(
            helper.make_function("local", name, inner[:1], inner[-1:], nodes, self.imports())
        )
        self.functions[-1].attribute_proto.append(helper.make_attribute("strength", 1.5))
        return name

    def imports(self):
        return [helper.make_opsetid("", self.opset), helper.make_opsetid("local", 1)]


def row_model(chance, batch, steps):
    """From `x`, and perhaps `z`, to one or two outputs. All are float32[batch, WIDTH]."""
    writer = _Writer(chance, batch, chance.choice([12, 13, 17, 18, 20]))
    inputs = ["x", "z"][: chance.randint(1, 2)]
    visible = list(inputs)
    nodes = writer.nodes(visible, steps, depth=0)
    outputs = dict.fromkeys([visible[-1], chance.choice(visible[len(inputs) :])])
    ends = [[value(name, [batch, WIDTH]) for name in names] for names in (inputs, outputs)]
    graph = helper.make_graph(nodes, "rows", *ends, writer.weights)
    return helper.make_model(graph, opset_imports=writer.imports(), ir_version=10, functions=writer.functions)
