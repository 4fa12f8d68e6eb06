"""Run one operator on an example, and find the input cells behind each output cell."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TypeProto, helper

from onnx_explorer import ort_info
from onnx_explorer.debug.run import FailedError, run
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.load import from_proto
from onnx_explorer.isolation import worker
from onnx_explorer.model import usage
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.schemas import newest_version, parameter_name
from onnx_explorer.operators.examples import Example
from onnx_explorer.operators.reference import Operator
from onnx_explorer.runtime.engines import open_engine
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package, packaged
from onnx_explorer.scratch import Folder
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.tensors.dtypes import category, code_of

MOST_CELLS = 400  # of one tensor, for its cells to be shown and followed
_MOST_OUTPUT = 10_000_000
_CHOOSING = ("indices", "condition")

# For each output, for each of its cells: the (input, cell) pairs that it depends on.
Sources = list[dict[int, list[tuple[int, int]]]]


class Trial(NamedTuple):
    names: list[str]  # of the inputs
    model: Model | None = None
    inferred: tuple[str, ...] = ()
    outputs: dict[str, Any] | None = None
    sources: Sources | None = None
    findings: tuple[Finding, ...] = ()


def input_names(operator: Operator, count: int) -> list[str]:
    return [parameter_name(operator._schema.inputs, at) or f"input {at}" for at in range(count)]


def _model(operator: Operator, example: Example, names: list[str]) -> ModelProto:
    given = [
        name if data is not None or at in example.types else ""
        for at, (name, data) in enumerate(zip(names, example.inputs, strict=True))
    ]
    while given and not given[-1]:
        given.pop()
    outputs = [
        parameter_name(operator._schema.outputs, at) or f"output {at}" for at in range(example.outputs)
    ]
    outputs = [f"{name} (output)" if name in given else name for name in outputs]
    node = NodeProto(
        name=operator.name,
        op_type=operator.name,
        domain=operator.domain,
        input=given,
        output=outputs,
        attribute=example.attributes.values(),
    )
    # ONNX Runtime promises nothing before opset 7.
    version = operator._opset or max(
        operator.since_version, 7 if not operator.domain and max(operator.changes) < 7 else 0
    )
    opsets = {"": newest_version("")} | {operator.domain: version}
    proto = ModelProto(
        ir_version=ort_info.newest_ir_version(),
        opset_import=[helper.make_opsetid(*each) for each in opsets.items()],
    )
    proto.graph.name = operator.name
    proto.graph.node.append(node)
    for at, name in (pair for pair in enumerate(given) if pair[1]):
        data = example.inputs[at]
        kind = (
            TypeProto.FromString(example.types[at])
            if at in example.types
            else helper.make_tensor_type_proto(code_of(data.dtype) or 0, data.shape)
        )
        proto.graph.input.append(helper.make_value_info(name, kind))
    proto.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    return proto


def _with_arguments(proto: ModelProto, feeds: dict[str, Any]) -> Model:
    """Inference needs sizes, axes and scales as constants, as real models have them."""
    copy = ModelProto()
    copy.CopyFrom(proto)
    for name, data in list(feeds.items())[proto.graph.node[0].op_type not in ("Range", "ConstantOfShape") :]:
        if isinstance(data, np.ndarray) and data.ndim <= 1 and data.size <= 8 and data.dtype.kind in "if":
            copy.graph.initializer.append(
                helper.make_tensor(name, code_of(data.dtype) or 0, data.shape, data.reshape(-1))
            )
    return from_proto(copy, Source(proto.graph.name))


def try_out(operator: Operator, example: Example, with_sources: bool = True) -> Trial:
    names = input_names(operator, len(example.inputs))
    proto = _model(operator, example, names)
    if faults := [Finding("error", *each) for each in usage.misuses(proto.graph.node[0], operator._schema)]:
        return Trial(names, findings=tuple(faults))
    feeds = {
        name: data
        for name, data in zip(names, example.inputs, strict=True)
        if name in proto.graph.node[0].input
    }
    model, static = from_proto(proto, Source(operator.name)), _with_arguments(proto, feeds)
    try:
        types = infer_types(static)
        trial = Trial(names, static, tuple(str(types.of(value) or "unknown") for value in static.outputs))
        if conflicts := [each for each in types.findings if each.severity == "error"]:
            return trial._replace(findings=tuple(conflicts))
        if any(
            np.prod(types.known(value).static_shape, dtype=float) > _MOST_OUTPUT for value in static.outputs
        ):
            raise Error(f"An output would have more than {_MOST_OUTPUT:,} elements. Choose smaller sizes.")
        outputs = run(model, feeds, optimization="none", threads=1)
        trial = trial._replace(outputs=dict(outputs), findings=outputs.findings)
    except FailedError as error:
        return trial._replace(findings=(dataclasses.replace(error.finding, hint=""),))
    except Error as error:
        return Trial(names, findings=(Finding.of_error(error, "run-failed"),))
    tensors = [each for each in (*feeds.values(), *outputs.values()) if isinstance(each, np.ndarray)]
    if (
        with_sources
        and len(tensors) == len(feeds) + len(outputs)
        and all(each.size <= MOST_CELLS for each in tensors)
        and not model.nodes[0].bodies
    ):
        formals = operator._schema
        kinds = {each.type_str for each in formals.outputs}
        data = {name for name, each in zip(names, formals.inputs, strict=False) if each.type_str in kinds}
        try:
            found = worker.call(
                _sources,
                packaged(model, Folder()),
                Options(outputs.engine, optimization="none", threads=1),
                feeds,
                data,
            )
        except Error:
            return trial
        return trial._replace(
            sources=[
                {cell: [(names.index(name), at) for name, at in pairs] for cell, pairs in each.items()}
                for each in found
            ]
        )
    return trial


def _sources(
    package: Package, options: Options, feeds: dict[str, Any], data: set[str]
) -> list[dict[int, list[tuple[str, int]]]]:
    """In the worker: change one input cell at a time, and see which output cells change.

    Data is first replaced with distinct numbers other than zero, so that no dependence is hidden by chance.
    """
    engine, random = open_engine(package, options), np.random.default_rng(0)
    probed = [
        name
        for at, (name, each) in enumerate(feeds.items())
        if category(each.dtype) == "float" and (at == 0 or name in data or each.ndim > 1)
    ]
    base = feeds | {
        name: (0.5 + random.random(feeds[name].shape) / 4)
        .astype(feeds[name].dtype)
        .reshape(feeds[name].shape)
        for name in probed
    }
    base = {name: np.asarray(each) for name, each in base.items()}
    before = engine.run(base)
    found: list[dict[int, list[tuple[str, int]]]] = [{} for _ in before]

    def changed(after: list[Any]) -> list[Any]:
        pairs = zip(before, after, strict=True)
        return [
            np.flatnonzero((a != b) & ((a == a) | (b == b))) if a.shape == b.shape else () for a, b in pairs
        ]

    if any(map(len, changed(engine.run(base)))):
        return found  # It is random.
    for name in (
        each
        for each in feeds
        if each in probed or each in _CHOOSING or (each in data and category(feeds[each].dtype) == "int")
    ):
        for cell in range(feeds[name].size):
            hit: list[set[int]] = [set() for _ in before]
            for other in (
                (0, 1) if name in _CHOOSING else (100, -100 if category(feeds[name].dtype) == "float" else 0)
            ):
                copy = base[name].copy()
                copy.flat[cell] = np.array(other).astype(copy.dtype)
                try:
                    for cells, more in zip(hit, changed(engine.run(base | {name: copy})), strict=True):
                        cells.update(map(int, more))
                except Error:
                    continue
            for sources, cells in zip(found, hit, strict=True):
                for each in cells:
                    sources.setdefault(each, []).append((name, cell))
    return found
