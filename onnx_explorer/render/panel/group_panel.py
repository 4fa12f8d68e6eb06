"""The description of a group."""

from markupsafe import Markup

from onnx_explorer.patterns.port_families import PortFamily
from onnx_explorer.render.markup import facts, heading, join, muted, section, source, tag
from onnx_explorer.render.page import Page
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
            facts([("In", _path_to(group)), ("Nodes", nodes), ("Parameters", f"{tally.parameters:,}")]),
            remarks,
            section("Inputs", port_list(group.takes, page)),
            section("Outputs", port_list(group.gives, page)),
            section("Operators", operator_table(tally.operators, tally.examples, page)),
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


def _path_to(group: Item) -> str:
    """The names of the groups around it, from the outside in, without the model's."""
    names = [outer.name for outer in group.ancestors() if outer.parent and outer.name]
    return "/".join(reversed(names))


def _extraction(group: Item) -> Markup:
    """The call that makes a model of a group."""
    if not group.gives or not all(value.graph.is_main for value in group.gives):
        return muted("Only a group of the main graph that gives something can be a model.")
    inputs = [value.id for value in group.takes]
    outputs = [value.id for value in group.gives]
    return source(f"ox.extract(\n    model,\n    inputs={inputs!r},\n    outputs={outputs!r},\n)")
