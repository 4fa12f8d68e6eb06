"""Run one model in the worker, again and again, on a session that stays there."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import copy_of
from onnx_explorer.model.traversal import is_random
from onnx_explorer.runtime.engines import open_engine
from onnx_explorer.runtime.kept import kept, let_go
from onnx_explorer.runtime.options import Options
from onnx_explorer.runtime.package import Package, packaged
from onnx_explorer.scratch import Folder


class Lease(NamedTuple):
    """A package, and the folder that must stay for as long as the package is used."""

    package: Package
    folder: Folder


def leased_package(model: Model, options: Options, as_graph: bool = False) -> Lease:
    """The same package for each run of a model, where a session that has run gives what a new one would.

    `as_graph` asks for an ONNX graph even of an `.ort` model.
    """
    as_graph = bool(model.source.ort) and (as_graph or options.engine == "reference")
    # A kernel's random generator cannot be seeded again, and a library may have state or have been rebuilt.
    if options.libraries or _draws_random_numbers(model):
        return _new_lease(model, as_graph, in_place=True)
    leases = _leases(model)
    if as_graph not in leases or not leases[as_graph].folder.path.exists():
        leases[as_graph] = _lasting_lease(model, as_graph)
    leases[as_graph].package.check_unchanged()
    return leases[as_graph]


@once_per_model
def _leases(_model: Model) -> dict[bool, Lease]:
    """By `as_graph`."""
    return {}


@once_per_model
def _draws_random_numbers(model: Model) -> bool:
    return any(map(is_random, model.nodes_by_id.values()))


def _new_lease(model: Model, as_graph: bool, in_place: bool) -> Lease:
    folder = Folder()
    proto = copy_of(model.skeleton) if as_graph else None
    return Lease(packaged(model, folder, proto, in_place), folder)


def _lasting_lease(model: Model, as_graph: bool) -> Lease:
    # On Windows a mapped file cannot be replaced, and users export again to the same path.
    package, folder = _new_lease(model, as_graph, in_place=sys.platform != "win32")
    path = folder.path / "model"
    path.write_bytes(package.read())
    return Lease(dataclasses.replace(package, data=path), folder)


def run_whole(package: Package, options: Options, feeds: Mapping[str, Any]) -> tuple[list[Any], str]:
    """In the worker: the outputs, and why ONNX Runtime was passed over, if it was."""
    purpose = "run", repr(options)
    engine = kept(package, purpose, lambda: open_engine(package, options))
    try:
        return engine.run(feeds), engine.why_not_runtime
    except BaseException:
        let_go(package, purpose)
        raise
