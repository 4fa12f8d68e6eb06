"""A tree ensemble's description. The diagrams are read as a person reads them, and held against a real run."""

import operator
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnx_explorer as ox
from onnx_explorer.model.census import census_of
from onnx_explorer.patterns.feature_names import feature_names
from onnx_explorer.render.panel.ensemble_panel import describe_ensemble
from onnx_explorer.shapes.infer import Types
from onnx_explorer.steps import finish
from onnx_explorer.viewer.commands import Fragment
from onnx_explorer.viewer.live_page import LivePage
from tests.support import forests
from tests.support.markup import Parsed, card_text
from tests.support.models import HOSTILE, assemble, value
from tests.support.oracles import run

SIGNS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge, ">": operator.gt, "=": operator.eq}
SIGNS |= {"≠": operator.ne, "in": np.isin}


def opened(proto):
    """The live description, with every section opened."""
    page = LivePage(Types())

    def filled(markup):
        return re.sub(
            r'<div data-later="(\d+)"></div>',
            lambda match: filled(finish(page.answering(Fragment(int(match[1]), 0)))),
            markup,
        )

    markup = filled(str(describe_ensemble(ox.load(proto).node("trees"), page)))
    return ElementTree.fromstring(f"<div>{markup}</div>")


def leaf_reached(drawn, row):
    while drawn.find("span[@class='ox-leaf']") is None:
        if drawn.find("details") is not None:
            drawn = drawn.find("details")
        question = drawn.find("span[@class='ox-question']").text
        column, sign, operands, or_nan = re.fullmatch(r"x\[(\d)] (\S+) (.*?)( or NaN)?", question).groups()
        number = row[int(column)]
        is_yes = SIGNS[sign](number, np.float32(operands.strip("{}").split(", "))).any()
        answer = "yes " if is_yes or (or_nan and np.isnan(number)) else "no "
        (drawn,) = (each for each in drawn.findall("ul/li") if each[0].text == answer)
    return ["".join(line.itertext()) for line in drawn.find("span[@class='ox-leaf']")]


@pytest.mark.parametrize(
    ("proto", "columns"),
    [
        (forests.regressor(depth=8), ["target 0", "target 1", "target 2"]),
        (forests.regressor(trees=23, targets=1, seed=1), [""]),
        (forests.classifier(seed=2), ["class a", "class b", "class c"]),
        (forests.classifier(labels=("no", "yes"), targets=1, seed=3), [None, "class yes"]),
        (forests.by_position(trees=5, depth=7), ["target 0", "target 1", "target 2"]),
    ],
    ids=["deep", "many", "classes", "two classes", "by position"],
)
def test_following_the_drawn_trees_gives_the_runtimes_answer(proto, columns):
    rows = np.float32(np.random.default_rng(0).choice([0, 0.1, 0.2, 0.3, 0.15, np.nan], (60, 4)))
    trees = opened(proto).findall(".//div[@class='ox-tree']")
    for row, expected in zip(rows, run(proto, {"x": rows})["y"], strict=True):
        scores = dict.fromkeys(filter(lambda name: name is not None, columns), 0.0)
        for line in (line for tree in trees for line in leaf_reached(tree, row)):
            name, _, weight = line.rpartition(": ")
            scores[name] += float(weight)
        assert list(scores.values()) == pytest.approx(expected[-len(scores) :], abs=1e-5)


def test_thresholds_and_leaves_are_parameters_everywhere():
    model = ox.load(forests.chain(5))
    assert ox.summary(model).parameters == census_of(model).parameters == 5 + 6
    assert ox.summary(model).bytes > 11 * 4
    assert "1 tree · 11 params" in ox.draw(model).svg


def test_a_tree_deeper_than_the_stack_shows_its_top_and_says_what_is_left():
    words = card_text(ox.load(forests.chain(5000)).node("trees"))
    assert "Depth5,000" in words
    assert "x[0]5,000100.0%" in words
    assert "Never used: x[1], x[2], x[3]" in words
    assert "4,969 more levels" in words


@pytest.mark.parametrize(
    ("name", "first", "cause"),
    [
        ("nodes_truenodeids", 0, "leads back to itself"),
        ("nodes_truenodeids", 99, "tree 0 has no node 99"),
        ("nodes_nodeids", 1, "has node 1 twice"),
        ("nodes_modes", "BRANCH", "no comparison"),
    ],
)
def test_malformed_trees_say_why(name, first, cause):
    attributes = forests.by_id("target")
    attributes[name][0] = first
    assert cause in card_text(ox.load(forests.model_of("TreeEnsembleRegressor", attributes)).node("trees"))


def test_a_class_name_stays_text():
    node = ox.load(forests.classifier(labels=(HOSTILE, "b", "c"))).node("trees")
    assert "img" not in Parsed(describe_ensemble(node, LivePage(Types()))).tags


def test_features_are_named_through_the_preprocessing():
    ml = {"domain": "ai.onnx.ml"}
    nodes = [
        helper.make_node("OneHotEncoder", ["colour"], ["hot"], cats_strings=["red", "blue"], **ml),
        helper.make_node("Reshape", ["hot", "flat"], ["colours"]),
        helper.make_node("ArrayFeatureExtractor", ["size", "last"], ["picked"], **ml),
        helper.make_node("Scaler", ["picked"], ["scaled"], offset=[1.0], scale=[2.0], **ml),
        helper.make_node("Concat", ["age", "scaled", "colours"], ["x"], axis=1),
        helper.make_node("Softmax", ["x"], ["mixed"]),
    ]
    inputs = [value("age", ["n", 1]), value("size", ["n", 3]), value("colour", ["n", 1], TensorProto.STRING)]
    weights = [
        numpy_helper.from_array(np.int64(each), name) for name, each in (("flat", [-1, 2]), ("last", [2]))
    ]
    model = ox.load(assemble(nodes, inputs, [value("mixed", None)], weights, (("", 17), ("ai.onnx.ml", 3))))
    assert feature_names(model.value("x")) == ["age", "scaled size[2]", "is(colour, red)", "is(colour, blue)"]
    assert feature_names(model.value("mixed")) == []
