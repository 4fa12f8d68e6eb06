"""What the layout takes and gives. It knows nothing of ONNX."""

from typing import Literal, NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]

STRAIGHT_ENOUGH = 0.25  # An edge that moves no further sideways does not bend.


class Block(NamedTuple):
    """A box to place. A block pinned to the top or bottom is a port in its group's frame."""

    width: float
    height: float
    importance: int = 0  # the path with the most of it is kept straight
    label_room: float = 0  # free width wanted to the right of its centre
    pin: Literal["", "top", "bottom"] = ""


class End(NamedTuple):
    """Where a net meets a block: at a fixed distance from its left side, or wherever suits."""

    block: int
    x: float | None = None


class Net(NamedTuple):
    """One value's way from its source to all of its targets, which come later in the list of blocks."""

    source: End
    targets: tuple[End, ...]
    merges: bool = False  # It shares its way with the others that merge and have the same targets.


class Layout(NamedTuple):
    """`routes[net][target]` lists points; two in a row with different x are joined by an S-curve."""

    width: float
    height: float
    corners: list[Point]  # the top left one of each block
    routes: list[list[list[Point]]]
    label_room: list[float]  # for each net, the free width to the right of where it starts
