"""One node's outputs according to onnx, and according to onnx-shape-inference."""

import functools
import logging
import re
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

import onnx
from onnx import TypeProto, shape_inference

from onnx_explorer.model.protos import opset_imports
from onnx_explorer.model.schemas import allowed_types, formal_at
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes import sizes
from onnx_explorer.shapes.known import Inputs, Known, without_shapes
from onnx_explorer.shapes.use import ConflictError, Fault, Use

if TYPE_CHECKING:
    import onnx_ir
    from onnx_shape_inference import ShapeInferenceContext

T = TypeVar("T")

# Sizes at which a symbolic answer must agree with onnx's answer for plain numbers:
# the size of the first symbol, and how much larger each next one is.
_PROBES = ((1, 0), (2, 1), (24, 0), (37, 6), (1200, 0))
_ONNX_ERRORS = (
    onnx.checker.ValidationError,
    shape_inference.InferenceError,
    ValueError,
    RuntimeError,
    IndexError,
    MemoryError,
)
# onnx has one error for types, shapes and attributes, so only its words tell them apart.
_ABOUT_ELEMENTS = re.compile(r"(?:inconsistent type|unsupported type:) tensor\(")
_ABOUT_TYPES = re.compile(r"TypeInferenceError|inconsistent type|unsupported type")


def ask_onnx(use: Use, inputs: Inputs, captured: Mapping[str, Known] | None = None) -> list[Known]:
    """The outputs by onnx's rule. It treats a symbolic size as a name, so it is often silent."""
    assert use.schema
    given = {name: known for name, known in zip(use.node.input, inputs, strict=True) if known}
    visible = {**(captured or {}), **given}
    types = {name: known.type_proto() for name, known in visible.items()}
    data = {name: known.tensor_proto() for name, known in given.items() if known.is_concrete}
    imports = opset_imports(use.opsets)
    try:
        found = shape_inference.infer_node_outputs(use.schema, use.node, types, data, opset_imports=imports)
    except _ONNX_ERRORS as error:
        raise ConflictError(str(error), _fault_in(str(error), use, inputs)) from None
    outputs = [found.get(name) for name in use.node.output]
    if any(_has_negative_size(each) for each in outputs if each):
        raise ConflictError("An output would have a negative size")
    return [Known.of_type(each) for each in outputs]


def _fault_in(complaint: str, use: Use, inputs: Inputs) -> Fault:
    """What one of onnx's complaints is about."""
    if _ABOUT_ELEMENTS.search(complaint) and _takes_only_tensors(use, inputs):
        return Fault.ELEMENT
    if not _ABOUT_TYPES.search(complaint):
        return Fault.SHAPE
    # onnx tags some faults of shapes as faults of types. Those go away with the shapes.
    bare = [known and without_shapes(known) for known in inputs]
    if bare != list(inputs):
        try:
            ask_onnx(use, bare)
        except ConflictError:
            return Fault.TYPE
        return Fault.SHAPE
    return Fault.TYPE


def _takes_only_tensors(use: Use, inputs: Inputs) -> bool:
    """Whether each input is a tensor, in a place where the operator takes one."""
    assert use.schema
    formals = [formal_at(use.schema.inputs, position) for position, known in enumerate(inputs) if known]
    allowed = [allowed_types(use.schema, each) if each else [] for each in formals]
    wants_tensors = all(any(name.startswith("tensor") for name in names) for names in allowed)
    return bool(formals) and wants_tensors and not any(known.container for known in inputs if known)


def _has_negative_size(proto: TypeProto) -> bool:
    return any(dim.dim_value < 0 for dim in proto.tensor_type.shape.dim)


@functools.cache
def _symbolic_library() -> ModuleType:
    """It and onnx_ir take over a second to import, so that waits until a node needs them."""
    import onnx_shape_inference

    logging.getLogger("onnx_shape_inference").setLevel(logging.CRITICAL)
    onnx_shape_inference.registry.collect()
    library: ModuleType = onnx_shape_inference
    return library


