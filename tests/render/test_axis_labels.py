import base64
import gzip
import re

import numpy as np
import onnx
import pytest

import onnx_explorer as ox
from onnx_explorer.render.results.subject_choice import subject_of
from onnx_explorer.render.tensor_view.axis_labels import AxisLabels

TOKENS = ["The", "<b>cat", "sat\n"]
# As many heads as tokens, and a cache that may be empty.
ATTENTION = """<ir_version: 10, opset_import: ["": 21]>
g (float[3, seq, 3] q, float[3, past, 3] cache) => (float[3, seq, total] scores) {
    keys = Concat<axis = 1>(cache, q)  turned = Transpose<perm = [0, 2, 1]>(keys)  scores = MatMul(q, turned) }"""


def traced(past=0):
    feeds = {"q": np.ones((3, 3, 3), np.float32), "cache": np.ones((3, past, 3), np.float32)}
    return ox.trace(onnx.parser.parse_model(ATTENTION), feeds)


def labelled_axes(trace, name, labels):
    found = subject_of(trace).checked_labels(labels).on(trace[name].shape, trace.model.value(name))
    return sorted(found)


@pytest.mark.parametrize("key", ["seq", "my tokens"])
def test_labels_follow_their_dimension_and_not_its_length(key):
    trace = traced()
    found = {name: labelled_axes(trace, name, {key: TOKENS}) for name in ("q", "turned", "scores")}
    assert found == {"q": [1], "turned": [2], "scores": [1, 2]}
    assert labelled_axes(traced(past=2), "scores", {key: TOKENS}) == [1]


def test_a_bare_array_is_labelled_by_axis_or_by_length():
    shape = (3, 3, 3)
    assert list(AxisLabels.of_shapes({-1: TOKENS, 0: TOKENS}, [shape]).on(shape)) == [2, 0]
    card = ox.explore(np.ones(shape), labels={"seq": TOKENS})._static_html()
    assert "axes 1, 2 by length alone" in card
    assert "&lt;b&gt;cat" in card
    assert "sat\\n" in card


@pytest.mark.parametrize("given", [np.array([TOKENS]), dict(enumerate(TOKENS)), map(str.encode, TOKENS)])
def test_labels_come_in_the_forms_that_people_have(given):
    assert AxisLabels.of_shapes({0: given}, [(3,)]).given[0][:2] == ("The", "<b>cat")


def test_an_export_has_its_own_labels_or_the_explorers(tmp_path):
    def contents(thing, **options):
        ox.export(thing, tmp_path / "page.html", **options)
        packed = max(re.findall(r"[\w+/=]+", (tmp_path / "page.html").read_text()), key=len)
        return gzip.decompress(base64.b64decode(packed)).decode()

    trace, labels = traced(), {"seq": TOKENS}
    assert "&lt;b&gt;cat" in contents(trace, labels=labels)
    assert "&lt;b&gt;cat" in contents(ox.explore(trace, labels=labels))
    assert "&lt;b&gt;cat" not in contents(trace)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"seq": ["a", "b"]}, "was 3 long in this run"),
        ({"sq": ["a", "b"]}, "seq = 3"),
        ({"seq": "cat"}, "Give a list"),
        ({"seq": [TOKENS, TOKENS]}, "one sample"),
        ({"seq": range(10**12)}, "the limit"),
        (TOKENS, "is a dict"),
    ],
)
def test_bad_labels_are_explained(labels, words):
    with pytest.raises(ox.Error, match=words):
        ox.explore(traced(), labels=labels)


def test_labels_that_fit_no_axis_of_an_array_are_refused():
    with pytest.raises(ox.Error, match=r"\[2, 4\]"):
        ox.explore({"a": np.ones((2, 4))}, labels={"seq": TOKENS})
