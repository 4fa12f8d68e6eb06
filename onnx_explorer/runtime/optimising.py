"""`ox.optimized`."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path

from onnx import ModelProto

from onnx_explorer.arguments import refusing_unknown_keywords
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import all_bodies, all_tensors, domain_of, keep
from onnx_explorer.model.weights import INLINE_BYTES, Weights
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.engines import Runtime
from onnx_explorer.runtime.failures import RefusedError
from onnx_explorer.runtime.optimised_places import restore_places
from onnx_explorer.runtime.optimiser_passes import find_cure
from onnx_explorer.runtime.options import EngineName, Level, Libraries, Optimizers, Options, Providers
from onnx_explorer.runtime.package import Package, packaged
from onnx_explorer.runtime.sessions import save_optimised_to, session_options
from onnx_explorer.scratch import Folder
from onnx_explorer.steps import Steps
from onnx_explorer.tensors.storage import FileSnapshot


@dataclass(frozen=True)
class _ScratchFile(FileSnapshot):
    """A temporary file that stays for as long as any model has a weight in it."""

    folder: Folder = field(compare=False, repr=False)

    def __deepcopy__(self, memo: object) -> "_ScratchFile":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return FileSnapshot, (self.path, self.name, self.fingerprint, self.sample)


@refusing_unknown_keywords
def optimized(
    model: ModelSource,
    *,
    engine: EngineName | None = None,
    providers: Providers | None = None,
    optimization: Level | bool | None = None,
    threads: int | None = None,
    seed: int | None = None,
    libraries: Libraries | None = None,
    disabled_optimizers: Optimizers | None = None,
    exact_float16: bool | None = None,
) -> Model:
    """The graph that ONNX Runtime really runs, with the options of `ox.run`. `ox.diff` then shows the fusions.

    At the default level it may suit only this processor; `optimization="extended"` leaves the layouts alone.
    Its weights are in a temporary file, so keep it with `ox.save`.
    """
    options = Options().updated(
        engine=engine,
        providers=providers,
        optimization=optimization,
        threads=threads,
        seed=seed,
        libraries=libraries,
        disabled_optimizers=disabled_optimizers,
        exact_float16=exact_float16,
    )
    if options.engine == "reference":
        raise Error("onnx's reference evaluator has no optimiser. Leave out engine=.")
    return with_progress(_optimising(load(model), options), "Optimising")


def _optimising(model: Model, options: Options) -> Steps[Model]:
    given, written = Folder(), Folder()
    package = packaged(model, given)
    path = written.path / "optimized.onnx"
    failure = yield from _failure(package, options, path)
    package.check_unchanged()
    if failure:
        raise Error((yield from _explained(failure, package, options)))
    return _as_model(load(path), written, model)


def _failure(package: Package, options: Options, path: Path | None = None) -> Steps[str]:
    """Empty if ONNX Runtime loads the model, and writes it to `path` if there is one."""
    try:
        yield from worker.steps(_open, package, options, path)
    except (CrashError, RefusedError) as error:
        return str(error).rstrip(".")
    return ""


def _open(package: Package, options: Options, path: Path | None) -> None:
    settings = session_options(package, options)
    if path:
        save_optimised_to(path, settings)
        # Prepacking changes no node, and copies most weights.
        settings.add_session_config_entry("session.disable_prepacking", "1")
    Runtime(package, options, settings)


def _explained(failure: str, package: Package, options: Options) -> Steps[str]:
    def loads(tried: Options) -> Steps[bool]:
        return not (yield from _failure(package, tried))

    if (yield from loads(options)):
        return (
            f"ONNX Runtime loads the model, but cannot write the graph that it runs: {failure}. "
            "Leave out any provider that compiles its nodes, or make room in the temporary folder."
        )
    cure = yield from find_cure(options, loads)
    if cure:
        return f"ONNX Runtime's optimiser fails in {cure.subject}: {failure}. {cure.hint}"
    return f"ONNX Runtime does not load the model: {failure}. ox.check says why."


def _as_model(saved: Model, folder: Folder, original: Model) -> Model:
    """With no trace of the temporary files, so that it is saved and compared like a model from one file."""
    draft = Draft(saved)
    files: dict[FileSnapshot, _ScratchFile] = {}
    for tensor in all_tensors(draft.proto):
        payload = saved.weights.payload(tensor)
        if payload is None:
            continue
        store = payload.span.store
        if payload.span.length <= INLINE_BYTES:
            saved.weights.embed(tensor)
        elif isinstance(store, FileSnapshot):
            file = files.setdefault(store, _ScratchFile(**vars(store), folder=folder))
            span = dataclasses.replace(payload.span, store=file)
            draft.attach(tensor, dataclasses.replace(payload, span=span))
    restore_places(draft, original)
    _drop_unused_opsets(draft.proto, original)
    lifted = draft.finish().weights.lifted
    return Model(draft.proto, Weights(lifted), Source(f"{original.title} (optimized)"))


def _drop_unused_opsets(proto: ModelProto, original: Model) -> None:
    """ONNX Runtime imports every domain that it knows."""
    used = {*original.opsets, *(domain_of(node.domain) for body in all_bodies(proto) for node in body.node)}
    keep(proto.opset_import, [domain_of(each.domain) in used for each in proto.opset_import])
