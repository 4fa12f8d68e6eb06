import itertools
import re

import pytest
from onnx import defs

import onnx_explorer as ox
from onnx_explorer.render.word_diff import word_diff
from tests.support.markup import Parsed


@pytest.mark.parametrize(
    ("name", "version", "sentence"),
    [
        ("Resize", 13, "coordinate_transformation_mode can no longer be 'tf_half_pixel_for_nn'."),
        ("Resize", 19, "coordinate_transformation_mode can also be 'half_pixel_symmetric'."),
        ("Resize", 11, "scales is input 2, not 1."),
        ("Pad", 19, "mode can also be 'wrap'."),
        ("Pow", 12, "Y need not have the type of X."),
        ("Pow", 15, "Y can also be bfloat16."),
        ("Flatten", 11, "axis can be negative, to count from the back."),
        ("Squeeze", 11, "axes can be negative, to count from the back."),
        ("Split", 11, "axis can be negative, to count from the back."),
        ("Cast", 6, "to is INT, not STRING."),
        ("Bernoulli", 22, "input can also be bfloat16."),
        ("Relu", 13, "Also takes bfloat16."),
        ("Dropout", 10, "mask can also be bool."),
        ("BatchNormalization", 14, "The input mean is now called input_mean."),
        ("Scatter", 11, "Withdrawn."),
        ("Affine", 10, "Withdrawn."),
    ],
)
def test_a_real_change_is_named(name, version, sentence):
    assert sentence in ox.op(name).changes[version]


def test_new_markup_is_no_change():
    assert ox.op("Resize").changes[19] == (
        "coordinate_transformation_mode can also be 'half_pixel_symmetric'.",
        "The description of coordinate_transformation_mode changed.",
    )


def types_by_name(schema):
    constraints = {each.type_param_str: set(each.allowed_type_strs) for each in schema.type_constraints}
    return {each.name: constraints.get(each.type_str, {each.type_str}) for each in schema.inputs}


def test_no_change_of_a_type_or_an_attribute_goes_untold():
    schemas = sorted(
        defs.get_all_schemas_with_history(), key=lambda it: (it.domain, it.name, it.since_version)
    )
    for old, new in itertools.pairwise(schemas):
        if (old.domain, old.name) != (new.domain, new.name) or new.deprecated:
            continue
        revision = ox.op(new.name, domain=new.domain).history[new.since_version]
        told = " ".join(revision.sentences)
        before, after = types_by_name(old), types_by_name(new)
        for name in before.keys() & after.keys():
            if before[name] != after[name]:
                assert re.search("takes|can also be|can no longer be", told), (new.name, told)
        for name in old.attributes.keys() & new.attributes.keys():
            was, now = old.attributes[name], new.attributes[name]
            if (was.type, was.default_value, was.required) != (now.type, now.default_value, now.required):
                assert name in told, (new.name, told)
            if re.sub(r"<br/>|\W", "", was.description) != re.sub(r"<br/>|\W", "", now.description):
                assert name in [each.subject for each in revision.rewordings]


def test_a_diff_marks_what_went_and_came_and_keeps_text_as_text():
    diff = word_diff(("in", "the", "range", "[0,", "R]"), ("in", "the", "range", "<b>", "R]"))
    assert re.findall(r"<(del|ins)[^>]*>(.*?)</", diff) == [("del", "[0,"), ("ins", "&lt;b&gt;")]
    assert Parsed(str(diff)).text.split() == ["in", "the", "range", "[0,", "<b>", "R]"]


def test_a_diff_leaves_out_long_unchanged_stretches():
    same = tuple(f"word{number}" for number in range(100))
    words = Parsed(word_diff((*same, "old", *same), (*same, "new", *same))).text.split()
    assert words == ["[…]", *same[-10:], "old", "new", *same[:10], "[…]"]
