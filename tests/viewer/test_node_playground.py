import numpy as np
import pytest

import onnx_explorer as ox
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.steps import finish
from onnx_explorer.viewer import commands
from onnx_explorer.viewer.explorer_state import ExplorerState
from tests.support.panels import press


def do(state, command):
    return finish(state.answering(command))


def tried(state, node):
    """The outputs in the playground, and what it says of their origin."""
    do(state, commands.Select(node=node))
    press(state, "Try in the playground")
    return state.playground.state.trial.outputs, state.selection["playground"]["origin"]


@pytest.mark.parametrize("sample", ["transformer", "control_flow"])
def test_each_operator_of_a_plain_model_runs_in_the_playground(sample):
    model = ox.sample(sample)
    state = ExplorerState(subject_of(model))
    for node in {node.op_type: node for node in model.nodes_by_id.values() if node.schema}.values():
        assert tried(state, node.id)[0], (node, state.playground.state.trial.findings)


def test_a_loop_that_uses_outer_values_and_a_function_gives_what_it_gave_in_the_run():
    trace = ox.trace(ox.sample("control_flow"), ox.sample_feeds("control_flow"))
    outputs, origin = tried(ExplorerState(subject_of(trace)), "newton")
    for value, found in zip(trace.model.node("newton").makes, outputs.values(), strict=True):
        np.testing.assert_allclose(found, trace[value], rtol=1e-6)
    assert "this run" in origin


def test_a_node_that_no_run_reaches_gets_made_up_values_and_says_so():
    model = ox.parse("""g (float[n, 500] x) => (float[n, 500] y) <float[n, 500] a> {
        [odd] a = Unheard(x) \n [soft] y = Softmax<axis = 0>(a) }""")
    state = ExplorerState(subject_of(model))
    outputs, origin = tried(state, "soft")
    np.testing.assert_allclose(outputs["output"].sum(axis=0), 1, rtol=1e-6)
    assert "made up" in origin
    do(state, commands.Select(node="odd"))
    assert "playground" not in state.panel


def test_its_form_is_filled_through_the_explorer_until_it_is_closed():
    data = np.arange(6, dtype="f").reshape(2, 3)
    model = ox.parse('g (float[2, 3] x) => (float[3, 2] y) { ["<b>"] y = Transpose(x) }')
    state = ExplorerState(subject_of(ox.trace(model, data)))
    outputs, origin = tried(state, "<b>")
    assert (outputs["transposed"].tolist(), "<b>" in origin) == (data.T.tolist(), False)
    fill = commands.InPlayground("fill", {"label": "perm", "value": "0, 1"})
    do(state, fill)
    assert state.playground.state.trial.outputs["transposed"].tolist() == data.tolist()
    do(state, commands.ClosePlayground())
    assert (state.selection["playground"], state.selected_id) == (None, "<b>")
    with pytest.raises(ox.Error, match="has been closed"):
        do(state, fill)
