import pytest

import onnx_explorer as ox
from tests.support.stack import stack
from tests.viewer.test_explorer_state import state_of


def without_names(model):
    proto = model.to_proto()
    for node in proto.graph.node:
        node.name = ""
    return ox.load(proto)


@pytest.mark.parametrize("which", [0, 2, -1])
@pytest.mark.parametrize("prepare", [lambda model: model, without_names])
def test_a_removed_node_is_drawn_under_the_node_that_fed_it(prepare, which):
    before = prepare(ox.load(stack(300, flat=True)))
    gone = [node for node in before.walk() if node.op_type == "Softmax"][which]
    after = ox.edit.bypass_node(before, gone.id)
    state = state_of(ox.diff(before, after))
    (removed,) = [node for node in state.model.walk() if node.id not in after.nodes_by_id]
    assert removed.op_type == "Softmax"
    assert all(state.model.node(node.id).op_type == node.op_type for node in after.walk())

    def box_of(node):
        state.navigator.choose(node)
        return next(box for box in state.scene.boxes if box.item.key == state.selection["key"])

    box_of(removed)  # Both are open before either is measured.
    above, below = box_of(removed.inputs[0].producer), box_of(removed)
    assert 0 < below.y - above.y < 150
    assert abs(below.x - above.x) < 250
