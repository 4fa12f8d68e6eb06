"""What must hold of every picture, checked on seeded random graphs."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.scene.diagram import Diagram
from onnx_explorer.shapes.infer import Types
from tests.support.random_graphs import random_model
from tests.support.stack import stack


def partly_open(seed):
    diagram = Diagram(ox.load(random_model(seed, broken=seed % 4 == 3)), fold=seed % 3 != 0)
    chance = random.Random(seed)
    share = chance.choice([0.5, 1])
    diagram.opened = {
        group for group in diagram.outline.groups_under(diagram.focus) if chance.random() < share
    }
    return diagram


def sides(boxes):
    return np.array([(b.x, b.y, b.x + b.face.width, b.y + b.face.height) for b in boxes]).reshape(-1, 4)


def points_along(edge):
    t = np.linspace(0, 1, 25)
    for (x0, y0), (x1, y1) in itertools.pairwise(edge.points):
        middle = (y0 + y1) / 2
        x = x0 + (x1 - x0) * (3 * t**2 - 2 * t**3)
        yield np.stack([x, (1 - t) ** 3 * y0 + 3 * t * (1 - t) * middle + t**3 * y1], axis=1)


def check_geometry(scene):
    areas = sides(scene.boxes)
    assert (areas[:, :2] >= -0.2).all()
    assert (areas[:, 2:] <= [scene.width + 0.2, scene.height + 0.2]).all()
    overlaps = ((areas[:, None, :2] < areas[None, :, 2:]) & (areas[None, :, :2] < areas[:, None, 2:])).all(
        axis=2
    )
    for i, j in np.argwhere(np.triu(overlaps, 1)):
        outer, inner = scene.boxes[i], scene.boxes[j]
        assert outer.is_open
        assert outer.item in inner.item.ancestors()
    by_item = {box.item: box for box in scene.boxes}
    for edge in scene.edges:
        points = np.concatenate(list(points_along(edge)))
        assert (np.diff(points[:, 1]) >= -1e-6).all(), "an edge runs upward"
        crossed = (
            ((points[:, None] > areas[:, :2] + 0.5) & (points[:, None] < areas[:, 2:] - 0.5)).all(2).any(0)
        )
        allowed = {*edge.source.ancestors(), *edge.target.ancestors()}
        assert all(scene.boxes[i].is_open and scene.boxes[i].item in allowed for i in np.flatnonzero(crossed))
        (start, end), (source, target) = points[[0, -1]], sides([by_item[edge.source], by_item[edge.target]])
        assert (start[1], end[1]) == pytest.approx((source[3], target[1]))
        assert source[0] <= start[0] <= source[2]
        assert target[0] <= end[0] <= target[2]


@pytest.mark.parametrize("seed", range(60))
def test_boxes_do_not_overlap_and_edges_pass_through_none(seed):
    diagram = partly_open(seed)
    check_geometry(diagram.scene(Types()))
    for group in list(diagram.outline.groups_under(diagram.focus))[:3]:
        diagram.step_into(group)
        check_geometry(diagram.scene(Types()))


@pytest.mark.parametrize("seed", range(60))
def test_every_node_is_drawn_or_folded_exactly_once(seed):
    model = ox.load(random_model(seed, broken=seed % 4 == 3))
    diagram = Diagram(model, fold=seed % 3 != 0)
    diagram.expand(diagram.focus)
    shown = Counter()
    for box in diagram.scene(Types()).boxes:
        item = box.item
        if item.node and not (box.is_open and item.node.bodies):
            shown.update([item.node, *item.units[0].folded])
    calls = len(model.find("Twice")) or 1
    assert shown == {node: calls if node in model.functions[0].nodes else 1 for node in model.walk()}


@pytest.mark.parametrize("seed", range(30))
def test_with_nothing_folded_every_use_of_a_value_is_an_edge(seed):
    model = ox.load(random_model(seed))
    diagram = Diagram(model, fold=False)
    diagram.expand(diagram.focus)
    drawn = {(value, edge.target.node) for edge in diagram.scene(Types()).edges for value in edge.values}
    for node in model.walk():
        if node.op_type != "Twice":
            assert all((value, node) in drawn for value in node.inputs if value not in model.initializers)


@pytest.mark.parametrize("seed", range(10))
def test_the_layout_is_repeatable(seed):
    first, second = (partly_open(seed).scene(Types()) for _ in range(2))
    assert sides(first.boxes).tolist() == sides(second.boxes).tolist()
    assert [edge.points for edge in first.edges] == [edge.points for edge in second.edges]


@pytest.mark.parametrize("flat", [False, True])
def test_a_stack_with_buses_is_clean_when_fully_open(flat):
    diagram = Diagram(ox.load(stack(300, flat)))
    diagram.expand(diagram.focus)
    check_geometry(diagram.scene(Types()))
