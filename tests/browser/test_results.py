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
    expect(view.root.locator(".corner")).to_contain_text("Share of parameters")


def test_a_diff_shows_both_models_in_one_graph(show):
    before = ox.sample("digits")
    after = ox.edit.replace_weight(ox.edit.bypass_node(before, "relu1"), "classify.bias", np.zeros(10, "f"))
    view = show(ox.explore(ox.diff(before, after))).shapes()
    assert badges(view) == {"Relu": "removed", "Gemm": "changed"}
    view.click("Gemm")
    expect(view.panel.locator("td[data-cell]").first).to_have_text(
        str(-float(before.value("classify.bias").numpy()[0]))
    )
