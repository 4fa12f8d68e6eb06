"""One decision tree as a diagram that grows downward, so that it fits the panel at any number of leaves."""

from collections import deque
from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.model.decision_trees import Branch, Ensemble, Leaf
from onnx_explorer.model.ensembles import class_labels
from onnx_explorer.model.graph import Node
from onnx_explorer.patterns.feature_names import feature_names
from onnx_explorer.render.markup import join, muted, tag
from onnx_explorer.render.page import Page
from onnx_explorer.scene.metrics import printable
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.wording import listing, plural, shorten

_BRANCHES_AT_ONCE = 31
_LONGEST_NAME = 80
_MOST_MEMBERS = 200
_MOST_VOTES = 10


class TreeDiagrams:
    """Draws the trees of one node, in the names of its features and classes."""

    def __init__(self, node: Node, ensemble: Ensemble, page: Page) -> None:
        self._ensemble = ensemble
        self._page = page
        self.features = feature_names(node.input_at(0))
        self._labels = class_labels(node)
        targets = ensemble.targets
        self._has_one_output = not self._labels and targets == [0]
        # With two classes and weights for only one, they are the second class's score, whatever id they have.
        self._scores_second_class = len(self._labels) == 2 and len(targets) == 1

    def feature_name(self, feature: int) -> str:
        return _named(self.features, feature) or f"feature {feature}"

    def diagram(self, root: int) -> Markup:
        return tag("div.tree", self._from(root))

    def _from(self, top: int) -> Markup:
        """The levels nearest to `top`. A live page draws what lies below them when it is opened."""
        return self._drawn(top, (), self._paths_to_draw(top))

    def _paths_to_draw(self, top: int) -> set[tuple[bool, ...]]:
        """The answers that lead to each of the nearest branches. Places would not do: one can be reached twice."""
        paths: set[tuple[bool, ...]] = set()
        waiting: deque[tuple[int, tuple[bool, ...]]] = deque([(top, ())])
        while waiting and len(paths) < _BRANCHES_AT_ONCE:
            place, path = waiting.popleft()
            branch = self._ensemble.at(place)
            if isinstance(branch, Branch):
                paths.add(path)
                waiting += [(branch.yes, (*path, True)), (branch.no, (*path, False))]
        return paths

    def _drawn(self, place: int, path: tuple[bool, ...], paths: set[tuple[bool, ...]]) -> Markup:
        part = self._ensemble.at(place)
        if isinstance(part, Leaf):
            return tag("span.leaf", self._votes(part))
        if path not in paths:
            words = plural(self._ensemble.depths[place], "more level")
            if not self._page.is_live:
                return muted(words)
            return self._page.later(words, lambda: self._from(place))
        yes = tag("li", tag("span.answer", "yes "), self._drawn(part.yes, (*path, True), paths))
        no = tag("li", tag("span.answer", "no "), self._drawn(part.no, (*path, False), paths))
        return tag("span.question", self._question(part)) + tag("ul", yes, no)

    def _question(self, branch: Branch) -> str:
        operands = listing(exact_list(branch.operands), _MOST_MEMBERS)
        if branch.sign == "in":
            operands = f"{{{operands}}}"
        words = f"{self.feature_name(branch.feature)} {branch.sign} {operands}"
        return f"{words} or NaN" if branch.nan_says_yes else words

    def _votes(self, leaf: Leaf) -> Markup:
        """The heaviest first. Classes that get 0 are left out, unless all do."""
        votes = list(zip(leaf.targets.tolist(), leaf.weights.tolist(), exact_list(leaf.weights), strict=True))
        if self._labels:
            votes = [vote for vote in votes if vote[1]] or votes
            votes.sort(key=lambda vote: -vote[1])
        lines = [tag("div", self._target_name(target), words) for target, _, words in votes[:_MOST_VOTES]]
        if len(votes) > _MOST_VOTES:
            lines.append(tag("div.muted", f"and {len(votes) - _MOST_VOTES:,} more"))
        return join(lines) or muted("nothing")

    def _target_name(self, target: int) -> Markup:
        if self._has_one_output:
            return Markup()
        if not self._labels:
            return tag("strong", f"target {target}: ")
        label = _named(self._labels, 1 if self._scores_second_class else target)
        return tag("strong", f"class {label or f'at {target}'}: ")


def _named(names: Sequence[str], position: int) -> str:
    if 0 <= position < len(names):
        return printable(shorten(names[position], _LONGEST_NAME))
    return ""
