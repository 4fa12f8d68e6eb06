"""Seeded sequences of all edits. After each, the model must be valid and give what ONNX Runtime says it should.

An edit that changes results is made again by hand on the plain protobuf, and that model gives the answer.
"""

import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnx_explorer as ox
from tests.support.edit_programs import PLAIN, WIDTH, row_model
from tests.support.oracles import capture, run

ROWS = 3  # No other size in the models equals it.


class Subject:
    """A model that is being edited, and feeds for it."""

    def __init__(self, seed, folder):
        self.chance, self.folder = random.Random(seed), folder
        self.rng = np.random.default_rng(seed)
        self.model = ox.load(row_model(self.chance, self.chance.choice(["n", ROWS]), steps=6))
        self.feeds = {value.name: self.rows() for value in self.model.inputs}
        self.count = 0

    def rows(self):
        return self.rng.normal(size=(ROWS, WIDTH)).astype(np.float32)

    def new_name(self):
        self.count += 1
        return f"new {self.count}'"

    def results(self, proto=None):
        return run(proto or self.model.to_proto(), self.feeds)

    def choose(self, options):
        options = list(options)
        if not options:
            raise NothingToEditError
        return self.chance.choice(options)

    def plain_node(self):
        nodes = [node for node in self.model.walk() if node.op_type in PLAIN]
        return self.choose(node for node in nodes if is_used(node.outputs[0]))

    def row_values(self):
        """The main graph's inner values that have a row for each of the batch, with their numbers."""
        found = capture(self.model.to_proto(), self.feeds)
        return {name: array for name, array in found.items() if array.shape == (ROWS, WIDTH)}

    def by_hand(self, node):
        """The model's protobuf, the list of nodes in it that has this node, and the node."""
        proto = self.model.to_proto()
        nodes = self.copy_of(node.graph, proto).node
        return proto, nodes, nodes[node.position]

    def copy_of(self, graph, proto):
        if graph.is_main:
            return proto.graph
        if graph.owner is None:
            return proto.functions[self.model.functions.index(graph)]
        owner = self.copy_of(graph.owner.graph, proto).node[graph.owner.position]
        return next(each.g for each in owner.attribute if each.name == graph.role)


class NothingToEditError(Exception):
    pass


def is_used(value):
    return bool(value.consumers) or value in value.graph.outputs


# Each edit returns the new model and the results that it must give. It may change the feeds.


def rename(it):
    values = it.chance.sample(list(it.model.values_by_id.values()), 2)
    names = {part: it.new_name() for part in (*values, it.choose(it.model.walk()))}
    ends = {value.name: names[value] for value in values if value.graph.is_main}
    wanted = {ends.get(name, name): array for name, array in it.results().items()}
    it.feeds = {ends.get(name, name): array for name, array in it.feeds.items()}
    return ox.edit.rename(it.model, names), wanted


def tidy(it):
    edit = it.choose([ox.edit.prune, ox.edit.sort, ox.edit.inline_functions, ox.infer_shapes])
    return edit(it.model), it.results()


def save(it):
    path = it.folder / "model.onnx"
    wanted = it.results()
    return ox.save(it.model, path, external_data=it.choose([True, False])), wanted


def convert_opset(it):
    opset = it.choose(range(12, 22))
    try:
        return ox.edit.convert_opset(it.model, opset, ir_version=it.choose([None, 10])), it.results()
    except ox.Error as refusal:
        if opset < it.model.opsets[""] and ": node '" in str(refusal):
            raise NothingToEditError from None  # An older opset may lack an operator.
        raise


def expand_operator(it):
    node = it.choose(
        node for node in it.model.find("LeakyRelu") + it.model.find("Softmax") if node.opset >= 16
    )
    return ox.edit.expand_operator(it.model, node), it.results()


def set_attribute(it):
    node = it.choose(it.model.find("LeakyRelu"))
    proto, _, twin = it.by_hand(node)
    del twin.attribute[:]
    twin.attribute.append(helper.make_attribute("alpha", 0.7))
    return ox.edit.set_attribute(it.model, node, "alpha", 0.7), it.results(proto)


def replace_weight(it):
    weight = it.choose(node.inputs[1] for node in it.model.find("MatMul") if node.inputs[1].is_constant)
    array = weight.numpy()[::-1].copy()
    proto = it.model.to_proto()
    if weight.producer:
        proto, _, twin = it.by_hand(weight.producer)
        tensor = twin.attribute[0].t
    else:
        tensor = next(
            each for each in it.copy_of(weight.graph, proto).initializer if each.name == weight.name
        )
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return ox.edit.replace_weight(it.model, weight, array), it.results(proto)


def bypass_node(it):
    node = it.plain_node()
    proto, _, twin = it.by_hand(node)
    twin.CopyFrom(helper.make_node("Identity", twin.input, twin.output))
    return ox.edit.bypass_node(it.model, node), it.results(proto)


def remove_node(it):
    found, wanted = it.row_values(), it.results()
    inner = [it.model.value(name) for name in found if name not in wanted]
    value = it.choose(
        each for each in inner if each.consumers and each.producer and len(each.producer.makes) == 1
    )
    it.feeds[value.name] = found[value.name]
    return ox.edit.remove_node(it.model, value.producer), wanted


