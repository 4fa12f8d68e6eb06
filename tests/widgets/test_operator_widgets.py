import onnx_explorer as ox
from tests.support.markup import Parsed, card_text


def test_typed_changes_and_mistakes():
    playground = ox.explore(ox.op("Conv"))
    boxes = {box.description: box for box in playground._controls.children}
    boxes["X shape"].value, boxes["B values"].value = "1×1×3×4", "−100"
    assert playground.outputs["Y"].tolist() == [[[[-46, -37]]]]
    for name, typed, message in (
        ("strides", "print(1)", "not a number"),
        ("W values", "1 2", "takes 9 values"),
        ("X shape", "3 4", "Conv"),
    ):
        before, boxes[name].value = boxes[name].value, typed
        assert playground.outputs is None
        assert message in Parsed(playground._view._markup).text
        boxes[name].value = before
    assert playground.outputs is not None


def test_the_browser_searches_and_filters():
    browser = ox.explore(ox.op())
    browser._query.value = "gelu"
    assert browser.selected.name == "Gelu"
    browser._domain.value = "com.microsoft"
    assert "com.microsoft.FastGelu" in browser._list.options
    assert "Gelu" not in browser._list.options


def test_a_box_is_rewritten_when_its_neighbour_changes():
    playground = ox.explore(ox.op("Transpose"))
    boxes = {box.description: box for box in playground._controls.children}
    boxes["data shape"].value = "2 x 2"
    assert (boxes["data shape"].value, boxes["data values"].value) == ("2, 2", "1, 2, 3, 4")
    assert playground.outputs["transposed"].tolist() == [[1, 3], [2, 4]]


def test_another_example_replaces_the_boxes_and_the_result():
    playground = ox.explore(ox.op("Transpose"))
    chooser, *old_boxes = playground._controls.children
    chooser.label = "transpose_default"
    assert all(box.comm is None for box in old_boxes)
    assert playground.outputs["transposed"].shape == (4, 3, 2)
    assert "float32[4, 3, 2]" in Parsed(playground._view._markup).text


def test_the_browser_shows_the_chosen_card_or_says_that_there_is_none():
    browser = ox.explore(ox.op())
    assert browser.selected.name in Parsed(browser._view._markup).text
    browser._list.value = "Gemm"
    assert "Gemm(A, B, C?" in Parsed(browser._view._markup).text
    browser._query.value = "no such words anywhere zzz"
    assert browser.selected is None
    assert Parsed(browser._view._markup).text == "No operator matches."


def test_both_leave_a_card_for_where_there_is_no_widget():
    assert "strides = 1, 1" in card_text(ox.explore(ox.op("Conv")))
    assert "com.microsoft" in card_text(ox.explore(ox.op()))
