"""The side panel for whatever is selected."""

from markupsafe import Markup

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.render.markup import join, section, tag
from onnx_explorer.render.page import Page
from onnx_explorer.render.panel.group_panel import describe_family, describe_group
from onnx_explorer.render.panel.listings import node_list
from onnx_explorer.render.panel.node_panel import describe_node
from onnx_explorer.render.panel.value_panel import describe_value
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.scene.outline import Item


def describe_selection(subject: Subject, item: Item | None, part: Node | Value | None, page: Page) -> Markup:
    """`item` is the box that shows `part`, or a group that is selected as such."""
    if isinstance(part, Value):
        return describe_value(part, page, subject.about(part, page))
    if item is None:
        return subject.overview(page)
    if item.family:
        return describe_family(item.family, item.kind, page)
    actions = page.group_actions(item.key) if item.kind == "group" else None
    if part is None:
        return join([actions, describe_group(item, page, subject.about_group(item, page))])
    description = describe_node(part, page, subject.about(part, page), subject.operands(part, page))
    if item.node and item.node is not part:
        host = page.link(item.node, item.node.op_type)
        return description + tag("p.muted", "Folded into ", host, " in the picture.")
    folded = item.units[0].folded
    title = f"Folded into this node ({len(folded):,})"
    return join([actions, description, section(title, node_list(folded, page), is_open=False)])
