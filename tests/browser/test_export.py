import base64
import gzip
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import onnx_explorer as ox
from tests.support import models
from tests.support.cached_layers import cached_layers
from tests.support.harness import View

DIGITS = ox.sample("digits")


@pytest.fixture
def exported(page, tmp_path):
    def open_page(thing, **options):
        ox.export(thing, tmp_path / "page.html", **options)
        page.context.route(
            re.compile("^(?!file:|blob:|data:)"),
            lambda route: page.problems.append(route.request.url) or route.abort(),
        )
        page.goto((tmp_path / "page.html").as_uri())
        return View(page.locator("main")).shapes()

    return open_page


def test_a_page_from_disk_can_be_searched_and_stepped_through(exported):
    view = exported(ox.sample("transformer"))
    expect(view.page.locator("footer")).to_contain_text("holds previews of weights")
    assert "attention" in view.click("layers.0", 2).titles()
    view.find(r"layers\.1.*Softmax")
    expect(view.root.locator(".trail")).to_contain_text("layers.1")
    expect(view.panel.locator('[data-attribute="axis"]')).to_contain_text("-1")
    expect(view.find("head.weight").panel).to_contain_text(
        str(ox.sample("transformer").value("head.weight").numpy().max())
    )
    assert "embed" in view.press("transformer.onnx").press("Zoom in").titles()


def test_a_name_that_closes_a_script_stays_text(exported):
    proto = models.hostile_names()
    proto.graph.name = proto.graph.node[1].name = name = "</script></title><script>throw 1</script>"
    view = exported(proto).find("1</script>")
    expect(view.panel).to_contain_text(name)
    assert view.page.title() == name


def with_telling_names():
    """Names that hold one another, or are an operator's or a value's, in several cases and scripts."""
    proto = models.parse(
        """g (float[2] x, float[2] relu_in) => (float[2] y) <float[2] gate_w = {1, 2}> {
            [gate_last] a = Mul(x, gate_w)
            [gate] b = Relu(relu_in)
            [Gate] c = Neg(b)
            [neg] only_a_value = Add(a, c)
            [x] d = Abs(only_a_value)
            [unnamed] y = LeakyRelu(d) }"""
    )
    proto.graph.node[-1].name = "İÉ输入(ΟΔΟΣ)"
    return proto


SEARCHES = {
    "names": (
        with_telling_names,
        [
            *("gate", "Gate", "GATE", " gate_ ", "relu", "RELU", "elu", "neg", "x", "y", "only", "value"),
            *("İé", "输入(", "οδος", "^.$", "^gate$", "^only.*e$", "^(abs|mul)$", "x.abs", "^$", "q+", "zzz"),
        ],
    ),
    "scopes": (
        lambda: ox.sample("transformer"),
        ["softmax", "/", "weight", "layers.1", "_output_0", r"layers\.\d.*Soft", r"\d$", "input_ids", "[qk]"],
    ),
    "idioms": (lambda: ox.sample("transformer"), ["GELU", "LayerNorm", "Attention", "SiLU", "Soft(.+)"]),
    "titles": (
        lambda: ox.sample("transformer"),
        ["softmax layers.1", "1 feed", "attention", "gelu", "layers.0/attention", "matmul query"],
    ),
    "families": (cached_layers, ["past_key_values.*", "present key", "past 4"]),
    "bodies": (lambda: ox.sample("control_flow"), ["div", "then_branch", "blend", "step", "#", r"\w+/\w+/"]),
}


def listed_hits(view, query):
    """The count, and every row after scrolling to the end."""
    view.root.get_by_label("Search", exact=True).fill(query)
    rows, count = view.settle().root.locator(".hits > div"), None
    while count != rows.count():
        count = rows.count()
        view.root.locator(".hits").evaluate(
            "list => { list.scrollTop = list.scrollHeight; list.dispatchEvent(new Event('scroll')); }"
        )
        view.settle()
    return view.root.locator(".status").text_content(), rows.all_text_contents()


@pytest.mark.parametrize("name", SEARCHES)
def test_a_page_finds_what_the_kernel_finds(show, exported, name):
    make, queries = SEARCHES[name]
    live = show(ox.explore(make())).shapes()
    expected = {query: listed_hits(live, query) for query in queries}
    assert sum(bool(rows) for _, rows in expected.values()) >= len(queries) - 4
    offline = exported(make())
    assert {query: listed_hits(offline, query) for query in queries} == expected


def test_a_page_explains_a_bad_pattern_as_the_kernel_does(exported):
    status, rows = listed_hits(exported(DIGITS), "conv(")
    assert status.startswith("No name holds this text, and it is not a regular expression: ")
    assert rows == []


