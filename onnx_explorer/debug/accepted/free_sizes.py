"""The sizes of some feeds that the model leaves open, and the same feeds at other sizes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from onnx_explorer.model.dimensions import input_shapes
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.feeds import MEANINGLESS_NAME
from onnx_explorer.runtime.generated_sizes import cache_of
from onnx_explorer.shapes.formulas import Formula
from onnx_explorer.tensors.dtypes import Array, category

Sizes: TypeAlias = tuple[int, ...]  # one for each of `FreeSizes.names`

_MADE_UP_NAME = re.compile(r"[su]\d+")  # by PyTorch's exporter


def changed(sizes: Sizes, places: tuple[int, ...], size: int) -> Sizes:
    return tuple(size if at in places else old for at, old in enumerate(sizes))


@dataclass(frozen=True)
class FreeSizes:
    names: tuple[str, ...]  # of those that can be chosen
    labels: tuple[str, ...]  # what a message calls them
    fed: Sizes
    axes: Mapping[str, tuple[int | str, ...]]  # by input
    followers: Mapping[str, Formula]  # such as the length of a mask, which is past + seq

    def shapes(self, sizes: Sizes) -> dict[str, tuple[int, ...]] | None:
        """None if a size that follows from these would be impossible."""
        chosen = dict(zip(self.names, sizes, strict=True))
        for name, formula in self.followers.items():
            size = formula.at(chosen)
            if size is None or size < 0:
                return None
            chosen[name] = size
        return {
            name: tuple(chosen[axis] if isinstance(axis, str) else axis for axis in axes)
            for name, axes in self.axes.items()
        }

    def sides(self) -> list[tuple[int, ...]]:
        """The places of sizes that a model tends to treat alike: the last two or three of one input."""
        found = []
        for axes in self.axes.values():
            places = [self.names.index(axis) for axis in dict.fromkeys(axes[1:]) if axis in self.names]
            found += [tuple(places[-count:]) for count in (2, 3) if len(places) >= count]
        return list(dict.fromkeys(found))


def free_sizes(model: Model, feeds: Mapping[str, Any]) -> FreeSizes:
    named = input_shapes(model)
    fed: dict[str, int] = {}
    labels: dict[str, str] = {}
    axes = {}
    for value in model.inputs:
        feed = feeds.get(value.name)
        if not isinstance(feed, np.ndarray):
            continue
        declared = value.shape or (None,) * feed.ndim
        shape = list(named.get(value.name, [""] * feed.ndim))
        for at, (name, size) in enumerate(zip(shape, feed.shape, strict=True)):
            if isinstance(name, int):
                continue
            place = f"{value.name}.shape[{at}]"
            is_shared = bool(name) and not MEANINGLESS_NAME.fullmatch(name) and fed.get(name, size) == size
            key = shape[at] = name if is_shared else place
            fed[key] = size
            labels.setdefault(key, key if declared[at] and not _MADE_UP_NAME.fullmatch(key) else place)
        axes[value.name] = tuple(shape)
    followers = _followers(model, fed) if len(axes) > 1 and len(fed) > 1 else {}
    names = tuple(name for name in fed if name not in followers)
    return FreeSizes(
        names, tuple(map(labels.__getitem__, names)), tuple(map(fed.__getitem__, names)), axes, followers
    )


def _followers(model: Model, fed: Mapping[str, int]) -> dict[str, Formula]:
    """From the ties that the feeds respect. Each formula needs only free sizes and earlier followers."""
    followers: dict[str, Formula] = {}
    for tie in cache_of(model).ties:
        in_use = {name for formula in followers.values() for name in formula.dimensions}
        choices = {
            str(one): other
            for one, other in ((tie.left, tie.right), (tie.right, tie.left))
            if one.is_dimension and other.dimensions and str(one) not in other.dimensions
        }
        for name in reversed(list(fed)):  # The earlier input is the one that people think of.
            is_available = name in choices and name not in followers and name not in in_use
            if is_available and choices[name].at(fed) == fed[name]:
                followers[name] = choices[name]
                break
    return followers


def feeds_at(feeds: Mapping[str, Any], free: FreeSizes, sizes: Sizes) -> dict[str, Any] | None:
    shapes = free.shapes(sizes)
    if shapes is None:
        return None
    resized = dict(feeds)
    for name, shape in shapes.items():
        feed = feeds[name]
        is_integer = category(feed.dtype) == "int"
        if is_integer and re.search(r"len(gth)?s?\b", name.lower()):
            feed = _with_lengths(feed, free.fed, sizes)
        if any(isinstance(axis, str) for axis in free.axes[name]):
            feed = _stretched(feed, shape, is_integer)
        resized[name] = feed
    return resized


def _with_lengths(lengths: Array, old: Sizes, new: Sizes) -> Array:
    """An input that states a size must go on stating it."""
    for before, after in reversed(list(zip(old, new, strict=True))):
        if lengths.size and lengths.max() == before:
            return np.full_like(lengths, min(after, np.iinfo(lengths.dtype).max))
    return lengths


def _stretched(feed: Array, shape: tuple[int, ...], is_integer: bool) -> Array:
    """Integers all become the first one, or cutting off a bad index would pass for a better size."""
    if not feed.size:
        return np.zeros(shape, feed.dtype)
    if is_integer:
        return np.full(shape, feed.flat[0], feed.dtype)
    return np.resize(feed, shape)
