"""PyTorch's `x[arange(batch), i]`, which is exported as a Gather from the flattened x at `arange(batch) * stride + i`.

With a batch of 1 the first term is 0, and every sample would get the first one's row. Attention masks are made so.
"""

from onnx_explorer.edit.freeing.size_plan import COUNTING
from onnx_explorer.edit.freeing.size_site import Site
from onnx_explorer.edit.freeing.size_tracks import Formula, Track
from onnx_explorer.model.graph import Node


def follow_row_numbers(site: Site) -> None:
    """At the Mul, where the export has kept it."""
    rows, batches = site.node.input_at(0), site.freed_sizes(1)
    if not (rows and rows.is_constant and batches and site.shape(0) and site.sizes(0) == [Track.fixed(0)]):
        return
    sums = [user for user in _users(site.node) if user.op_type == "Add"]
    if any(_takes_from_flattened(user) for each in sums for user in _users(each)):
        site.stretch(0, 0, batches[0], COUNTING)


def follow_row_offsets(site: Site) -> None:
    """At the Gather, where the whole sum has been folded into a constant."""
    data, indices, value = site.shape(0), site.shape(1) or [], site.node.input_at(1)
    if not (data and len(indices) > 1 and value and value.is_constant and _takes_from_flattened(site.node)):
        return
    stride = data[0].old // max(indices[0].old, 1)
    for batch in site.freed_sizes(indices[0].old):
        if site.holds_int64(1) and Formula((batch,), stride).track == data[0]:
            site.doubt("its indices were taken to pick the same places from each row")
            site.stretch(1, 0, batch, (stride,))
            return


def _users(node: Node) -> list[Node]:
    return [user for value in node.makes for user in value.consumers]


def _takes_from_flattened(node: Node) -> bool:
    table = node.input_at(0)
    if node.op_type != "Gather" or node.int_attribute("axis", 0) or table is None or table.producer is None:
        return False
    return table.producer.op_type == "Flatten"
