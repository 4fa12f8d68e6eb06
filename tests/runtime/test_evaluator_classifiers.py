"""Over varied settings of the classical operators, the evaluator agrees with ONNX Runtime or is refused."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, ValueInfoProto, helper

from onnx_explorer.runtime.evaluator import Evaluator
from onnx_explorer.runtime.failures import RefusedError, RunError
from onnx_explorer.runtime.package import Package
from tests.support import oracles

TRANSFORMS = "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"
STUMPS = {
    "nodes_treeids": [0, 0, 0, 1, 1, 1],
    "nodes_nodeids": [0, 1, 2] * 2,
    "nodes_featureids": [0, 0, 0, 1, 0, 0],
    "nodes_values": [0.0] * 6,
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * 2,
    "nodes_truenodeids": [1, 0, 0] * 2,
    "nodes_falsenodeids": [2, 0, 0] * 2,
}


def leaves(prefix, draw):
    """For 1 to 3 scores: the first only, all at each leaf, or one at each leaf."""
    for count, spread, lowest in itertools.product((1, 2, 3), ("first", "all", "one"), (0, -0.5)):
        rows = []
        for position, (tree, leaf) in enumerate(itertools.product((0, 1), (1, 2))):
            scored = {"first": [0], "all": range(count), "one": [position % count]}[spread]
            rows += [
                (tree, leaf, each, lowest + abs(draw(1)[0]) % 0.5 + 0.2 * (lowest < 0)) for each in scored
            ]
        names = (f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights"))
        settings = STUMPS | dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        yield count, settings
        yield count, settings | {"base_values": draw(count)}
        if count == 2 and prefix == "class":
            yield count, settings | {"base_values": draw(1)}


def tree_classifiers(draw):
    for (count, settings), transform in itertools.product(leaves("class", draw), TRANSFORMS):
        if count > 1:
            yield settings | {"classlabels_int64s": list(range(count)), "post_transform": transform}


def tree_regressors(draw):
    for (count, settings), how in itertools.product(leaves("target", draw), ("SUM", "AVERAGE", "MIN", "MAX")):
        yield settings | {"n_targets": count, "aggregate_function": how}


def linear_classifiers(draw):
    for (count, rows), transform in itertools.product(((3, 3), (2, 2), (2, 1)), TRANSFORMS):
        weights = {"coefficients": draw(3 * rows), "intercepts": draw(rows)}
        yield weights | {"classlabels_ints": list(range(count)), "post_transform": transform}


def svm_classifiers(draw):
    for count, kernel, transform in itertools.product((2, 3), ("LINEAR", "POLY", "RBF"), TRANSFORMS[:3]):
        pairs = count * (count - 1) // 2
        settings = {
            "kernel_type": kernel,
            "kernel_params": [0.5, 0.2, 2.0],
            "vectors_per_class": [1] * count,
            "support_vectors": draw(3 * count),
            "coefficients": draw(2 * pairs),
            "rho": draw(pairs),
            "classlabels_ints": list(range(count)),
            "post_transform": transform,
        }
        yield settings
        yield settings | {"prob_a": draw(pairs), "prob_b": draw(pairs)}


def normalizers(_):
    return [{"norm": norm} for norm in ("MAX", "L1", "L2")]


def one_node(operator, settings):
    outputs = ["label", "scores"] if operator.endswith("Classifier") else ["y"]
    node = helper.make_node(operator, ["x"], outputs, domain="ai.onnx.ml", **settings)
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [12, 3])
    graph = helper.make_graph([node], "g", [x], [ValueInfoProto(name=name) for name in outputs])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


@pytest.mark.parametrize(
    ("operator", "variants", "least_run"),
    [
        ("TreeEnsembleClassifier", tree_classifiers, 19),
        ("TreeEnsembleRegressor", tree_regressors, 80),
        ("LinearClassifier", linear_classifiers, 8),
        ("SVMClassifier", svm_classifiers, 9),
        ("Normalizer", normalizers, 2),
    ],
)
def test_it_agrees_or_is_refused(operator, variants, least_run):
    random, ran = np.random.default_rng(0), 0
    feeds = {"x": random.normal(size=(12, 3)).astype("f")}
    for settings in variants(lambda count: random.normal(size=count).tolist()):
        proto = one_node(operator, settings)
        try:
            found = Evaluator(Package(proto.SerializeToString()), "It stands in.").run(feeds)
        except (RefusedError, RunError):
            continue
        ran += 1
        for ours, expected in zip(found, oracles.run(proto, feeds).values(), strict=True):
            assert_allclose(ours, expected, atol=1e-4, err_msg=str(settings))
    assert ran >= least_run
