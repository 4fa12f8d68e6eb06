"""The trees that a tree ensemble holds in its attributes, in one form for all three operators."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.model.ensembles import LEAF_PREFIXES, either_form, numbers_in
from onnx_explorer.model.graph import Node
from onnx_explorer.tensors.dtypes import Array

# In the order in which TreeEnsemble numbers them.
_SIGNS = {"LEQ": "≤", "LT": "<", "GTE": "≥", "GT": ">", "EQ": "=", "NEQ": "≠", "MEMBER": "in"}
_SIGN_OF_MODE: dict[bytes | int, str] = {
    **dict(enumerate(_SIGNS.values())),
    **{f"BRANCH_{name}".encode(): sign for name, sign in _SIGNS.items()},
    b"LEAF": "",
}


class Branch(NamedTuple):
    """A question about one feature. `yes` and `no` are places in the ensemble."""

    feature: int
    sign: str
    operands: Array  # the threshold, or with the sign "in" the members
    yes: int
    no: int
    nan_says_yes: bool


class Leaf(NamedTuple):
    """What a tree gives to each of some classes or targets."""

    targets: Array
    weights: Array


class _Branches(NamedTuple):
    """An entry for each place. A leaf has an empty sign, and nothing else of its entry counts."""

    signs: list[str]
    features: list[int]
    thresholds: Array
    yes: list[int]
    no: list[int]
    nan_says_yes: list[int]
    members: dict[int, Array]


class _Votes(NamedTuple):
    """An entry for each weight, sorted by the place of its leaf."""

    places: Array
    targets: Array
    weights: Array


@dataclass(frozen=True)
class Ensemble:
    """Every branch and leaf has a place, which is a number. Several branches may lead to one place."""

    roots: list[int]
    depths: list[int]  # for each place, the most questions from there to a leaf
    _branches: _Branches
    _votes: _Votes

    def at(self, place: int) -> Branch | Leaf:
        signs, features, thresholds, yes, no, nan_says_yes, members = self._branches
        if not signs[place]:
            start, end = np.searchsorted(self._votes.places, [place, place + 1])
            return Leaf(self._votes.targets[start:end], self._votes.weights[start:end])
        operands = members.get(place, thresholds[place : place + 1])
        return Branch(
            features[place], signs[place], operands, yes[place], no[place], bool(nan_says_yes[place])
        )

    @property
    def leaf_count(self) -> int:
        return self._branches.signs.count("")

    @property
    def targets(self) -> list[int]:
        """The classes or targets that any leaf gives to."""
        return list(map(int, np.unique(self._votes.targets)))

    def feature_uses(self) -> Counter[int]:
        """How many branches ask about each feature."""
        pairs = zip(self._branches.features, self._branches.signs, strict=True)
        return Counter([feature for feature, sign in pairs if sign])


def read_ensemble(node: Node) -> Ensemble:
    """Raises an `Error` that says why, if the attributes do not describe trees."""
    if any(each.ref_attr_name for each in node.proto.attribute):
        raise Error("These trees are set by each call of the function. Look at a call's attributes.")
    read = _read_by_position if node.op_type == "TreeEnsemble" else _read_by_id
    roots, branches, votes = read(node)
    return Ensemble(roots, _depths(branches), branches, votes)


def _malformed(cause: str) -> Error:
    return Error(f"These trees cannot be read: {cause}. Convert the model again.")


def _check_length(name: str, length: int, needed: int) -> None:
    if length != needed:
        raise _malformed(f"{name} has a length of {length:,}, and needs {needed:,}")


def _ints(node: Node, name: str, count: int) -> list[int]:
    numbers = node.ints_attribute(name)
    _check_length(name, len(numbers), count)
    return numbers


def _branches_as_written(node: Node, modes: Sequence[bytes | int], thresholds_name: str) -> _Branches:
    """Its `yes` and `no` are not places yet."""
    count = len(modes)
    if not count:
        raise _malformed("nodes_modes is empty")
    unknown = set(modes).difference(_SIGN_OF_MODE)
    if unknown:
        raise _malformed(f"nodes_modes has {unknown.pop()!r}, which is no comparison")
    thresholds = numbers_in(node, thresholds_name)
    _check_length(thresholds_name, len(thresholds), count)
    nan_says_yes = node.ints_attribute("nodes_missing_value_tracks_true") or [0] * count
    _check_length("nodes_missing_value_tracks_true", len(nan_says_yes), count)
    return _Branches(
        signs=[_SIGN_OF_MODE[mode] for mode in modes],
        features=_ints(node, "nodes_featureids", count),
        thresholds=thresholds,
        yes=_ints(node, "nodes_truenodeids", count),
        no=_ints(node, "nodes_falsenodeids", count),
        nan_says_yes=nan_says_yes,
        members={},
    )


def _read_by_id(node: Node) -> tuple[list[int], _Branches, _Votes]:
    """The classifier and the regressor list branches and leaves together, each with a tree id and a node id."""
    branches = _branches_as_written(node, list(either_form(node, "nodes_modes").strings), "nodes_values")
    count = len(branches.signs)
    trees = _ints(node, "nodes_treeids", count)
    places: dict[int, dict[int, int]] = {tree: {} for tree in dict.fromkeys(trees)}
    for place, (tree, node_id) in enumerate(zip(trees, _ints(node, "nodes_nodeids", count), strict=True)):
        if places[tree].setdefault(node_id, place) != place:
            raise _malformed(f"tree {tree} has node {node_id} twice")

    def place_of(tree: int, node_id: int) -> int:
        try:
            return places[tree][node_id]
        except KeyError:
            raise _malformed(f"tree {tree} has no node {node_id}") from None

    def children(ids: list[int]) -> list[int]:
        entries = zip(trees, ids, branches.signs, strict=True)
        return [place_of(tree, node_id) if sign else 0 for tree, node_id, sign in entries]

    prefix = LEAF_PREFIXES[node.op_type]
    weights = numbers_in(node, f"{prefix}_weights")
    leaf_trees, leaf_ids, targets = (
        _ints(node, f"{prefix}_{name}", len(weights)) for name in ("treeids", "nodeids", "ids")
    )
    leaves = np.array(list(map(place_of, leaf_trees, leaf_ids)), np.int64)
    order = np.argsort(leaves, kind="stable")
    votes = _Votes(leaves[order], np.array(targets, np.int64)[order], weights[order])
    roots = [next(iter(tree.values())) for tree in places.values()]  # The first listed, as in ONNX Runtime.
    return roots, branches._replace(yes=children(branches.yes), no=children(branches.no)), votes


def _read_by_position(node: Node) -> tuple[list[int], _Branches, _Votes]:
    """TreeEnsemble lists its leaves apart. They get the places after the branches."""
    branches = _branches_as_written(node, numbers_in(node, "nodes_modes").tolist(), "nodes_splits")
    count = len(branches.signs)
    weights = numbers_in(node, "leaf_weights")

    def place_of(position: int, is_leaf: int = 0) -> int:
        if not 0 <= position < (len(weights) if is_leaf else count):
            raise _malformed(f"there is no {'leaf' if is_leaf else 'branch'} {position}")
        return count + position if is_leaf else position

    roots = list(map(place_of, node.ints_attribute("tree_roots")))
    if not roots:
        raise _malformed("tree_roots is empty")
    yes = list(map(place_of, branches.yes, _ints(node, "nodes_trueleafs", count)))
    no = list(map(place_of, branches.no, _ints(node, "nodes_falseleafs", count)))
    blanks = [0] * len(weights)
    with_leaves = branches._replace(
        signs=branches.signs + [""] * len(weights),
        features=branches.features + blanks,
        yes=yes + blanks,
        no=no + blanks,
        members=_members(node, branches.signs),
    )
    targets = np.array(_ints(node, "leaf_targetids", len(weights)), np.int64)
    return roots, with_leaves, _Votes(np.arange(len(weights)) + count, targets, weights)


def _members(node: Node, signs: list[str]) -> dict[int, Array]:
    """The set of each branch that asks for membership. The sets stand in one list, with a NaN after each."""
    askers = [place for place, sign in enumerate(signs) if sign == "in"]
    values = numbers_in(node, "membership_values").astype(numbers_in(node, "nodes_splits").dtype)
    sets = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
    if len(sets) < len(askers):
        raise _malformed("membership_values has too few sets")
    return {place: each[~np.isnan(each)] for place, each in zip(askers, sets, strict=False)}


def _depths(branches: _Branches) -> list[int]:
    """With a stack of its own, since a tree can be deeper than Python's."""
    unseen, on_the_path = -2, -1
    depths = [unseen if sign else 0 for sign in branches.signs]
    for start in range(len(depths)):
        path = [start] if depths[start] == unseen else []
        while path:
            place = path[-1]
            depths[place] = on_the_path
            yes, no = branches.yes[place], branches.no[place]
            if on_the_path in (depths[yes], depths[no]):
                raise _malformed("a branch leads back to itself")
            if depths[yes] == unseen:
                path.append(yes)
            elif depths[no] == unseen:
                path.append(no)
            else:
                depths[path.pop()] = 1 + max(depths[yes], depths[no])
    return depths
