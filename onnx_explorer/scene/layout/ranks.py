"""Give each block a row, so that every edge runs downward and few run far."""

from collections.abc import Sequence

from onnx_explorer.scene.layout.problem import Block, Net

_BUS_TARGETS = 4
_FAR = 3  # rows


def rank(blocks: Sequence[Block], nets: Sequence[Net]) -> list[int]:
    """The row of each block. Ports have the first and the last row to themselves."""
    rows = _rows_of_boxes(blocks, nets)
    last = max(rows, default=0) + 1
    for index, block in enumerate(blocks):
        if block.pin == "bottom":
            rows[index] = last
    without_gaps = {row: position for position, row in enumerate(sorted(set(rows)))}
    return [without_gaps[row] for row in rows]


def span(net: Net, rows: Sequence[int]) -> int:
    """How many rows down its furthest target is."""
    return max(rows[target.block] for target in net.targets) - rows[net.source.block]


def _rows_of_boxes(blocks: Sequence[Block], nets: Sequence[Net]) -> list[int]:
    """Every port is left in row 0."""
    incoming: list[list[Net]] = [[] for _ in blocks]
    users: list[list[int]] = [[] for _ in blocks]
    for net in nets:
        for target in net.targets:
            incoming[target.block].append(net)
            if not blocks[target.block].pin:
                users[net.source.block].append(target.block)
    first_row = 1 if any(block.pin == "top" for block in blocks) else 0
    boxes = [index for index, block in enumerate(blocks) if not block.pin]
    rows = [0] * len(blocks)

    def highest_row(index: int) -> int:
        return max((rows[net.source.block] + 1 for net in incoming[index]), default=first_row)

    for index in boxes:
        rows[index] = highest_row(index)
    # Sink everything as far as it goes, so that an input sits just above its first user ...
    for index in reversed(boxes):
        if users[index]:
            rows[index] = min(rows[user] for user in users[index]) - 1
    # ... then lift parallel branches to start side by side. A branch off a bus stays near its user.
    for index in boxes:
        if incoming[index]:
            highest = highest_row(index)
            if rows[index] - highest <= _FAR or not all(map(_is_bus, incoming[index])):
                rows[index] = highest
    return rows


def _is_bus(net: Net) -> bool:
    return len(net.targets) >= _BUS_TARGETS
