import onnx_explorer as ox
from tests.support.markup import Parsed


def fill(widget, label, value):
    request = {"id": "1", "method": "fill", "arguments": {"label": label, "value": value}}
    return widget._responder.reply_to(request)


def field(widget, label):
    return next(each for each in widget._fields if each["label"] == label)


def test_typed_changes_and_mistakes():
    playground = ox.explore(ox.op("Conv"))
    fill(playground, "X shape", "1×1×3×4")
    fill(playground, "B values", "−100")
    assert playground.outputs["Y"].tolist() == [[[[-46, -37]]]]
    for name, typed, message in (
        ("strides", "print(1)", "not a number"),
        ("W values", "1 2", "takes 9 values"),
        ("X shape", "3 4", "Conv"),
    ):
        before = field(playground, name)["value"]
        fill(playground, name, typed)
        assert playground.outputs is None
        assert message in Parsed(playground._markup).text
        fill(playground, name, before)
    assert playground.outputs is not None


def test_the_browser_searches_and_filters():
    browser = ox.explore(ox.op())
    fill(browser, "Search", "gelu")
    assert browser.selected.name == "Gelu"
    fill(browser, "Domain", "com.microsoft")
    assert "com.microsoft.FastGelu" in field(browser, "Operators")["options"]
    assert "Gelu" not in field(browser, "Operators")["options"]
    assert "changed meanwhile" in fill(browser, "Operators", "Gelu")["error"]


def test_a_box_is_rewritten_when_its_neighbour_changes():
    playground = ox.explore(ox.op("Transpose"))
    fill(playground, "data shape", "2 x 2")
    assert field(playground, "data shape")["value"] == "2, 2"
    assert field(playground, "data values")["value"] == "1, 2, 3, 4"
    assert playground.outputs["transposed"].tolist() == [[1, 3], [2, 4]]


def test_another_example_replaces_the_boxes_and_the_result():
    playground = ox.explore(ox.op("Transpose"))
    fill(playground, "Example", "transpose_default")
    assert field(playground, "data shape")["value"] == "2, 3, 4"
    assert playground.outputs["transposed"].shape == (4, 3, 2)
    assert "float32[4, 3, 2]" in Parsed(playground._markup).text


def test_the_browser_shows_the_chosen_card_or_says_that_there_is_none():
    browser = ox.explore(ox.op())
    assert browser.selected.name in Parsed(browser._markup).text
    fill(browser, "Operators", "Gemm")
    assert "Gemm(A, B, C?" in Parsed(browser._markup).text
    fill(browser, "Search", "no such words anywhere zzz")
    assert browser.selected is None
    assert Parsed(browser._markup).text == "No operator matches."


def test_both_leave_a_card_for_where_there_is_no_widget():
    assert "strides = 1, 1" in Parsed(ox.explore(ox.op("Conv"))._static_html()).text
    assert "com.microsoft" in Parsed(ox.explore(ox.op())._static_html()).text
