"""Make a graph of a Python function, by calling it once with `Var`s."""

import inspect
from collections.abc import Callable, Sequence

import numpy as np

from onnx_explorer.builder.construction import Construction
from onnx_explorer.builder.var import OpenGraph, Var
from onnx_explorer.errors import Error
from onnx_explorer.model.protos import typed_info
from onnx_explorer.shapes.known import Known, without_shapes


def trace_body(
    construction: Construction,
    graph: OpenGraph,
    name: str,
    body: Callable[..., object],
    inputs: Sequence[Known],
) -> None:
    """Fill `graph` with what `body` makes of inputs of these types."""
    graph.proto.name = name
    labels = _parameter_names(body, len(inputs), name)
    given = [
        Var(graph, construction.value_names.fresh(label), known)
        for label, known in zip(labels, inputs, strict=True)
    ]
    with construction.inside(graph):
        returned = body(*given)
        if returned is None:
            raise Error(f"The function for {name} returned nothing. Return its outputs.")
        results = _as_outputs(construction, returned, given)

    for position, value in enumerate(given):
        # A carried value may change its shape from pass to pass. A Loop's counter and condition stay scalars.
        stays_scalar = position < 2 and value.known.shape == ()
        if stays_scalar:
            known = value.known
        else:
            known = without_shapes(value.known)
        graph.proto.input.append(typed_info(value.name, known.type_proto()))
    for value in results:
        graph.proto.output.append(typed_info(value.name, without_shapes(value.known).type_proto()))


def _parameter_names(body: Callable[..., object], count: int, name: str) -> list[str]:
    """For each of that many arguments. All that go to `*values` share its name."""
    signature = inspect.signature(body)
    try:
        names = list(signature.bind(*range(count)).arguments)
    except TypeError:
        raise Error(
            f"The function for {name} must take {count} arguments here, and takes {signature}."
        ) from None
    return [names[min(position, len(names) - 1)] for position in range(count)]


def _as_outputs(construction: Construction, returned: object, inputs: list[Var]) -> list[Var]:
    """Runtimes want each output of a body to be made by a node of that body, and to be distinct."""
    several = returned if isinstance(returned, tuple | list) else [returned]
    unavailable = set(inputs)
    outputs = []
    for each in several:
        if isinstance(each, Var) and each.graph is construction.graph and each not in unavailable:
            output = each
        elif isinstance(each, bool):
            output = construction.op.Identity(np.array(each))
        else:
            output = construction.op.Identity(each)
        unavailable.add(output)
        outputs.append(output)
    return outputs
