import numpy as np
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support import models


def badges(view):
    boxes = view.root.locator(".box:has(.badge)").all()
    return {box.locator("text.title").text_content(): box.locator(".badge").text_content() for box in boxes}


def test_typed_sizes_reach_the_edges(show):
    view = show(ox.explore(ox.sample("transformer"))).shapes()
    expect(view.root.locator(".label").first).to_have_text("batch×seq×32")
    view.type("seq", "17")
    expect(view.root.locator(".label").first).to_have_text("batch×17×32")
    expect(view.box("logits")).to_contain_text("float32[batch, 17, 100]")
    expect(view.type("seq", "many").root.locator(".notice")).to_contain_text("not a size")


def test_a_size_that_the_model_cannot_take_is_marked(show):
    assert badges(show(ox.explore(models.baked_dimension())).shapes().type("seq", "5")) == {
        "Reshape": "error"
    }


def test_a_report_marks_closed_groups_and_leads_to_the_node(show):
    proto = ox.sample("transformer").to_proto()
    next(node for node in proto.graph.node if node.op_type == "Gelu").op_type = "GELU"
    view = show(ox.explore(ox.check(proto))).shapes()
    assert badges(view) == {"layers.0": "error"}
    view.press("/layers.0/feed_forward/Gelu")
    assert badges(view) == {"GELU": "error"}
    expect(view.panel).to_contain_text("Did you mean 'Gelu'")


def test_a_summary_colours_by_the_chosen_measure(show):
    view = show(ox.explore(ox.summary(ox.sample("digits"))))
    assert badges(view)["Gemm"] == "640"
    assert badges(view.press("Parameters"))["Gemm"] == "650"
    expect(view.root.locator(".key")).to_contain_text("Share of parameters")


def test_a_diff_shows_both_models_in_one_graph(show):
    before = ox.sample("digits")
    after = ox.edit.replace_weight(ox.edit.bypass_node(before, "relu1"), "classify.bias", np.zeros(10, "f"))
    view = show(ox.explore(ox.diff(before, after))).shapes()
    assert badges(view) == {"Relu": "removed", "Gemm": "changed"}
    view.click("Gemm")
    expect(view.panel.locator("td[data-cell]").first).to_have_text(
        str(-float(before.value("classify.bias").numpy()[0]))
    )


def test_the_run_button_traces_with_the_typed_sizes(show):
    view = show(ox.explore(ox.sample("digits"))).shapes().type("batch", "3").press("Run")
    expect(view.panel).to_contain_text("The feeds were generated")
    view.root.locator('.edge[data-value="logits"] .label').click()
    expect(view.panel).to_contain_text("float32[3, 10] · 30 elements")
    assert len(badges(view)) > 5


def test_a_failure_opens_on_its_node_and_the_run_can_be_stepped(show):
    view = show(ox.explore(ox.trace(models.baked_dimension(), np.full((5, 2, 2), 7, "f"))))
    assert (view.widget.selected, badges(view)["Reshape"]) == ("reshape", "failed")
    expect(view.panel).to_contain_text("'baked'")
    assert view.press("‹ Previous").widget.selected == "relu"
    expect(view.panel.locator("td[data-from]").first).to_have_text("7")


def test_a_slider_steps_through_the_passes_of_a_loop(show):
    trace = ox.trace(ox.sample("control_flow"), ox.sample_feeds("control_flow"))
    view = show(ox.explore(trace)).find("divide")
    view.panel.locator('[data-control="pass"]').fill("2")
    expect(view.panel.locator("td[data-from]").first).to_have_attribute("title", str(trace["quotient"][2][0]))


def test_a_comparison_ranks_and_shows_both_sides(show):
    a = ox.sample("digits")
    b = ox.edit.replace_weight(a, "classify.bias", a.value("classify.bias").numpy() + 1)
    view = show(ox.explore(ox.compare(a, b, ox.sample_feeds("digits")))).shapes()
    assert list(badges(view)) == ["Gemm"]
    assert view.press("classify").widget.selected == "classify"
    difference = view.panel.locator(".tensor").first
    assert abs(float(difference.locator("td[data-cell]").first.text_content()) - 1) < 1e-5
    assert difference.locator(".summary .tabs button").all_text_contents() == [
        "Difference",
        "Reference",
        "Compared",
    ]


def test_a_profile_marks_times_and_fused_nodes(show):
    marks = badges(show(ox.explore(ox.profile(ox.sample("digits"), runs=3))).shapes())
    assert (marks["Conv 3×3"][-1], marks["Relu"]) == ("s", "fused")


def test_a_run_can_be_stopped(show):
    view = show(ox.explore(models.endless_loop())).shapes()
    view.root.get_by_role("button", name="Run", exact=True).click()
    view.press("Stop")
    assert ox.run(ox.sample("digits")).engine == "onnxruntime"
