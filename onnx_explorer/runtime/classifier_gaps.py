"""Classifiers and trees for which onnx's evaluator gives other labels or scores than ONNX Runtime.

The specification leaves these cases open, and exporters write what ONNX Runtime expects.
"""

from collections import defaultdict

from onnx_explorer.model.graph import Node


def classifier_gap(node: Node) -> str | None:
    """What the evaluator does not honour at this node, if anything."""
    match node.op_type:
        case "LinearClassifier" if len(node.attributes.get("intercepts", ())) < max(_class_count(node), 2):
            return "classes without an intercept each"
        case "SVMClassifier" if _class_count(node) <= 2:
            return "the two classes"
        case "TreeEnsembleClassifier" if _class_count(node) <= 2:
            return None if _is_usual_binary_forest(node) else "the two classes"
        case "TreeEnsembleClassifier" if not _scores_all(node, "class", _class_count(node)):
            return "classes that may get no score"
        case "TreeEnsembleRegressor" if not _scores_all(node, "target", node.attributes.get("n_targets", 1)):
            return "targets that may get no score"
    return None


def _class_count(node: Node) -> int:
    names = "classlabels_ints", "classlabels_int64s", "classlabels_strings"
    return max(len(node.attributes.get(name, ())) for name in names)


def _is_usual_binary_forest(node: Node) -> bool:
    """One score: a probability as in a random forest, or a logit as in boosting."""
    settings = node.attributes
    if set(node.ints_attribute("class_ids")) != {0} or "class_weights" not in settings:
        return False
    if min(settings["class_weights"], default=0) >= 0:
        return settings.get("post_transform", "NONE") == "NONE" and "base_values" not in settings
    return settings.get("post_transform") == "LOGISTIC" and len(settings.get("base_values", ())) < 2


def _scores_all(node: Node, prefix: str, count: int) -> bool:
    """Whether each class or target has a tree that scores it at every leaf."""
    trees: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    columns = (node.ints_attribute(f"{prefix}_{name}") for name in ("treeids", "nodeids", "ids"))
    for tree, leaf, scored in zip(*columns, strict=False):
        trees[tree][leaf].add(scored)
    always = {each for leaves in trees.values() for each in set.intersection(*leaves.values())}
    return len(always) >= count