def extract(it):
    found = it.row_values()
    names = list(dict.fromkeys([it.choose(found), list(found)[-1]]))
    part = ox.extract(it.model, outputs=names)
    it.feeds = {value.name: it.feeds[value.name] for value in part.inputs}
    return part, {name: found[name] for name in names}


def replace_node(it):
    node = it.plain_node()
    proto, _, twin = it.by_hand(node)
    twin.CopyFrom(helper.make_node("Cos", twin.input, twin.output))
    return ox.edit.replace(it.model, node, lambda b, x: b.op.Cos(b.op.Neg(x))), it.results(proto)


def replace_gelu(it):
    it.choose(ox.match(it.model, "GELU"))
    return ox.edit.replace(it.model, "GELU", lambda b, x: b.op.Gelu(x)), it.results()


def insert(it):
    node = it.plain_node()
    proto, nodes, twin = it.by_hand(node)
    made, twin.output[0] = twin.output[0], "by hand"
    nodes.insert(node.position + 1, helper.make_node("Cos", ["by hand"], [made]))
    return ox.edit.insert(it.model, node.outputs[0], lambda b, x: b.op.Cos(x)), it.results(proto)


def preprocess(it):
    name = it.choose(value.name for value in it.model.inputs if value.consumers)
    wanted = run(it.model.to_proto(), it.feeds | {name: it.feeds[name] * 2 - 1})
    return ox.edit.insert(it.model, name, lambda _, x: x * 2 - 1), wanted


def merge(it):
    other = row_model(it.chance, it.choose(["n", "m", ROWS]), steps=2)
    feeds = {info.name: it.rows() for info in other.graph.input}
    sides = [(it.model.to_proto(), it.feeds, it.model), (other, feeds, other)]
    it.chance.shuffle(sides)
    (first, first_feeds, first_source), (second, second_feeds, second_source) = sides
    given = run(first, first_feeds)
    source, target = it.choose(given), it.choose(second_feeds)
    results = run(second, second_feeds | {target: given.pop(source)})
    merged = ox.edit.merge(first_source, second_source, {source: target})
    # A name that both have changes, so the ends are known by their order.
    arrays = [first_feeds[value.name] for value in ox.load(first).inputs]
    arrays += [second_feeds[value.name] for value in ox.load(second).inputs if value.name != target]
    it.feeds = dict(zip((value.name for value in merged.inputs), arrays, strict=True))
    names = [value.name for value in merged.outputs]
    return merged, dict(zip(names, [*given.values(), *results.values()], strict=True))


def set_input_shapes(it):
    it.choose(it.feeds)
    wanted, batch = it.results(), it.choose([ROWS, "rows", "rows"])
    edited = ox.edit.set_input_shapes(it.model, dict.fromkeys(it.feeds, (batch, WIDTH)))
    assert not [each for each in edited.findings if each.severity != "info"]
    if batch != ROWS:
        picks = [2, 0, 1, 1, 0]
        found = run(edited.to_proto(), {name: array[picks] for name, array in it.feeds.items()})
        assert_same(found, {name: array[picks] for name, array in wanted.items()})
    return edited, wanted


def fix(it):
    proto = it.model.to_proto()
    nodes = [*proto.graph.node, helper.make_node("Neg", [proto.graph.output[0].name], [it.new_name()])]
    it.chance.shuffle(nodes)
    nodes[0].name = nodes[-1].name = it.new_name()
    del proto.graph.node[:]
    proto.graph.node.extend(nodes)
    return ox.edit.fix(proto, ox.check(proto).findings), it.results()


EDITS = [
    *(rename, tidy, save, convert_opset, expand_operator, set_attribute, replace_weight, bypass_node),
    *(remove_node, extract, replace_node, replace_gelu, insert, preprocess, merge, set_input_shapes, fix),
]


def assert_same(found, wanted):
    assert list(found) == list(wanted)
    for name, array in wanted.items():
        np.testing.assert_allclose(found[name], array, rtol=1e-4, atol=1e-5, strict=True)


def follow(seed, folder, edits=EDITS, length=8):
    it = Subject(seed, folder)
    for edit in it.chance.sample(edits * 2, len(edits) * 2):
        original, before = it.model, it.model.skeleton.SerializeToString()
        try:
            it.model, wanted = edit(it)
        except NothingToEditError:
            continue
        print(edit.__name__)
        assert original.skeleton.SerializeToString() == before
        assert {value.name for value in it.model.inputs} == set(it.feeds)
        onnx.checker.check_model(it.model.to_proto(), full_check=True)
        assert_same(it.results(), wanted)
        length -= 1
        if not length:
            break
    assert_same(dict(ox.run(it.model, it.feeds)), it.results())


@pytest.mark.parametrize("seed", [*range(16), 191])  # 191 has a match in an unnamed If that moves.
def test_each_edit_of_a_sequence_gives_a_valid_model_that_computes_what_it_should(seed, tmp_path):
    follow(seed, tmp_path)
