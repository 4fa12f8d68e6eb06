"""One node's outputs according to onnx, and according to onnx-shape-inference."""

import functools
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnx
from onnx import NodeProto, helper, shape_inference

from onnx_explorer.model.schemas import Schema
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Known

Inputs = Sequence[Known | None]

# Sizes at which a symbolic answer must agree with onnx's answer for plain numbers.
_PROBES = ((1, 0), (2, 1), (24, 0), (37, 6), (1200, 0))


class Use(NamedTuple):
    """A node with its inputs named i0, i1, … and its outputs o0, o1, …"""

    node: NodeProto
    schema: Schema | None  # onnx's own, if it has one
    opsets: Mapping[str, int]


class ConflictError(Exception):
    """The operator cannot take these inputs."""


def ask_onnx(use: Use, inputs: Inputs, captured: Mapping[str, Known] | None = None) -> list[Known]:
    """It treats a symbolic size as a name, so it is often silent."""
    assert use.schema
    given = {name: known for name, known in zip(use.node.input, inputs, strict=True) if known}
    types = {name: known.type_proto() for name, known in {**(captured or {}), **given}.items()}
    data = {name: known.tensor_proto() for name, known in given.items() if known.is_concrete}
    imports = [helper.make_opsetid(*each) for each in use.opsets.items()]
    try:
        found = shape_inference.infer_node_outputs(use.schema, use.node, types, data, opset_imports=imports)
    except (
        onnx.checker.ValidationError,
        shape_inference.InferenceError,
        ValueError,
        RuntimeError,
        IndexError,
        MemoryError,
    ) as error:
        raise ConflictError(str(error)) from None
    outputs = [found.get(name) for name in use.node.output]
    if any(each and any(dim.dim_value < 0 for dim in each.tensor_type.shape.dim) for each in outputs):
        raise ConflictError("An output would have a negative size")
    return [Known.of_type(each) for each in outputs]


@functools.cache
def _symbolic_engine() -> tuple[Any, Any]:
    import onnx_ir
    import onnx_shape_inference

    logging.getLogger("onnx_shape_inference").setLevel(logging.CRITICAL)
    onnx_shape_inference.registry.collect()
    return onnx_ir, onnx_shape_inference


def ask_symbolic(use: Use, inputs: Inputs) -> list[Known] | None:
    """It does arithmetic on sizes and knows ONNX Runtime's operators, but sometimes guesses."""
    ir, engine = _symbolic_engine()
    node = use.node
    rule = engine.registry.get(node.domain, node.op_type, version=use.opsets.get(node.domain, 1))
    if rule is None or any(each and not each.element for each in inputs):
        return None
    context = engine.ShapeInferenceContext(dict(use.opsets))

    def size(given: Any) -> Any:
        return (
            context.new_symbolic_dim()
            if given is None
            else ir.SymbolicDim(given)
            if isinstance(given, str)
            else given
        )

    def value(known: Known) -> Any:
        shape = None if known.shape is None else ir.Shape(list(map(size, known.shape)))
        made = ir.Value(name="input", shape=shape, type=ir.TensorType(ir.DataType(known.element)))
        if known.is_concrete:
            made.const_value = ir.from_proto(known.tensor_proto())
        elif known.contents and made.dtype.is_integer() and len(known.static_shape) <= 1:
            context.set_symbolic_value(made, list(map(size, known.contents)))
        return made

    try:
        attributes = list(map(ir.from_proto, node.attribute))
        made = ir.Node(
            node.domain,
            node.op_type,
            [each and value(each) for each in inputs],
            attributes,
            num_outputs=len(node.output),
        )
        rule(context, made)
        return [_known(each) if isinstance(each.type, ir.TensorType) else Known() for each in made.outputs]
    except Exception:  # noqa: BLE001  Its rules raise whatever Python does on input that they did not expect.
        return None


def _known(value: Any) -> Known:
    def size(dim: Any) -> sizes.Size | None:
        found = dim if isinstance(dim, int) else dim.value and sizes.adopted(dim.value)
        return None if isinstance(found, int) and found < 0 else found

    return Known(int(value.dtype), None if value.shape is None else tuple(map(size, value.shape)))


def confirmed(use: Use, inputs: Inputs, claims: list[Known]) -> list[Known]:
    """What is left of the claims after trying them at a few sizes. Where onnx has no answer, they stand."""
    parts = [part for known in inputs if known for part in (*(known.shape or ()), *(known.contents or ()))]
    symbols = sorted({name for part in parts if isinstance(part, str) for name in sizes.SYMBOL.findall(part)})
    for first, step in _PROBES if symbols else ():
        values = {name: first + step * index for index, name in enumerate(symbols)}
        try:
            answers = ask_onnx(use, [known and _at(known, values) for known in inputs])
            claims = [_agreed(claim, answer, values) for claim, answer in zip(claims, answers, strict=True)]
        except (ConflictError, ArithmeticError):
            continue  # The node cannot run at these sizes.
    return claims


def _at(known: Known, values: Mapping[str, int]) -> Known:
    def number(part: Any) -> Any:
        return sizes.evaluate(part, values) if isinstance(part, str) else part

    plain = known.with_sizes(number)
    if any(size <= 0 for size in plain.static_shape):
        raise ArithmeticError
    return plain._replace(contents=known.contents and tuple(map(number, known.contents)))


def _agreed(claim: Known, answer: Known, values: Mapping[str, int]) -> Known:
    if claim.shape is None or answer.shape is None:
        return claim
    if 0 in answer.shape:
        raise ArithmeticError  # Where a window no longer fits, onnx and the runtimes round differently.
    if len(claim.shape) != len(answer.shape):
        return Known(claim.element)
    pairs = zip(claim.shape, answer.shape, strict=True)
    return claim._replace(
        shape=tuple(c if c is None or a is None or sizes.evaluate(c, values) == a else None for c, a in pairs)
    )