def test_a_page_says_that_it_cannot_match_operators(exported):
    status, _ = listed_hits(exported(DIGITS), "Relu(Conv(x))")
    assert "needs a kernel" in status


RESULTS = {
    "is wrong": lambda: ox.check(models.unsorted()),
    "By operator": lambda: ox.summary(DIGITS),
    "removed node": lambda: ox.diff(DIGITS, ox.edit.bypass_node(DIGITS, "relu1")),
    "The 8 comes from": lambda: ox.trace(models.baked_dimension(), np.ones((5, 2, 2), "f")),
    "Culprits": lambda: ox.compare(DIGITS, ox.edit.replace_weight(DIGITS, "conv1.bias", [0] * 8)),
    "a run, the median": lambda: ox.profile(DIGITS, runs=2),
}


@pytest.mark.parametrize("words", RESULTS)
def test_each_result_is_exported_with_its_marks(exported, words):
    view = exported(RESULTS[words]())
    expect(view.panel).to_contain_text(words)
    assert view.root.locator(".badge").count()


def test_previews_can_be_left_out(tmp_path):
    trace = ox.trace(DIGITS, ox.sample_feeds("digits"))
    secrets = [str(each.flat[0]) for each in (DIGITS.value("conv1.bias").numpy(), trace["logits"])]
    for previews in (True, False):
        ox.export(trace, tmp_path / "page.html", previews=previews)
        contents = gzip.decompress(
            base64.b64decode(re.search('gzip">(.*?)<', (tmp_path / "page.html").read_text())[1])
        ).decode()
        assert [each in contents for each in secrets] == [previews] * 2
        assert "raw_data" not in contents


def test_a_model_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("onnx_explorer.viewer.export.MOST_NODES", 5)
    with pytest.raises(ox.Error, match="up to 5 nodes"):
        ox.export(DIGITS, tmp_path / "page.html")


def test_a_family_of_inputs_opens_to_its_members_and_closes(exported):
    view = exported(cached_layers())
    expect(view.click("past_key_values.*").panel).to_contain_text("12 × float32[past, 4]")
    expect(view.find("past_key_values.4.key").box("past_key_values.5.value")).to_be_visible()
    assert "past_key_values.5.value" not in view.click("past_key_values.*", 2).titles()


def test_the_page_of_an_explorer_opens_on_what_it_shows(show, exported):
    explorer = ox.explore(ox.sample("transformer"))
    live = show(explorer).shapes().click("layers.1", 2, modifiers=["Shift"])
    explorer.selected = softmax = explorer.model.find("Softmax")[1].id
    live.sync()
    picture = explorer._picture
    view = exported(explorer)
    expect(view.root.locator(".trail")).to_contain_text("layers.1")
    expect(view.panel).to_contain_text(softmax)
    assert "Softmax" in view.titles()
    assert "embed" in view.press("transformer.onnx").titles()
    assert explorer._state.picture == picture


def test_a_page_lists_only_the_keys_that_work_in_it(show, exported):
    def listed(view):
        rows = view.press("Mouse and keys").root.locator(".help tr:visible")
        return dict(row.split("\t") for row in rows.all_inner_texts())

    live = listed(show(ox.explore(DIGITS)))
    assert live["Double-click, Enter, Space"] == "Open or close a group"
    offline = listed(exported(DIGITS))
    assert offline["Double-click, Enter, Space"] == "Step into a group"
    assert {"U, D", "N, P", "E"} <= set(live) - set(offline)
    assert {"/", "0", "Home"} <= set(offline) < set(live)


def test_links_in_a_page_stay_in_their_call(exported):
    view = exported(models.nested_calls()).find("second")
    view.page.keyboard.press("Enter")
    view.settle().find("late").page.keyboard.press("Enter")
    trail = view.settle().root.locator(".trail").text_content()
    assert "second (Outer)late (Inner)" in trail
    view.find("neg").panel.locator('[data-node="abs"]').first.click()
    expect(view.settle().panel).to_contain_text("Abs")
    assert view.root.locator(".trail").text_content() == trail


def test_a_hit_shows_the_part_of_a_long_name_that_matched(exported):
    proto = DIGITS.to_proto()
    proto.graph.node[0].name = f"{'before_' * 40}Needle{'_after' * 40}"
    view = exported(proto)
    listed_hits(view, "needle")
    mark = view.root.locator(".hits mark").first
    expect(mark).to_have_text("Needle")
    expect(mark).to_be_in_viewport(ratio=1)
