"""Spread the ends of edges along the top and the bottom of a box, so that they can be told apart."""

from onnx_explorer.scene.layout.grid import Segment, Vertex

PORT_SPACING = 12
_USABLE = 0.62  # of a box's width


def spread_outputs(vertex: Vertex) -> None:
    """The segments of one net leave together."""
    by_net: dict[int, list[Segment]] = {}
    for segment in vertex.below:
        if segment.upper_free:
            by_net.setdefault(segment.net, []).append(segment)
    if len(by_net) < 2:
        return

    def wish(net: list[Segment]) -> float:
        if _has_straight(net):
            return vertex.x
        return sum(segment.lower_x for segment in net) / len(net)

    nets = sorted(by_net.values(), key=wish)
    offsets = _offsets(vertex, list(map(wish, nets)), list(map(_has_straight, nets)))
    for net, offset in zip(nets, offsets, strict=True):
        for segment in net:
            segment.upper_offset = offset


def spread_inputs(vertex: Vertex) -> None:
    segments = sorted((each for each in vertex.above if each.lower_free), key=lambda each: each.upper_x)
    if not segments:
        return
    offsets = _offsets(vertex, [each.upper_x for each in segments], [each.straight for each in segments])
    for segment, offset in zip(segments, offsets, strict=True):
        segment.lower_offset = offset


def _has_straight(segments: list[Segment]) -> bool:
    return any(segment.straight for segment in segments)


def _offsets(vertex: Vertex, wishes: list[float], are_straight: list[bool]) -> list[float]:
    """Offsets near the rising `wishes`, apart and on the box. The first straight one gets the centre."""
    reach = vertex.half * _USABLE
    step = min(PORT_SPACING, reach / len(wishes))
    offsets = []
    for to_the_left, wish in enumerate(wishes):
        to_the_right = len(wishes) - 1 - to_the_left
        low, high = -reach + to_the_left * step, reach - to_the_right * step
        offsets.append(max(low, min(high, wish - vertex.x)))
    anchor = 0
    if any(are_straight):
        anchor = are_straight.index(True)
        offsets[anchor] = 0
    for index in range(anchor + 1, len(offsets)):
        offsets[index] = max(offsets[index], offsets[index - 1] + step)
    for index in reversed(range(anchor)):
        offsets[index] = min(offsets[index], offsets[index + 1] - step)
    return offsets
