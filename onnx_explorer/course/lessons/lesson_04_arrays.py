"""How an array is stored."""

import numpy as np
from onnx import TensorProto

from onnx_explorer.course.answer_kinds import as_number, wrong_kind
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.wording import listing


@exercise("bfloat16 tensor", hint="Make an array with dtype=ml_dtypes.bfloat16, and convert that.")
def bfloat16_tensor(answer: object) -> None:
    if isinstance(answer, np.ndarray):
        raise Wrong("That is still an array. ox.to_tensor_proto makes a TensorProto of it.")
    if not isinstance(answer, TensorProto):
        raise wrong_kind(answer, "a TensorProto")
    if answer.data_type == TensorProto.FLOAT16:
        raise Wrong("Its type is FLOAT16. BFLOAT16 is as large, but divides its 16 bits in another way.")
    if answer.data_type != TensorProto.BFLOAT16:
        names = {number: name for name, number in TensorProto.DataType.items()}
        raise Wrong(f"Its type is {names.get(answer.data_type, 'unknown')}, and should be BFLOAT16.")
    values = to_numpy(answer).ravel()
    if values.astype(np.float64).tolist() == [1, 2, 3]:
        return
    held = f"It holds {listing(f'{float(each):g}' for each in values) or 'nothing'}."
    if any(values.view(dtype).tolist() == [1, 2, 3] for dtype in (np.float16, np.int16)):
        raise Wrong(f"{held} Its bytes are those of another type: setting data_type converts nothing.")
    raise Wrong(f"{held} It should hold 1, 2 and 3.")


@exercise(
    "packed bytes", hint="Make such an array with ml_dtypes.int4, convert it, and measure its raw_data."
)
def packed_bytes(answer: object) -> None:
    if isinstance(answer, bytes):
        raise Wrong("Those are the bytes themselves. Count them with len.")
    mistakes = {
        4: "Four bytes hold eight numbers, and the ninth needs room too.",
        4.5: "There are no half bytes, so the last one is padded.",
        9: "NumPy gives each number a byte, but in raw_data two share one.",
        36: "That counts bits. The 4 in int4 is bits too, and a byte has eight.",
    }
    expect(as_number(answer), 5, mistakes)
