"""Run one operator on an example."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.debug.outputs import Outputs
from onnx_explorer.debug.run import FailedError, run
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import from_proto
from onnx_explorer.model import usage
from onnx_explorer.model.model import Model, Source
from onnx_explorer.operators.attribute_choices import unlisted_word
from onnx_explorer.operators.cell_sources import Sources, sources_of
from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.trial_model import input_names, one_node_model, with_settings_stored
from onnx_explorer.runtime.options import Options
from onnx_explorer.shapes.infer import Types, infer_types

MOST_CELLS = 400  # of one tensor, for its cells to be shown and followed
_MOST_OUTPUT = 10_000_000


class Trial(NamedTuple):
    """What came of an example. If it did not run, `outputs` is None and `findings` say why."""

    names: list[str]  # of the inputs
    findings: tuple[Finding, ...] = ()
    outputs: dict[str, Any] | None = None
    inferred: tuple[str, ...] = ()  # the type of each output
    sources: Sources | None = None


def try_out(operator: Operator, example: Example, with_sources: bool = True) -> Trial:
    trial = _run(operator, example, with_sources)
    sentences = [unlisted_word(attribute, operator.schema) for attribute in example.attributes.values()]
    unlisted = [Finding.of_error(Error(each), "typed-wrongly") for each in sentences if each]
    if unlisted and trial.outputs is None:
        return trial._replace(findings=tuple(unlisted))  # The runtime would blame something else.
    warnings = [dataclasses.replace(finding, severity="warning") for finding in unlisted]
    return trial._replace(findings=(*warnings, *trial.findings))


def _run(operator: Operator, example: Example, with_sources: bool) -> Trial:
    names = input_names(operator, len(example.inputs))
    proto = one_node_model(operator, example)
    (node,) = proto.graph.node
    misuses = tuple(Finding("error", *misuse) for misuse in usage.misuses(node, operator.schema))
    if misuses:
        return Trial(names, misuses)
    feeds = {name: data for name, data in zip(names, example.inputs, strict=True) if name in node.input}
    model = from_proto(proto, Source(operator.name))
    to_infer = from_proto(with_settings_stored(proto, feeds), Source(operator.name))
    try:
        types = infer_types(to_infer)
        conflicts = tuple(finding for finding in types.findings if finding.severity == "error")
        if conflicts:
            return Trial(names, conflicts)
        _refuse_huge_outputs(to_infer, types)
        outputs = run(model, feeds, optimization="none", threads=1)
    except FailedError as error:
        return Trial(names, (dataclasses.replace(error.finding, hint=""),))
    except Error as error:
        return Trial(names, (Finding.of_error(error, "run-failed"),))
    inferred = tuple(str(types.of(value) or "unknown") for value in to_infer.outputs)
    sources = _sources(model, operator, feeds, outputs) if with_sources else None
    return Trial(names, outputs.findings, dict(outputs), inferred, sources)


def _refuse_huge_outputs(model: Model, types: Types) -> None:
    for value in model.outputs:
        if np.prod(types.known(value).static_shape, dtype=float) > _MOST_OUTPUT:
            raise Error(f"An output would have more than {_MOST_OUTPUT:,} elements. Choose smaller sizes.")


def _sources(
    model: Model, operator: Operator, feeds: Mapping[str, object], outputs: Outputs
) -> Sources | None:
    """None unless all that goes in and out is shown cell by cell."""
    operands = (*feeds.values(), *outputs.values())
    if model.nodes[0].bodies or not all(map(_is_small_tensor, operands)):
        return None
    arrays = {name: np.asarray(data) for name, data in feeds.items()}
    return sources_of(model, operator.schema, arrays, Options(outputs.engine, optimization="none", threads=1))


def _is_small_tensor(data: object) -> bool:
    return isinstance(data, np.ndarray) and data.size <= MOST_CELLS
