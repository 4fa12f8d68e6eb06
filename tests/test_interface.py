"""docs/interface.md is the contract, so the code is held to it."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import onnx_explorer as ox

DOCS = Path(__file__).parent.parent / "docs"
MANUAL = (DOCS / "interface.md").read_text(encoding="utf-8")
EDITS = (
    (DOCS / "editing.md").read_text(encoding="utf-8").partition("| In `ox.edit` |")[2].partition("\n\n")[0]
)
OPTIONS = re.findall(r"^\| `(\w+)`", MANUAL.partition("| Option |")[2].partition("\n\n")[0], re.MULTILINE)
CLASSES = [getattr(ox, name) for name in ox.__all__ if hasattr(getattr(ox, name), "INTERFACE")]


def described(signature):
    return [(each.name, each.kind, each.default) for each in signature.parameters.values()]


def documented(parameters):
    if "*," not in parameters:
        parameters = parameters.replace("**options", "*, **options")
    parameters = parameters.replace("**options", ", ".join(f"{name}=None" for name in OPTIONS))
    function = ast.parse(f"lambda {parameters}: 0", mode="eval")
    return described(inspect.signature(eval(compile(function, "interface.md", "eval"))))


def calls_in_first_column(table, prefix):
    cells = re.findall(r"^\| (.*?) \|", table, re.MULTILINE)
    return dict(call for cell in cells for call in re.findall(rf"`{prefix}(\w+)\(([^`]*)\)`", cell))


@pytest.mark.parametrize(
    ("module", "table", "prefix"), [(ox, MANUAL, r"ox\."), (ox.edit, EDITS, "")], ids=["ox", "edit"]
)
def test_every_function_has_the_signature_that_the_manual_gives(module, table, prefix):
    calls = calls_in_first_column(table, prefix)
    functions = {name for name in module.__all__ if inspect.isfunction(getattr(module, name))}
    assert functions <= set(calls)
    for name, parameters in calls.items():
        assert documented(parameters) == described(inspect.signature(getattr(module, name))), name


@pytest.mark.parametrize("name", ox.__all__)
def test_a_public_name_is_documented(name):
    assert getattr(ox, name).__doc__
    assert re.search(rf"`ox\.{name}\b", MANUAL)


@pytest.mark.parametrize("public", CLASSES, ids=lambda public: public.__name__)
def test_a_class_offers_only_members_that_the_manual_lists(public):
    lines = "\n".join(line for line in MANUAL.splitlines() if re.search(rf"`ox\.{public.__name__}\b", line))
    for member in set(public.INTERFACE) - {"keys", "values", "items", "get"}:
        written = re.search(rf"`{member}(?:\(([^`]*)\))?`", lines)
        assert written, member
        if written[1] is not None:
            assert documented(written[1]) == described(inspect.signature(getattr(public, member)))[1:], member


def test_tab_completion_offers_the_interface_and_all_of_it_works():
    model, feeds = ox.sample("digits"), ox.sample_feeds("digits")
    comparison = ox.compare(model, model, feeds)
    things = [model, model.nodes[0], model.inputs[0], ox.check(model), ox.summary(model), ox.draw(model)]
    things += [ox.run(model, feeds), ox.trace(model, feeds), comparison, comparison.rows[0], ox.op("Conv")]
    for thing in things:
        assert dir(thing) == sorted(thing.INTERFACE)
        for member in dir(thing):
            getattr(thing, member)
    assert dir(ox.edit) == sorted(calls_in_first_column(EDITS, ""))


def test_a_node_or_value_stands_for_its_id():
    model = ox.sample("digits")
    logits = model.value("logits")
    trace = ox.trace(model, ox.sample_feeds("digits"), values=[logits])
    assert logits in trace
    assert trace[logits] is trace["logits"]
    assert model.value("probabilities") not in trace
    assert model.node(logits.producer) is logits.producer
    assert [value.name for value in ox.extract(model, outputs=[logits]).outputs] == ["logits"]


def test_a_node_or_value_cannot_be_assigned_to():
    model = ox.sample("digits")
    for part, member in [(model.nodes[0], "name"), (model.nodes[0], "op_type"), (model.inputs[0], "shape")]:
        before = getattr(part, member)
        with pytest.raises(AttributeError, match=r"ox\.edit"):
            setattr(part, member, "other")
        assert getattr(part, member) == before
