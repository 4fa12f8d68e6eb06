"""One set of inputs in two forms: feeds for the model, and arguments for the module's `forward`."""

import inspect
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from onnx_explorer.debug.compare.pytorch.torch_tensors import (
    Module,
    copied_array,
    copied_tensor,
    is_tensor,
    leaves,
    torch,
)
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.feeds import checked_feeds, feedable
from onnx_explorer.runtime.options import Options
from onnx_explorer.tensors.dtypes import category
from onnx_explorer.wording import listing, plural

HOW_TO_FEED = (
    "Give feeds as the tuple of arguments that you exported with, or as a dict by the names in forward."
)


class Arguments(NamedTuple):
    positional: tuple[Any, ...]
    keywords: dict[str, Any]


def both_forms(
    module: Module, model: Model, feeds: object, shapes: Shapes | None, options: Options
) -> tuple[RunRequest, Arguments]:
    """`feeds` is anything that `ox.run` takes, a tuple of arguments, or a dict of keyword arguments."""
    names = _parameter_names(module)
    if is_tensor(feeds):
        feeds = (feeds,)
    if isinstance(feeds, Mapping):  # A switch such as use_cache=False may be among forward's **kwargs.
        switches = [name for name, each in feeds.items() if isinstance(each, bool)]
        names += [name for name in switches if name not in names and name not in feedable(model)]
    if isinstance(feeds, tuple):
        arguments = Arguments(feeds, {})
    elif isinstance(feeds, Mapping) and _are_keywords(feeds, names, model):
        arguments = Arguments((), {name: feeds[name] for name in names if name in feeds})
    else:
        settings = {}
        if isinstance(feeds, Mapping):
            inputs = feedable(model)
            settings = {name: feeds[name] for name in names if name in feeds and name not in inputs}
            feeds = {
                name: _fed(each, inputs.get(name)) for name, each in feeds.items() if name not in settings
            }
        request = RunRequest.of(model, feeds, shapes, options)
        return request, _placed(_arguments_of(request, names, settings), module)
    request = RunRequest.of(model, _feeds_of(arguments, names, model), shapes, options)
    return request, _placed(arguments, module)


def checked_sample(module: Module, model: Model, options: Options, given: object) -> dict[str, Any]:
    """One of many samples, as a dict that `both_forms` takes. It keeps the arguments that are not the model's inputs."""
    if isinstance(given, list) and any(map(is_tensor, given)):  # as a DataLoader gives them
        given = tuple(given)
    if isinstance(given, Mapping):
        both_forms(module, model, given, None, options)
        return {name: _detached(each) for name, each in given.items()}
    if not (is_tensor(given) or isinstance(given, tuple)):
        return checked_feeds(model, given)
    request, arguments = both_forms(module, model, given, None, options)
    names = _parameter_names(module)
    if len(arguments.positional) > len(names):  # They are for *args.
        return dict(request.feeds)
    return dict(zip(names, arguments.positional, strict=False))


def _detached(given: Any) -> Any:
    """A slice of a tensor is copied, or else it would be stored with the whole."""
    return given.detach().clone() if is_tensor(given) else given


def _parameter_names(module: Module) -> list[str]:
    """Of those that can be passed by keyword. A wrapper such as DataParallel has those of the module in it."""
    try:
        parameters = inspect.signature(module.forward).parameters.values()
    except (AttributeError, ValueError):  # TorchScript's may have no signature.
        return []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    children = list(module.children())
    passes_all_on = not names and any(each.kind == each.VAR_KEYWORD for each in parameters)
    return _parameter_names(children[0]) if passes_all_on and len(children) == 1 else names


def _are_keywords(feeds: Mapping[str, Any], names: list[str], model: Model) -> bool:
    """Whether the keys are those of `forward`, and not those of the model."""
    return all(key in names for key in feeds) and any(value.name not in feeds for value in model.inputs)


def _feeds_of(arguments: Arguments, names: list[str], model: Model) -> dict[str, Any]:
    """By name where the exporter kept the names, and else in order."""
    named = dict(zip(names, arguments.positional, strict=False)) | arguments.keywords
    if all(value.name in named for value in model.inputs):
        return {value.name: _fed(named[value.name], value) for value in model.inputs}
    given = [each for _, each in leaves(arguments)]
    if len(given) != len(model.inputs):
        raise Error(
            f"The arguments hold {plural(len(given), 'tensor')}, and the model has "
            f"{plural(len(model.inputs), 'input')}: {listing(repr(value.name) for value in model.inputs)}. "
            "Give a dict with the model's inputs, and with forward's other arguments by their own names."
        )
    return {value.name: _fed(each, value) for value, each in zip(model.inputs, given, strict=True)}


def _fed(given: Any, value: Value | None) -> object:
    """A model that was converted to another float type gets the tensor in that type."""
    if not is_tensor(given):
        return given
    array = copied_array(given)
    if value and value.dtype is not None and category(value.dtype) == category(array.dtype) == "float":
        return array.astype(value.dtype, copy=False)
    return array


def _arguments_of(request: RunRequest, names: list[str], settings: dict[str, Any]) -> Arguments:
    """An input goes to the parameter of its name. The others fill the remaining parameters in order."""
    feeds = {value.name: request.feeds[value.name] for value in request.model.inputs}
    keywords = settings | {name: each for name, each in feeds.items() if name in names}
    others = {name: each for name, each in feeds.items() if name not in names}
    free = [name for name in names if name not in keywords]
    if len(others) > len(free):  # They may be for *args.
        if settings or any(list(feeds).index(name) != names.index(name) for name in keywords):
            raise _no_parameters(others)
        return Arguments(tuple(feeds.values()), {})
    if not keywords:
        return Arguments(tuple(others.values()), {})
    return Arguments((), keywords | dict(zip(free, others.values(), strict=False)))


def _no_parameters(inputs: Mapping[str, Any]) -> Error:
    return Error(
        f"The module's forward has no parameters for {listing(map(repr, inputs), 3)}. "
        f"If a wrapper was exported, pass that. {HOW_TO_FEED}"
    )


def _placed(arguments: Arguments, module: Module) -> Arguments:
    """With copies of the tensors, and with arrays as tensors on the module's device and in its float type."""
    weights = list(itertools.chain(module.parameters(), module.buffers()))
    float_types = [each.dtype for each in weights if each.is_floating_point()]

    def placed(given: Any) -> Any:
        if is_tensor(given):
            return _detached(given)
        if type(given) in (list, tuple):
            return type(given)(map(placed, given))
        if type(given) is dict:
            return {key: placed(each) for key, each in given.items()}
        if not isinstance(given, np.ndarray) or category(given.dtype) == "string":
            return given
        tensor = copied_tensor(given)
        if tensor.is_floating_point() and float_types and tensor.dtype not in float_types:
            tensor = tensor.to(float_types[0])
        return tensor.to(weights[0].device) if weights else tensor

    with torch().inference_mode(False):
        return Arguments(placed(arguments.positional), placed(arguments.keywords))
