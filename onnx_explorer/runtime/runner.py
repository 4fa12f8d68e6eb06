"""Run one model in the worker, again and again, on a session that stays there."""

import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from onnx import ModelProto

from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import copy_of
from onnx_explorer.runtime.engines import open_engine
from onnx_explorer.runtime.kept import kept, let_go
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package, packaged
from onnx_explorer.runtime.seeding import draws_of, seeded_skeleton
from onnx_explorer.scratch import Folder, writing


class Lease(NamedTuple):
    """A package, and the folder that must stay for as long as the package is used."""

    package: Package
    folder: Folder
    written: tuple[Path, ...] = ()  # the files in that folder

    @property
    def is_usable(self) -> bool:
        """Not if it came through a fork, or if the system has cleared old temporary files away."""
        return self.folder.is_own and all(path.exists() for path in self.written)


def leased_package(model: Model, options: Options, for_trace: bool = False) -> Lease:
    """The same package for each run of a model, where a session that has run gives what a new one would.

    A trace gets an ONNX graph even of an `.ort` model, and seeds its random nodes itself.
    """
    is_graph = not model.source.ort or for_trace or options.engine == "reference"
    is_random = bool(draws_of(model).before)
    if is_random and is_graph and not for_trace:
        return _new_lease(model, seeded_skeleton(model, options.seed), in_place=True)
    # A kernel's random generator cannot be seeded again, and a library may have state or have been rebuilt.
    if options.libraries or is_random:
        return _new_lease(model, _skeleton(model, is_graph), in_place=True)
    leases = _leases(model)
    if is_graph not in leases or not leases[is_graph].is_usable:
        leases[is_graph] = _lasting_lease(model, _skeleton(model, is_graph))
    leases[is_graph].package.check_unchanged()
    return leases[is_graph]


@once_per_model
def _leases(_model: Model) -> dict[bool, Lease]:
    """By whether the package is an ONNX graph, or else a whole `.ort` file."""
    return {}


def _skeleton(model: Model, is_graph: bool) -> ModelProto | None:
    return copy_of(model.skeleton) if is_graph else None


def _new_lease(model: Model, proto: ModelProto | None, in_place: bool) -> Lease:
    folder = Folder()
    return Lease(packaged(model, folder, proto, in_place), folder)


def _lasting_lease(model: Model, proto: ModelProto | None) -> Lease:
    # On Windows a mapped file cannot be replaced, and users export again to the same path.
    package, folder, _ = _new_lease(model, proto, in_place=sys.platform != "win32")
    path = folder.path / "model"
    with writing():
        path.write_bytes(package.read())
        return Lease(dataclasses.replace(package, data=path), folder, tuple(folder.path.iterdir()))


def run_whole(package: Package, options: Options, feeds: Mapping[str, Any]) -> tuple[list[Any], str]:
    """In the worker: the outputs, and why ONNX Runtime was passed over, if it was."""
    purpose = "run", repr(options)
    engine = kept(package, purpose, lambda: open_engine(package, options))
    try:
        return engine.run(feeds), engine.why_not_runtime
    except BaseException:
        let_go(package, purpose)
        raise
