"""The description of a group."""

from collections import Counter

from markupsafe import Markup

from onnx_explorer.model.traversal import nodes_within
from onnx_explorer.patterns.port_families import PortFamily
from onnx_explorer.render.markup import facts, heading, join, muted, section, source, tag
from onnx_explorer.render.page import Page, breakable
from onnx_explorer.render.panel.listings import operator_table, port_list, value_list
from onnx_explorer.scene.outline import Item


def describe_group(group: Item, page: Page, remarks: Markup | None = None) -> Markup:
    """`remarks` are what a result has to say about the group."""
    tally = group.tally
    nodes = f"{group.count:,}"
    if tally.folded:
        nodes += f", of which {tally.folded:,} folded"
    return join(
        [
            heading(group.title, "group"),
            facts(
                [("Id", breakable(group.group_id)), ("Nodes", nodes), ("Parameters", f"{tally.parameters:,}")]
            ),
            remarks,
            section("Inputs", port_list(group.takes, page)),
            section("Outputs", port_list(group.gives, page)),
            section("Operators", _operators(group, page)),
            section("Weights", value_list(tally.weights, page)),
            page.later("As a model of its own", lambda: _extraction(group)),
        ]
    )


def describe_family(family: PortFamily, side: str, page: Page) -> Markup:
    return join(
        [
            heading(family.title, f"{side}s"),
            tag("p.type", family.in_words(page.types.of)),
            section("Members", value_list(family.members, page)),
        ]
    )


def _operators(group: Item, page: Page) -> Markup:
    """With those of the bodies and functions in it."""
    tally = group.tally
    inner = nodes_within(unit.node for unit in group.units)
    counts = tally.operators + Counter(node.op_type for node in inner)
    return operator_table(counts, {node.op_type: node for node in inner} | tally.examples, page)


def _extraction(group: Item) -> Markup:
    """The call that makes a model of a group."""
    if not group.gives or not all(value.graph.outermost.is_main for value in group.gives):
        return muted("Only a group outside functions that gives something can be a model.")
    if group.ids and group.ids.tree.is_folded:  # `ox.groups` knows only that picture's ids.
        return source(f"ox.extract(model, group={group.group_id!r})")
    inputs = [value.id for value in group.takes]
    outputs = [value.id for value in group.gives]
    return source(f"ox.extract(\n    model,\n    inputs={inputs!r},\n    outputs={outputs!r},\n)")
