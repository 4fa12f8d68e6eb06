"""Random tree ensembles, in each of the three operators."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.support.models import assemble, value

FEATURES = 4
MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")


def _grown(random, depth):
    """A leaf is None, and a branch a pair."""
    if not depth or random.random() < 0.15:
        return None
    return _grown(random, depth - 1), _grown(random, depth - 1)


def _numbered(random, depth):
    """The children of each node of a tree, None for a leaf. The root is 0."""
    nodes = [(_grown(random, depth - 1), _grown(random, depth - 1))]
    children = []
    for node in nodes:
        children.append(node and (len(nodes), len(nodes) + 1))
        nodes += node or ()
    return children


def _questions(random, count):
    return {
        "nodes_featureids": random.integers(FEATURES, size=count).tolist(),
        "nodes_missing_value_tracks_true": random.integers(2, size=count).tolist(),
    }


def model_of(operator, attributes, before=(), inputs=None, weights=()):
    """`before` are nodes that make `x` of the `inputs`."""
    outputs = [value("y", [None, None])]
    if operator == "TreeEnsembleClassifier":
        outputs.insert(0, value("label", [None], TensorProto.STRING))
    node = helper.make_node(
        operator, ["x"], [each.name for each in outputs], "trees", domain="ai.onnx.ml", **attributes
    )
    opsets = ("", 17), ("ai.onnx.ml", 5 if operator == "TreeEnsemble" else 3)
    return assemble([*before, node], inputs or [value("x", ["n", FEATURES])], outputs, weights, opsets)


def by_id(prefix, trees=3, depth=4, targets=3, seed=0):
    """The attributes that the classifier (`class`) and the regressor (`target`) share. Ids have gaps."""
    random = np.random.default_rng(seed)
    nodes = [
        (tree * 2, number, children)
        for tree in range(trees)
        for number, children in enumerate(_numbered(random, depth))
    ]
    votes = [(tree, number, at) for tree, number, children in nodes if not children for at in range(targets)]
    return _questions(random, len(nodes)) | {
        "nodes_treeids": [tree for tree, _, _ in nodes],
        "nodes_nodeids": [number for _, number, _ in nodes],
        "nodes_modes": [f"BRANCH_{random.choice(MODES)}" if children else "LEAF" for *_, children in nodes],
        "nodes_values": (random.integers(4, size=len(nodes)) / 10).tolist(),
        "nodes_truenodeids": [children[0] if children else 0 for *_, children in nodes],
        "nodes_falsenodeids": [children[1] if children else 0 for *_, children in nodes],
        f"{prefix}_treeids": [tree for tree, _, _ in votes],
        f"{prefix}_nodeids": [number for _, number, _ in votes],
        f"{prefix}_ids": [at for *_, at in votes],
        f"{prefix}_weights": (random.random(len(votes)) / trees).tolist(),
    }


def regressor(**sizes):
    return model_of(
        "TreeEnsembleRegressor", by_id("target", **sizes) | {"n_targets": sizes.get("targets", 3)}
    )


def classifier(labels=("a", "b", "c"), **sizes):
    return model_of("TreeEnsembleClassifier", by_id("class", **sizes) | {"classlabels_strings": labels})


def by_position(trees=3, depth=4, seed=0):
    """A TreeEnsemble with three targets, in which some branches ask for membership."""
    random = np.random.default_rng(seed)
    roots, links, leaves = [], [], 0
    for _ in range(trees):
        children = _numbered(random, depth)
        roots.append(len(links))
        places, branches = [], len(links)
        for each in children:
            places.append((branches, 0) if each else (leaves, 1))
            branches += bool(each)
            leaves += not each
        links += [(*places[each[0]], *places[each[1]]) for each in children if each]
    modes = random.integers(7, size=len(links)).astype(np.uint8)
    members = [each for _ in modes[modes == 6] for each in (*random.choice(4, 2, replace=False) / 10, np.nan)]
    names = "nodes_truenodeids", "nodes_trueleafs", "nodes_falsenodeids", "nodes_falseleafs"
    attributes = _questions(random, len(links)) | dict(zip(names, zip(*links, strict=True), strict=True))
    attributes |= {
        "n_targets": 3,
        "tree_roots": roots,
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(np.float32(random.integers(4, size=len(links)) / 10)),
        "leaf_targetids": random.integers(3, size=leaves).tolist(),
        "leaf_weights": numpy_helper.from_array(random.random(leaves, np.float32)),
    }
    if members:
        attributes["membership_values"] = numpy_helper.from_array(np.float32(members))
    return model_of("TreeEnsemble", attributes)


def chain(depth):
    """One tree in which every `yes` is a leaf."""
    count = 2 * depth + 1
    leaves = [*range(1, count, 2), count - 1]
    attributes = {
        "n_targets": 1,
        "nodes_treeids": [0] * count,
        "nodes_nodeids": range(count),
        "nodes_featureids": [0] * count,
        "nodes_modes": ["BRANCH_LEQ", "LEAF"] * depth + ["LEAF"],
        "nodes_values": [float(at) for at in range(count)],
        "nodes_truenodeids": range(1, count + 1),
        "nodes_falsenodeids": range(2, count + 2),
        "target_treeids": [0] * len(leaves),
        "target_nodeids": leaves,
        "target_ids": [0] * len(leaves),
        "target_weights": [float(at) for at in leaves],
    }
    return model_of("TreeEnsembleRegressor", attributes)
