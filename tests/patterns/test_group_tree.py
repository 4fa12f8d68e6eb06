"""The tree of groups by itself, with no picture."""

from collections import Counter

import numpy as np
import pytest
from onnx import helper

import onnx_explorer as ox
from onnx_explorer.patterns.group_tree import MOST_NESTING, GroupTree
from onnx_explorer.patterns.members import Group
from tests.support import models, oracles
from tests.support.random_graphs import random_model
from tests.support.stack import stack


def nodes_of(member):
    return [node for unit in member.units for node in (unit.node, *unit.folded)]


def titled(tree, title):
    return next(group for group in tree.groups_under(tree.root) if group.title == title)


def test_a_group_has_a_title_and_a_tally():
    proto = stack(1600)
    tree = GroupTree(ox.load(proto))
    layer = titled(tree, "layers.3")
    operators = Counter(node.op_type for node in proto.graph.node if node.name.startswith("/layers.3/"))
    weights = [each for each in proto.graph.initializer if each.name.startswith("layers.3.")]
    assert (layer.tally.nodes, layer.tally.operators) == (operators.total(), operators)
    assert layer.tally.parameters == sum(np.prod(each.dims) for each in weights)
    assert (layer.parent.title, layer.parent.title_without_count) == ("layers.0–31 × 32", "layers.0–31")


@pytest.mark.parametrize("flat", [False, True])
def test_a_group_computes_what_it_gives_from_what_it_takes(flat):
    proto = stack(200, flat)
    values = oracles.capture(proto, {"input_ids": np.int64([[3, 1, 4]])}) | {
        "input_ids": np.int64([[3, 1, 4]])
    }
    tree = GroupTree(ox.load(proto), fold=False)
    groups = list(tree.groups_under(tree.root))
    assert len(groups) >= 4
    for group in groups[:8]:
        part = ox.extract(tree.model, group.takes, group.gives)
        assert [node.id for node in part.nodes] == [
            node.id for node in tree.model.nodes if node in nodes_of(group)
        ]
        results = oracles.run(part.to_proto(), {value.name: values[value.name] for value in group.takes})
        for name, result in results.items():
            np.testing.assert_array_equal(result, values[name])


@pytest.mark.parametrize("seed", range(20))
def test_every_node_is_in_its_member_and_members_divide_their_group(seed):
    tree = GroupTree(ox.load(random_model(seed, broken=seed % 4 == 3)), fold=seed % 3 != 0)
    for node in tree.model.walk():
        member = tree.member_of(node)
        assert len(member.units) == 1
        assert node in nodes_of(member)
    for group in tree.groups_under(tree.root):
        if not group.node:
            inside = [node for member in tree.members(group) for node in nodes_of(member)]
            assert Counter(inside) == Counter(nodes_of(group))


def test_bodies_and_functions_are_groups_under_their_node():
    tree = GroupTree(ox.load(models.outer_value_in_branch()))
    around = [group.title for group in tree.member_of(tree.model.node("neg")).ancestors()]
    assert around == ["then_branch", "If", tree.model.title]
    tree = GroupTree(ox.load(models.function_attribute()))
    assert tree.member_of(tree.model.node("leaky")).parent.node.id == "call"


def test_a_node_past_the_nesting_limit_belongs_to_the_last_call_in_the_tree():
    opsets = [("", 17), ("local", 1)]
    imports = [helper.make_opsetid(*each) for each in opsets]

    def step(number):
        if number == MOST_NESTING + 20:
            return helper.make_node("Neg", ["x"], ["y"], "deepest")
        return helper.make_node(f"F{number}", ["x"], ["y"], f"call{number}", domain="local")

    functions = [
        helper.make_function("local", f"F{number}", ["x"], ["y"], [step(number + 1)], imports)
        for number in range(MOST_NESTING + 20)
    ]
    ends = [models.value("x", [1])], [models.value("y", [1])]
    tree = GroupTree(ox.load(models.assemble([step(0)], *ends, opsets=opsets, functions=functions)))
    member = tree.member_of(tree.model.node("deepest"))
    assert (member.node.id, isinstance(member, Group)) == (f"call{MOST_NESTING - 1}", False)


def depth_of(tree):
    return max(len(list(group.ancestors())) for group in tree.groups_under(tree.root))


@pytest.mark.parametrize("scoped", [False, True])
def test_parallel_branches_are_siblings(scoped):
    tree = GroupTree(ox.load(models.parallel_branches(30, scoped)))
    branches = [group for group in tree.groups_under(tree.root) if len(group.units) == 5]
    assert len(branches) == 30
    assert len({branch.parent for branch in branches}) == 1


@pytest.mark.parametrize("ending", ["one join", "two joins", "outputs"])
def test_a_wide_graph_is_not_a_deep_tree(ending):
    proto = models.parallel_branches(300, scoped=False)
    ends = list(proto.graph.node[-1].input)
    if ending == "two joins":
        proto.graph.node.append(helper.make_node("Sum", ends, ["total"]))
        proto.graph.output.append(models.value("total", ["n", 4]))
    if ending == "outputs":
        del proto.graph.node[-1], proto.graph.output[:]
        proto.graph.output.extend(models.value(end, ["n", 4]) for end in ends)
    assert depth_of(GroupTree(ox.load(proto))) <= 4
