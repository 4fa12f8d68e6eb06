"""Shapes of work that could grow faster than the model: ten times the work, in at most 15 times the time."""

from onnx import helper

import onnx_explorer as ox
from tests.benchmarks import measure
from tests.support import models
from tests.support.stack import stack


def export(model):
    ox.export(model, measure.scratch("growth.html"))


def list_groups(model):
    list(ox.groups(model))


def sum_of_anonymous_batches(count):
    inputs = [models.value(f"x{number}", [None, 4]) for number in range(count)]
    node = helper.make_node("Sum", [each.name for each in inputs], ["y"])
    return models.assemble([node], inputs, [models.value("y", [None, 4])], [])


# What is done, how its model is made from a count, and the smaller count.
CASES = {
    "Export parallel branches, scoped names": (
        export,
        lambda count: models.parallel_branches(count, True),
        10,
    ),
    "Export parallel branches, flat names": (
        export,
        lambda count: models.parallel_branches(count, False),
        10,
    ),
    "Export more of them": (export, lambda count: models.parallel_branches(count, False), 100),
    "List the groups of a stack of layers, by nodes": (list_groups, lambda count: stack(count, False), 2000),
    "Infer a Sum of inputs with anonymous batch sizes": (ox.infer_shapes, sum_of_anonymous_batches, 4),
}


def rows():
    for title, (work, make, count) in CASES.items():
        # Each call loads the proto anew, so nothing that a model remembers is used again.
        calls = [lambda work=work, proto=make(each): work(proto) for each in (count, 10 * count)]  # noqa: B008
        small, large = measure.medians(*calls)
        yield measure.within(f"{title}: {10 * count:,}", large, f"{count:,}:", small, 15)
