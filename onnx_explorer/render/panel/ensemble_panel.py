"""The description of a tree ensemble: its size, the features that it asks about, and its trees."""

import statistics

from markupsafe import Markup

from onnx_explorer.errors import Error
from onnx_explorer.model import ensembles
from onnx_explorer.model.decision_trees import Ensemble, read_ensemble
from onnx_explorer.model.graph import Node
from onnx_explorer.render.markup import facts, join, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.bar_charts import Bar, bar_table
from onnx_explorer.render.panel.tree_diagram import TreeDiagrams
from onnx_explorer.scene.overlay import BLUE
from onnx_explorer.tensors.exact import exact_list
from onnx_explorer.wording import listing, plural

_ROWS = 10  # in each level of the list of trees


def describe_ensemble(node: Node, page: Page) -> Markup:
    """Nothing for another kind of node."""
    if not ensembles.is_ensemble(node):
        return Markup()
    try:
        ensemble = read_ensemble(node)
        size = _main_facts(node, ensemble, page)
    except Error as error:
        return tag("div.problem", str(error))
    diagrams = TreeDiagrams(node, ensemble, page)
    parts = [size, section("Features", _feature_chart(ensemble, diagrams, page))]
    if page.shows_values:
        parts.append(_trees(ensemble, diagrams, page))
    return join(parts)


def _main_facts(node: Node, ensemble: Ensemble, page: Page) -> Markup:
    depths = [ensemble.depths[root] for root in ensemble.roots]
    depth = f"{max(depths):,}"
    if min(depths) < max(depths):
        depth = f"{min(depths):,} to {depth}, {statistics.fmean(depths):.1f} on average"
    return facts(
        [
            ("Trees", f"{len(depths):,}"),
            ("Depth", depth),
            ("Leaves", f"{ensemble.leaf_count:,}"),
            ("Parameters", f"{ensembles.tree_parameters(node):,} thresholds and leaf weights"),
            ("Classes", listing(ensembles.class_labels(node))),
            ("Result", _how_leaves_combine(node, page)),
        ]
    )


def _how_leaves_combine(node: Node, page: Page) -> str:
    steps = [f"{ensembles.aggregate_of(node).lower()} of the leaves reached"]
    base = ensembles.base_values(node)
    if base.any():
        steps.append(f"plus [{listing(exact_list(base))}]" if page.shows_values else "plus base values")
    transform = ensembles.transform_of(node)
    if transform != "NONE":
        steps.append(f"then {transform.lower()}")
    return ", ".join(steps)


def _feature_chart(ensemble: Ensemble, diagrams: TreeDiagrams, page: Page) -> Markup:
    uses = ensemble.feature_uses()
    total = uses.total()
    bars = [
        Bar(diagrams.feature_name(feature), count / total, [f"{count:,}", f"{count / total:.1%}"])
        for feature, count in uses.most_common()
    ]
    chart = bar_table(["Feature", "Splits", "Share"], bars, page, size=6, colour=BLUE)
    unused = [diagrams.feature_name(at) for at in range(len(diagrams.features)) if at not in uses]
    if unused:
        chart += tag("div.muted", f"Never used: {listing(unused)}")
    return chart


def _trees(ensemble: Ensemble, diagrams: TreeDiagrams, page: Page) -> Markup:
    """The first is open. The others are in nested tens, so any of thousands is a few clicks away."""

    def one(number: int) -> Markup:
        root = ensemble.roots[number]
        title = f"Tree {number:,} · depth {ensemble.depths[root]:,}"
        return page.later(title, lambda: diagrams.diagram(root), is_open=number == 0)

    def some(numbers: range) -> Markup:
        if len(numbers) == 1:
            return one(numbers[0])
        return page.later(f"Trees {numbers[0]:,}–{numbers[-1]:,}", lambda: tag("div.trees", rows(numbers)))

    def rows(numbers: range) -> Markup:
        step = 1
        while step * _ROWS < len(numbers):
            step *= _ROWS
        starts = range(numbers.start // step * step, numbers.stop, step)
        return join(some(range(max(at, numbers.start), min(at + step, numbers.stop))) for at in starts)

    others = range(1, len(ensemble.roots))
    if not others:
        return one(0)
    if page.is_live:
        return one(0) + some(others)
    return one(0) + tag("div.muted", f"And {plural(len(others), 'more tree')}, which ox.explore shows.")
