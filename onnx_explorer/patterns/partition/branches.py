"""Find many branches that run side by side. It knows nothing of ONNX."""

from onnx_explorer.patterns.partition.part import Feeders, users_of

_MANY = 8


def find_branches(feeders: Feeders) -> list[list[int]]:
    """The branches that meet at the widest join, or else that end the graph. None, unless they are much of it."""
    users = users_of(feeders)
    widest = max(feeders, key=len)
    joined_ends = [index for index in widest if len(users[index]) == 1]
    loose_ends = [index for index, found in enumerate(users) if not found]
    for ends in (joined_ends, loose_ends):
        if len(ends) < _MANY:
            continue
        branches = _serving_only(ends, users)
        sizes = [len(branch) for branch in branches]
        if sum(sizes) > len(feeders) / 3 and max(sizes) <= sum(sizes) / _MANY * 2:
            return branches
    return []


def _serving_only(ends: list[int], users: list[list[int]]) -> list[list[int]]:
    """Each end, after the vertices that lead to nothing else."""
    end_of = {end: end for end in ends}
    for index in reversed(range(len(users))):
        served = {end_of.get(user) for user in users[index]}
        if len(served) == 1 and (end := served.pop()) is not None:
            end_of[index] = end
    branches: dict[int, list[int]] = {end: [] for end in ends}
    for index in sorted(end_of):
        branches[end_of[index]].append(index)
    return list(branches.values())
