"""What each input of an operator is for, which decides how its cells may be changed in a probe."""

from enum import Enum, auto

from onnx_explorer.model.schemas import Schema, allowed_types, formal_at


class InputRole(Enum):
    DATA = auto()  # Any values will do.
    STEERING = auto()  # It says which cells of the data are read, as an index, a grid or a mask does.
    DESTINATION = auto()  # It says where each update is written.
    SETTING = auto()  # It applies to the whole node, as a shape or an axis does.


# For each operator that scatters: the positions of its destinations and of its updates.
SCATTERS = {
    "Scatter": (1, 2),
    "ScatterElements": (1, 2),
    "ScatterND": (1, 2),
    "TensorScatter": (2, 1),
    "MaxUnpool": (1, 0),
}
# Each is an input's name, or `Operator.name`.
_STEERING = (
    *("indices", "condition", "grid", "rois", "batch_indices", "target", "labels"),
    *("position_ids", "input_ids", "segment_ids", "group_indices"),
    *("DeformConv.offset", "ArrayFeatureExtractor.Y"),
)
_SETTINGS = (
    *("Resize.roi", "Resize.scales", "Upsample.scales", "OneHot.depth"),
    *("Dropout.ratio", "Dropout.training_mode"),
)
_INTEGER_DATA = ("QLinearConv.B", "QGemm.C")
_INDEX_TYPES = {"tensor(int32)", "tensor(int64)"}


def role_of(position: int, schema: Schema) -> InputRole:
    formal = formal_at(schema.inputs, position)
    if formal is None:
        return InputRole.SETTING
    if schema.name in SCATTERS and position == SCATTERS[schema.name][0]:
        return InputRole.DESTINATION
    names = {formal.name, f"{schema.name}.{formal.name}"}
    if names.intersection(_STEERING):
        return InputRole.STEERING
    if names.intersection(_SETTINGS):
        return InputRole.SETTING
    if _INDEX_TYPES.issuperset(allowed_types(schema, formal)) and not names.intersection(_INTEGER_DATA):
        return InputRole.SETTING
    return InputRole.DATA
