"""One use of an operator as the rules of inference get it, and the conflict that they may find."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from onnx import NodeProto, helper

from onnx_explorer.model.schemas import Schema

# A node's attributes by name, as `onnx.helper` decodes them.
Settings: TypeAlias = Mapping[str, Any]

_WINDOWED = {"AveragePool", "Conv", "ConvInteger", "LpPool", "MaxPool", "QLinearConv"}


class Use(NamedTuple):
    """A node with its inputs named i0, i1, … and its outputs o0, o1, …"""

    node: NodeProto
    schema: Schema | None  # onnx's own, if it has one
    opsets: Mapping[str, int]

    def settings(self) -> Settings:
        return {each.name: helper.get_attribute_value(each) for each in self.node.attribute if each.type}

    @property
    def slides_a_window(self) -> bool:
        """Its formula is for inputs that the window fits. For smaller ones, onnx and the runtimes round otherwise."""
        return self.node.op_type in _WINDOWED


class Fault(Enum):
    """What a conflict is about."""

    SHAPE = auto()
    ELEMENT = auto()  # A tensor has the wrong element type.
    TYPE = auto()  # Any other fault of types, such as a sequence for a tensor.
    INDEX = auto()
    BODY = auto()  # A body has the wrong number of inputs or outputs.
    MISUSE = auto()  # The node does not fit its schema, whatever its inputs are.


class Conflict(NamedTuple):
    """Why an operator cannot take its inputs."""

    reason: str
    fault: Fault = Fault.SHAPE


class ConflictError(Exception):
    def __init__(self, reason: str, fault: Fault = Fault.SHAPE) -> None:
        super().__init__(reason)
        self.conflict = Conflict(reason, fault)
