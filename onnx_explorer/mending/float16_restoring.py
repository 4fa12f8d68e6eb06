"""Keep the results of restored parts in float32 on their way to each other, and to the outputs."""

from onnx import TensorProto

from onnx_explorer.debug.harm.float16_parts import is_float_cast
from onnx_explorer.edit.pruning import prune
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.patterns.element_types import ElementTypes, has_float16


def without_detours(grafted: Model, original: Model) -> Model:
    """Each part is grafted with Casts at its borders. Between two of them, a large value would still overflow.

    A pair of Casts that the original already had stays.
    """
    if not has_float16(original):
        return grafted
    elements = ElementTypes()

    def is_new(cast: Node) -> bool:
        return cast.makes[0].id not in original.values_by_id

    transaction = Transaction(grafted)
    for widening in filter(is_float_cast, grafted.walk()):
        half = widening.needs[0]
        narrowing = half.producer
        if narrowing is None or not is_float_cast(narrowing) or elements.of(half) != TensorProto.FLOAT16:
            continue
        full, result = narrowing.needs[0], widening.makes[0]
        if elements.of(full) == elements.of(result) and (is_new(narrowing) or is_new(widening)):
            transaction.rewire(result, full)
    return prune(transaction.commit(infer_shapes=False).model)
