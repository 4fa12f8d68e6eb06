import numpy as np
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support import models
from tests.support.ort_files import RUNTIME_OPTIMIZATIONS, save_as_ort


def cell(view, row, column=0):
    return view.root.locator(f'[data-cell="{row},{column}"]')


def test_the_grid_shows_exact_values(show):
    view = show(ox.explore([np.int64([[2**53 + 1, -(2**63)]]), np.float32([np.nan, -0.0, -np.inf, 1e-45])]))
    assert view.root.locator("td").all_text_contents() == ["9007199254740993", "-9223372036854775808"]
    view.root.locator("summary").nth(1).click()
    expect(view.root.locator(".grid").nth(1).locator("td")).to_have_text(["NaN", "-0.0", "-inf", "1e-45"])


def test_the_grid_reaches_any_cell_of_a_long_tensor(show):
    array = np.arange(20_000_000, dtype=np.float32)
    array[12_345_678] = np.nan
    view = show(ox.explore(array))
    view.root.get_by_title("Go to the first NaN").click()
    expect(view.root.locator(".readout")).to_have_text("[12345678] = NaN")
    view.root.locator(".grid").press("ArrowDown")
    expect(view.root.locator("td[aria-selected]")).to_have_text(str(array[12_345_679]))
    view.root.locator(".grid").evaluate("grid => { grid.scrollTop = grid.scrollHeight; }")
    expect(cell(view, 19_999_999)).to_be_in_viewport()
    view.root.get_by_title("Go to the minimum").click()
    expect(view.root.locator(".readout")).to_have_text("[0] = 0.0")
    assert max(view.sent) < 2e6


def test_the_grid_says_when_it_shows_only_a_part(show):
    view = show(ox.explore(np.zeros((2, 3000))))
    expect(view.root.locator(".extent")).to_contain_text("of 3,000 columns")
    shown = view.root.locator("td").count() // 2
    expect(view.root.locator(".extent")).to_have_text(f"{shown} of 3,000 columns. Click to scroll.")
    view.type("Slice", ":, :2")
    expect(view.root.locator("td")).to_have_count(4)
    expect(view.root.locator(".extent")).to_have_count(0)


def test_axes_sliders_and_the_slice_box(show):
    array = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)
    view = show(ox.explore(ox.to_ort_value(array)))
    view.root.get_by_label("Position on axis 0").fill("1")
    view.root.get_by_label("Rows").select_option("3")
    expect(cell(view, 4, 2)).to_have_text(str(array[1, 0, 2, 4]))
    view.type("Slice", "1, :, 2, ::-2")
    expect(cell(view, 2, 1)).to_have_text(str(array[1, 2, 2, 2]))
    assert view.root.locator("tr").first.locator("th").all_text_contents() == ["", "4", "2", "0"]
    expect(view.root.locator('[data-figure="min"] dd')).to_have_text(str(array[1, :, 2, ::-2].min()))
    expect(view.type("Slice", "print(1)").root.get_by_role("alert")).to_contain_text("not an index")


def test_the_heatmap_zooms_to_single_cells(show):
    array = np.zeros((3000, 2000), np.float32)
    array[1500, 1000] = np.nan
    view = show(ox.explore(array)).press("Heatmap")
    expect(view.root.locator(".legend")).to_contain_text("NaN")
    expect(view.root).to_contain_text("most extreme")
    for _ in range(10):
        view.press("Zoom into the heatmap")
    assert view.root.locator(".heatmap img").evaluate("image => image.naturalWidth") == 3
    view.root.locator(".heatmap").hover()
    expect(view.root.locator(".readout")).to_have_text("[1500, 1000] = NaN")


def test_tiles_images_and_the_log_switch(show):
    view = show(ox.explore(ox.sample_feeds("digits")["image"]))
    bar = view.root.locator(".bar").last
    before = float(bar.get_attribute("height"))
    view.press("log")
    assert float(bar.get_attribute("height")) > before
    expect(view.press("Image").root).to_contain_text("Grey, from 0 (dark) to 1 (bright)")
    expect(view.press("Tiles").root).to_contain_text("Tiles 1–10 of 10")
    view.root.locator(".mosaic").click(position={"x": 200, "y": 10})
    expect(view.root.get_by_label("Position on axis 0")).to_have_value("1")


def test_a_quantised_weight_reads_both_ways(show):
    view = show(ox.explore(ox.load(models.parse(RUNTIME_OPTIMIZATIONS)).value("w")))
    expect(view.root.locator("td")).to_have_text(["1", "2", "3"])
    view.press("Real values")
    expect(view.root.locator("td")).to_have_text(
        [str(np.float32(n - 128) * np.float32(0.1)) for n in (1, 2, 3)]
    )


def test_the_panel_shows_every_kind_of_attribute(show):
    view = show(ox.explore(models.every_attribute_kind())).shapes().find("plugin")

    def attribute(name):
        return view.panel.locator(f'[data-attribute="{name}"] .ox-value')

    expect(attribute("i")).to_have_text("9223372036854775807 INT64_MAX")
    expect(attribute("f")).to_have_text("0.1")
    expect(attribute("s")).to_have_text(r"b'\xff\x00\xfe'")
    attribute("i_list").get_by_label("Last page").click()
    expect(attribute("i_list")).to_contain_text("998, 999]")
    attribute("t").locator("summary").click()
    expect(attribute("t").locator("td").first).to_have_text("9007199254740993")
    attribute("g").get_by_role("button").click()
    assert view.settle().widget.selected == "plugin/g/inner"


def test_choosing_a_runtime_optimisation_highlights_its_nodes(show, tmp_path):
    view = show(ox.explore(save_as_ort(models.parse(RUNTIME_OPTIMIZATIONS), tmp_path, True))).shapes()
    view.press("ConvActivationFusion").press("Fit")
    assert sorted(view.root.locator(".box:not(.dim) > title").all_text_contents()) == ["c", "r"]


def test_a_grid_that_loads_while_it_is_hidden_keeps_its_rows(show):
    """JupyterLab hides its page for less than a frame when the theme changes."""
    view = show(ox.explore(np.zeros((100, 2))))
    rows = view.root.locator("tr").count()
    view.root.locator(".grid").evaluate(
        """grid => {
            grid.style.display = "none";
            grid.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowDown"}));
            grid.style.display = "";
        }"""
    )
    expect(view.root.locator(".readout")).to_have_text("[1, 0] = 0.0")
    assert view.root.locator("tr").count() == rows > 2


def test_labels_head_the_grid_and_the_heatmap_through_a_slice(show):
    tokens = ["The", "<b>", "cat", "sat"]
    view = show(ox.explore(np.arange(16).reshape(4, 4), labels={"seq": tokens}))
    view.type("Slice", "1:, ::-2")
    expect(view.root.locator("th")).to_have_text(["", "sat", "<b>", "<b>", "cat", "sat"])
    cell(view, 1, 0).click()
    expect(view.root.locator(".readout")).to_have_text("[2, 3] “cat”, “sat” = 11")
    view.root.get_by_role("button", name="Heatmap").click()
    expect(view.root.locator(".ruler.down span")).to_have_text(tokens[1:])
    expect(view.root.locator(".ruler.across span")).to_have_text(["sat", "<b>"])
