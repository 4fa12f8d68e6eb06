"""Give each block a row, so that every edge runs downward and few run far."""

from collections.abc import Sequence

from onnx_explorer.scene.layout.problem import Block, Net

_BUS_TARGETS = 4
_FAR = 3


def rank(blocks: Sequence[Block], nets: Sequence[Net]) -> list[int]:
    feeding: list[list[Net]] = [[] for _ in blocks]
    fed: list[list[int]] = [[] for _ in blocks]
    for net in nets:
        for target in net.targets:
            feeding[target.block].append(net)
            if not blocks[target.block].pin:
                fed[net.source.block].append(target.block)
    first = int(any(block.pin == "top" for block in blocks))
    free = [index for index, block in enumerate(blocks) if not block.pin]
    rows = [0] * len(blocks)

    def earliest(index: int) -> int:
        return max((rows[net.source.block] + 1 for net in feeding[index]), default=first)

    for index in free:
        rows[index] = earliest(index)
    # Sink everything as far as it goes, so that an input sits just above its first user ...
    for index in reversed(free):
        if fed[index]:
            rows[index] = min(rows[user] for user in fed[index]) - 1
    # ... then lift parallel branches to start side by side. A branch off a bus stays near its user.
    for index in free:
        if feeding[index]:
            top = earliest(index)
            if rows[index] - top <= _FAR or any(len(net.targets) < _BUS_TARGETS for net in feeding[index]):
                rows[index] = top
    last = max(rows, default=0) + 1
    for index, block in enumerate(blocks):
        if block.pin == "bottom":
            rows[index] = last
    dense = {row: position for position, row in enumerate(sorted(set(rows)))}
    return [dense[row] for row in rows]


def span(net: Net, rows: Sequence[int]) -> int:
    return max(rows[target.block] for target in net.targets) - rows[net.source.block]
