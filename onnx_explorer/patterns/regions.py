"""Cut a graph where only its main path goes on. It knows nothing of ONNX.

Each region is a run of neighbours in running order, so no grouping of them can make a cycle appear.
"""

import itertools

_BUS_USERS = 4


def regions(feeders: list[list[int]], weights: list[int]) -> tuple[list[int], list[list[int]]]:
    """What only makes values that feed every layer, and then runs with one way in and one way out but for those."""
    count = len(feeders)
    users: list[list[int]] = [[] for _ in feeders]
    for index, found in enumerate(feeders):
        for feeder in found:
            users[feeder].append(index)
    buses = {
        i for i, found in enumerate(users) if len(found) >= _BUS_USERS and found[-1] - found[0] > count / 3
    }
    main = _heaviest_path(feeders, weights, buses)
    is_side = [False] * count  # It does not depend on the main path.
    for index, found in enumerate(feeders):
        is_side[index] = index not in main and all(is_side[feeder] or feeder in buses for feeder in found)
    # A side input moves to just before its first user. What makes a bus goes in front of everything.
    place, is_shared = list(range(count)), [False] * count
    for index in reversed(range(count)):
        if is_side[index] or index in buses:
            is_shared[index] = index in buses or any(is_shared[user] for user in users[index])
            if users[index] and not is_shared[index]:
                place[index] = min(place[user] for user in users[index])
    front: dict[int, None] = {}
    for index in range(count):
        if is_shared[index] and is_side[index] and all(feeder in front for feeder in feeders[index]):
            front[index] = None
    order = sorted((index for index in range(count) if index not in front), key=place.__getitem__)
    position = dict(zip(order, itertools.count()))
    found_regions, start, reach = [], 0, 0
    for at, index in enumerate(order):
        if index in main and reach <= at:
            found_regions.append(order[start : at + 1])
            start = at + 1
        if users[index] and not is_side[index] and index not in buses:
            reach = max(reach, *(position[user] for user in users[index]))
    return list(front), found_regions + [order[start:]] * (start < len(order))


def _heaviest_path(feeders: list[list[int]], weights: list[int], avoided: set[int]) -> set[int]:
    totals, before = list(weights), [-1] * len(feeders)
    for index, found in enumerate(feeders):
        for feeder in found:
            if feeder not in avoided and totals[feeder] + weights[index] > totals[index]:
                totals[index], before[index] = totals[feeder] + weights[index], feeder
    path, index = set(), max(range(len(totals)), key=totals.__getitem__)
    while index >= 0:
        path.add(index)
        index = before[index]
    return path


def thinnest_cuts(feeders: list[list[int]], pieces: int) -> list[int]:
    """The bounds of about that many even runs, each moved to where the fewest values cross."""
    count = len(feeders)
    last_user = {feeder: index for index, found in enumerate(feeders) for feeder in found}
    change = [0] * (count + 1)
    for feeder, user in last_user.items():
        change[feeder + 1] += 1
        change[user + 1] -= 1
    crossing, size = list(itertools.accumulate(change)), count / pieces
    windows = (
        (round(size * n), range(round(size * (n - 0.3)), round(size * (n + 0.3)) + 1))
        for n in range(1, pieces)
    )
    cuts = {min(window, key=lambda at, even=even: (crossing[at], abs(at - even))) for even, window in windows}  # type: ignore[misc]
    return sorted({0, *cuts, count})