def ask_symbolic(use: Use, inputs: Inputs) -> list[Known] | None:
    """The outputs by onnx-shape-inference's rule, or None if it has no answer.

    It does arithmetic on sizes and knows ONNX Runtime's operators, but sometimes guesses.
    """
    import onnx_ir

    library = _symbolic_library()
    proto = use.node
    rule = library.registry.get(proto.domain, proto.op_type, version=use.opsets.get(proto.domain, 1))
    if rule is None or any(each and not each.element for each in inputs):
        return None
    context = library.ShapeInferenceContext(dict(use.opsets))
    try:
        attributes = [onnx_ir.from_proto(each) for each in proto.attribute]
        values = [_to_ir(each, context) if each else None for each in inputs]
        node = onnx_ir.Node(proto.domain, proto.op_type, values, attributes, num_outputs=len(proto.output))
        rule(context, node)
        return [_from_ir(each) for each in node.outputs]
    except Exception:  # noqa: BLE001  Its rules raise whatever Python does on input that they did not expect.
        return None


def _to_ir(known: Known, context: "ShapeInferenceContext") -> "onnx_ir.Value":
    import onnx_ir

    def ir_size(size: sizes.Number | None) -> int | onnx_ir.SymbolicDim:
        if size is None:
            unknown: onnx_ir.SymbolicDim = context.new_symbolic_dim()
            return unknown
        if isinstance(size, str):
            return onnx_ir.SymbolicDim(size)
        return int(size)

    element = onnx_ir.DataType(known.element)
    value = onnx_ir.Value(name="input", type=onnx_ir.TensorType(element))
    if known.shape is not None:
        value.shape = onnx_ir.Shape(list(map(ir_size, known.shape)))
    if known.is_concrete:
        value.const_value = onnx_ir.from_proto(known.tensor_proto())
    elif known.contents and element.is_integer() and len(known.static_shape) <= 1:
        context.set_symbolic_value(value, list(map(ir_size, known.contents)))
    return value


def _from_ir(value: "onnx_ir.Value") -> Known:
    import onnx_ir

    if not isinstance(value.type, onnx_ir.TensorType):
        return Known()
    element = int(value.type.dtype)
    if value.shape is None:
        return Known(element)
    return Known(element, tuple(map(_size_from_ir, value.shape)))


def _size_from_ir(dim: "int | onnx_ir.SymbolicDim") -> Dim:
    if isinstance(dim, int):
        return sizes.unless_negative(dim)
    if not dim.value:
        return None
    return sizes.unless_negative(sizes.adopted(dim.value))


def confirmed(use: Use, inputs: Inputs, claims: list[Known]) -> list[Known]:
    """What is left of the claims after trying them at a few sizes. Where onnx has no answer, they stand."""
    symbols = symbols_in(inputs)
    if not symbols:
        return claims
    for first, step in _PROBES:
        values = {name: first + step * index for index, name in enumerate(symbols)}
        try:
            if use.slides_a_window:
                with_numbers(claims[0], values)  # This raises where the window does not fit.
            answers = ask_onnx(use, [known and with_numbers(known, values) for known in inputs])
            claims = [_agreed(claim, answer, values) for claim, answer in zip(claims, answers, strict=True)]
        except (ConflictError, ArithmeticError):
            continue  # The node cannot run at these sizes.
    return claims


def symbols_in(inputs: Inputs) -> list[str]:
    symbols: set[str] = set()
    for known in filter(None, inputs):
        for number in (*(known.shape or ()), *(known.contents or ())):
            if isinstance(number, str):
                symbols.update(sizes.SYMBOL.findall(number))
    return sorted(symbols)


def with_numbers(known: Known, values: Mapping[str, int]) -> Known:
    """With each symbol at its value. Raises ArithmeticError if that leaves an axis empty."""

    def evaluated(number: T) -> T | int:
        return sizes.evaluate(number, values) if isinstance(number, str) else number

    plain = known.with_sizes(evaluated)
    pairs = zip(known.shape or (), plain.shape or (), strict=True)
    if any(isinstance(before, str) and isinstance(after, int) and after <= 0 for before, after in pairs):
        raise ArithmeticError
    if known.contents is None:
        return plain
    return plain._replace(contents=tuple(map(evaluated, known.contents)))


def _agreed(claim: Known, answer: Known, values: Mapping[str, int]) -> Known:
    """The claim, without the sizes that onnx's answer at these values contradicts."""
    if claim.shape is None or answer.shape is None:
        return claim
    if 0 in answer.shape:
        raise ArithmeticError  # Where a window no longer fits, onnx and the runtimes round differently.
    if len(claim.shape) != len(answer.shape):
        return Known(claim.element)
    shape = list(claim.shape)
    for axis, (claimed, answered) in enumerate(zip(claim.shape, answer.shape, strict=True)):
        if claimed is not None and answered is not None and sizes.evaluate(claimed, values) != answered:
            shape[axis] = None
    return claim._replace(shape=tuple(shape))
