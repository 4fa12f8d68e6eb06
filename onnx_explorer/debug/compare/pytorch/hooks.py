"""Run a module once, and record what enters and leaves each of its submodules."""

import contextlib
import functools
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.debug.compare.pytorch.module_feeds import HOW_TO_FEED, Arguments
from onnx_explorer.debug.compare.pytorch.torch_tensors import Module, copied_array, is_readable, leaves, torch
from onnx_explorer.errors import Error
from onnx_explorer.tensors.dtypes import Array


@dataclass(eq=False)
class Submodule:
    """One that was called. The root's path is empty."""

    paths: list[str]  # A shared one has several.
    kind: str
    is_batch_norm: bool
    calls: list["Call"] = field(default_factory=list)
    callees: dict["Submodule", None] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return self.paths[0]


@dataclass(eq=False)
class Call:
    module: Submodule
    caller: "Call | None"
    number: int  # from 1
    inputs: list["Activation"] = field(default_factory=list)
    outputs: list["Activation"] = field(default_factory=list)

    @property
    def name(self) -> str:
        name = self.module.path or self.module.kind
        return f"{name} (call {self.number})" if len(self.module.calls) > 1 else name


@dataclass(eq=False)
class Activation:
    """A tensor as it first entered or left a call. Passed on unchanged, it stays the same activation."""

    array: Array
    call: Call
    is_input: bool
    place: str  # among the call's inputs or outputs, such as "[1]"; empty if it is the only one

    @property
    def name(self) -> str:
        return f"{self.call.name} input{self.place}" if self.is_input else f"{self.call.name}{self.place}"

    @property
    def maker(self) -> Call | None:
        """The call whose own code computed it. None for a feed."""
        return self.call.caller if self.is_input else self.call


class ModuleRun(NamedTuple):
    root: Call
    modules: list[Submodule]
    activations: list[Activation]  # in the order of the run
    output_places: list[str]  # for each of the root's outputs
    training: list[str]  # the paths of the modules that were in training mode
    is_scripted: bool  # TorchScript takes no hooks, so some modules were not seen.


def hooked_run(module: Module, arguments: Arguments, sees_inside: bool = True) -> ModuleRun:
    """In evaluation mode, as an export is. The module is left as it was, whatever happens."""
    recorder = _Recorder()
    paths: dict[Module, list[str]] = {}
    for path, each in module.named_modules(remove_duplicate=False):
        paths.setdefault(each, []).append(path)
    training = [names[0] for each, names in paths.items() if each.training]
    hookable = [
        each for each in paths if each is not module and not isinstance(each, torch().jit.ScriptModule)
    ]
    is_scripted = len(hookable) < len(paths) - 1
    if not sees_inside:
        hookable = []
    root = _described(module, paths[module])
    with contextlib.ExitStack() as stack:
        stack.enter_context(_evaluating(list(paths)))
        for each in hookable:
            enter = functools.partial(recorder.enter, _described(each, paths[each]))
            stack.callback(each.register_forward_pre_hook(enter, with_kwargs=True).remove)
            stack.callback(each.register_forward_hook(recorder.leave, always_call=True).remove)
        recorder.enter(root, module, *arguments)
        try:
            result = module(*arguments.positional, **arguments.keywords)
        except Exception as error:  # The module's code may raise anything.
            cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
            raise Error(f"The PyTorch module failed on these feeds: {cause}. {HOW_TO_FEED}") from error
        recorder.leave(module, (), result)
    places = [place for place, each in leaves(result) if is_readable(each)]
    if not places:
        raise Error(
            f"The PyTorch module returned {type(result).__name__}, with no tensor in it. "
            "Wrap it in a module that returns what the model does."
        )
    return ModuleRun(root.calls[0], recorder.modules, recorder.activations, places, training, is_scripted)


def _described(module: Module, paths: list[str]) -> Submodule:
    return Submodule(paths, type(module).__name__, is_batch_norm=hasattr(module, "running_var"))


@contextlib.contextmanager
def _evaluating(modules: list[Module]) -> Iterator[None]:
    """It sets the flags itself, since `eval` may be overridden to merge weights, or to refuse."""
    modes = [each.training for each in modules]
    try:
        for each in modules:
            each.training = False
        with torch().no_grad():
            yield
    finally:
        for each, mode in zip(modules, modes, strict=True):
            each.training = mode


class _Recorder:
    def __init__(self) -> None:
        self.modules: list[Submodule] = []
        self.activations: list[Activation] = []
        self._open: list[Call] = []
        self._seen: dict[int, tuple[weakref.ref[Any], Activation]] = {}  # by the tensor's id

    def enter(self, module: Submodule, _torch_module: Module, positional: object, keywords: object) -> None:
        caller = self._open[-1] if self._open else None
        call = Call(module, caller, len(module.calls) + 1)
        if not module.calls:
            self.modules.append(module)
        module.calls.append(call)
        if caller:
            caller.module.callees[module] = None
        self._open.append(call)
        call.inputs = self._recorded([*leaves(positional), *leaves(keywords)], call, is_input=True)

    def leave(self, _torch_module: Module, _positional: object, result: object) -> None:
        call = self._open.pop()
        call.outputs = self._recorded(list(leaves(result)), call, is_input=False)

    def _recorded(self, found: list[tuple[str, Any]], call: Call, is_input: bool) -> list[Activation]:
        tensors = [(place, each) for place, each in found if is_readable(each)]
        activations = []
        for place, tensor in tensors:
            array = copied_array(tensor)
            activation = self._unchanged(tensor, array)
            if activation is None:
                activation = Activation(array, call, is_input, place if len(tensors) > 1 else "")
                self.activations.append(activation)
                self._seen[id(tensor)] = weakref.ref(tensor), activation
            activations.append(activation)
        return activations

    def _unchanged(self, tensor: object, array: Array) -> Activation | None:
        """The activation that this very tensor already is, unless it was changed in place since."""
        if id(tensor) not in self._seen:
            return None
        reference, earlier = self._seen[id(tensor)]
        is_same = reference() is tensor and np.array_equal(earlier.array, array, equal_nan=True)
        return earlier if is_same else None
