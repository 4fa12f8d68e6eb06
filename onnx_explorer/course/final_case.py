"""The worked solution of the final case. It is here so that the notebook does not give it away."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onnx_explorer import edit
from onnx_explorer.debug.compare.comparing import compare
from onnx_explorer.debug.trace.tracing import trace
from onnx_explorer.model.model import Model
from onnx_explorer.samples import sample
from onnx_explorer.tensors.dtypes import Array


class Solution(NamedTuple):
    """The mended model, and the ids of the nodes that were at fault."""

    model: Model
    nodes: list[str]


def walk_through(original: Callable[[Array], dict[str, Array]], scans: Array) -> Solution:
    """Mend the export, and print each step with what the tools say at that point."""
    model = sample("final_case")

    _step("1. Does it run?", "ox.trace(export, scans).error", trace(model, scans).error)
    shape = model.value("/embed/Constant_output_0")
    print(
        f"The Add is only the victim. The Reshape before it asks for {shape.numpy().tolist()}: the example's batch\n"
        "of 1 became a constant, so all scans are run together as one long one. Let the batch be what is left over.\n"
        f"    model = ox.edit.replace_weight(export, {shape.id!r}, np.int64([-1, 4, 16]))\n"
    )
    model = edit.replace_weight(model, shape.id, np.array([-1, 4, 16], np.int64))

    _step(
        "2. Is every number finite?",
        "ox.trace(model, scans).nonfinite()[0]",
        trace(model, scans).nonfinite()[0],
    )
    epsilon = model.value("/standardise/Constant_2_output_0")
    print(
        "The last scan is an empty box, and its variance is 0. The original adds 1e-8 before it divides.\n"
        f"The export adds {epsilon.numpy()}, which is what float16 makes of 1e-8.\n"
        f"    model = ox.edit.replace_weight(model, {epsilon.id!r}, np.float32(1e-8))\n"
    )
    model = edit.replace_weight(model, epsilon.id, np.float32(1e-8))

    _step(
        "3. Are they the right numbers?",
        "ox.compare(original(scans), model, scans)",
        compare(original(scans), model, scans),
    )
    softmax = model.node("/blocks.1/attention/Softmax")
    print(
        "The first part that differs is the second block's attention. Hold it against the first block's, which is\n"
        f"right. Its Softmax has axis={softmax.attribute('axis')}, the queries. Each query's shares must add up to 1 "
        "over the keys, the last axis.\n"
        f"    model = ox.edit.set_attribute(model, {softmax.id!r}, 'axis', -1)\n"
    )
    model = edit.set_attribute(model, softmax.id, "axis", -1)

    _step(
        "4. Is that all?",
        "ox.compare(original(scans), model, scans).close",
        compare(original(scans), model, scans).close,
    )
    return Solution(model, ["/embed/Reshape", "/standardise/Add", softmax.id])


def _step(question: str, call: str, result: object) -> None:
    print(f"{question}\n    {call}\n{result}\n")
