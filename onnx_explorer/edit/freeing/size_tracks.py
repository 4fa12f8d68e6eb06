"""A size as the numbers that it takes at three points, which is all that following it needs.

The points are the export's sizes, the new sizes, and the new sizes with the dimensions that were already
dynamic changed too. Inference only ever sees plain numbers, so it needs no formula for any operator.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

from onnx import TensorShapeProto

from onnx_explorer.shapes.known import Known, shapes_in
from onnx_explorer.shapes.sizes import Number


class Track(NamedTuple):
    old: int
    new: int
    varied: int

    @classmethod
    def fixed(cls, size: int) -> "Track":
        return cls(size, size, size)

    @property
    def is_freed(self) -> bool:
        """Whether it follows a size that is being changed."""
        return self.old != self.new

    @property
    def is_fixed(self) -> bool:
        return self.old == self.new == self.varied


POINTS = range(len(Track._fields))


class Formula(NamedTuple):
    """A size from the sizes of other values: the product of `factors`, `* times // over + plus`."""

    factors: tuple[Track, ...] = ()
    times: int = 1
    over: int = 1
    plus: int = 0

    @classmethod
    def of(cls, track: Track) -> "Formula":
        if track.is_fixed:
            return cls(times=track.old)
        return cls((track,))

    @property
    def track(self) -> Track:
        sizes = [self.times for _ in POINTS]
        for factor in self.factors:
            sizes = [size * each for size, each in zip(sizes, factor, strict=True)]
        return Track(*(size // self.over + self.plus for size in sizes))


class Tracks:
    """Gives each track a symbol, so that it passes through inference like any named size."""

    def __init__(self) -> None:
        self._symbols: dict[Track, str] = {}
        self._tracks: dict[str, Track] = {}

    def symbol(self, track: Track) -> int | str:
        if track.is_fixed:
            return track.old
        if track not in self._symbols:
            self._symbols[track] = f"s{len(self._symbols)}"
            self._tracks[self._symbols[track]] = track
        return self._symbols[track]

    def track(self, size: Number | None) -> Track | None:
        """None for a size that depends on data."""
        if isinstance(size, int):
            return Track.fixed(size)
        return self._tracks.get(str(size))

    def all_of(self, sizes: Sequence[Number | None] | None) -> list[Track] | None:
        """None unless each is known."""
        if sizes is None:
            return None
        tracks = [track for track in map(self.track, sizes) if track]
        return tracks if len(tracks) == len(sizes) else None

    def at(self, known: Known, point: int) -> Known:
        """What is known of a value at one point."""

        def plain(size: Number | None) -> int | None:
            if isinstance(size, str):
                return self._tracks[size][point] if size in self._tracks else None
            return cast("int | None", size)

        if known.contents:
            known = known._replace(contents=tuple(map(plain, known.contents)))
        return known.with_sizes(plain)

    def joined(self, knowns: Sequence[Known]) -> Known:
        """One value, from what it is at each point."""
        first = knowns[0]
        if all(each == first for each in knowns):
            return first
        if first.container:
            return self._joined_containers(knowns)
        shape = self._joined([each.shape for each in knowns])
        contents = None
        if all(each.shape == first.shape for each in knowns):
            contents = self._joined([each.contents for each in knowns])
        return Known(first.element, shape, contents=contents)

    def _joined(self, rows: Sequence[Sequence[Number | None] | None]) -> tuple[int | str | None, ...] | None:
        known = [row for row in rows if row is not None]
        if len(known) < len(rows) or len(set(map(len, known))) > 1:
            return None
        return tuple(map(self._joined_size, zip(*known, strict=True)))

    def _joined_size(self, sizes: Sequence[Number | None]) -> int | str | None:
        if any(size is None or isinstance(size, str) for size in sizes):
            return None
        return self.symbol(Track(*cast("Sequence[int]", sizes)))  # A scale is a float, and passes as well.

    def _joined_containers(self, knowns: Sequence[Known]) -> Known:
        rows = [
            [_size_of(dim) for shape in shapes_in(each.type_proto()) for dim in shape.dim] for each in knowns
        ]
        sizes = iter(self._joined(rows) or ())
        return knowns[0].with_sizes(lambda _: next(sizes, None))


def _size_of(dim: TensorShapeProto.Dimension) -> int | None:
    return dim.dim_value if dim.HasField("dim_value") else None
