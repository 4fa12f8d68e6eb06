"""What the worker keeps from one call to the next, so that a repeated run opens no new session.

A thing is kept under its package's file. That file goes when the caller's model does, and the thing with it.
"""

import shutil
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from onnx_explorer.isolation import between_calls
from onnx_explorer.runtime.package import Package

T = TypeVar("T")

_MOST_THINGS = 8  # Each session has threads and working memory of its own.
_MOST_BYTES = 250_000_000
_MOST_BYTES_OF_TWO = 4_000_000_000  # A comparison runs two models by turns.


@dataclass
class _Entry:
    thing: Any
    size: int


_entries: dict[tuple[Path, Hashable], _Entry] = {}  # the most recently used last


def kept(package: Package, purpose: Hashable, make: Callable[[], T]) -> T:
    """The thing that was made earlier for this package and purpose, or else a new one."""
    if isinstance(package.data, bytes):
        _make_room(package.size)
        return make()
    key = package.data, purpose
    entry = _entries.pop(key, None)
    if entry is None:
        _make_room(package.size)
        entry = _Entry(make(), package.size)
    _entries[key] = entry
    thing: T = entry.thing
    return thing


def note_working_memory(package: Package, purpose: Hashable, size: int) -> None:
    """A session holds on to the memory of its largest run, so that counts as well as its weights."""
    if isinstance(package.data, Path) and (package.data, purpose) in _entries:
        entry = _entries[package.data, purpose]
        entry.size = max(entry.size, package.size + size)


def let_go(package: Package, purpose: Hashable) -> None:
    if isinstance(package.data, Path):
        _entries.pop((package.data, purpose), None)


def _make_room(size: int) -> None:
    _let_go_of_orphans()
    while _entries:
        most = _MOST_BYTES_OF_TWO if len(_entries) == 1 else _MOST_BYTES
        if len(_entries) < _MOST_THINGS and size + sum(each.size for each in _entries.values()) <= most:
            return
        del _entries[next(iter(_entries))]


def _let_go_of_orphans() -> None:
    orphans = [key for key in _entries if not key[0].exists()]
    for key in orphans:
        del _entries[key]
    for path, _ in orphans:
        # Windows does not let the caller remove weights that a session has mapped.
        shutil.rmtree(path.parent, ignore_errors=True)


between_calls(_let_go_of_orphans)
