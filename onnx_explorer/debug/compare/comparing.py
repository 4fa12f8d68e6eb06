"""`ox.compare`."""

import dataclasses
import numbers
import os
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Protocol, TypeAlias

from onnx_explorer.arguments import refusing_unknown_keywords
from onnx_explorer.debug.compare.comparison import Comparison
from onnx_explorer.debug.compare.many_samples import many_samples
from onnx_explorer.debug.compare.measuring import Ruler
from onnx_explorer.debug.compare.pytorch.against_module import against_module
from onnx_explorer.debug.compare.pytorch.module_samples import module_on_samples
from onnx_explorer.debug.compare.pytorch.torch_tensors import is_module
from onnx_explorer.debug.compare.recorded_arrays import against_arrays
from onnx_explorer.debug.compare.shared_feeds import shared_feeds
from onnx_explorer.debug.compare.two_models import two_models
from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.errors import Error
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.formats.tensor_files import read_arrays
from onnx_explorer.model.dimensions import Shapes
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model, id_of
from onnx_explorer.progress import with_progress
from onnx_explorer.runtime.options import (
    UNOPTIMISED,
    EngineName,
    Level,
    Libraries,
    Optimizers,
    Options,
    Providers,
)
from onnx_explorer.runtime.stepping.overrides import Override


class TorchModule(Protocol):
    def named_modules(self) -> Any: ...


Side: TypeAlias = ModelSource | Trace | Mapping[str, Any] | TorchModule


@refusing_unknown_keywords
def compare(
    a: Side,
    b: Side | None = None,
    feeds: object = None,
    *,
    data: object = None,
    a_options: Mapping[str, Any] | None = None,
    b_options: Mapping[str, Any] | None = None,
    names: Mapping[str, str | Node | Value] | None = None,
    rtol: float = 1e-3,
    atol: float = 1e-4,
    shapes: Shapes | None = None,
    engine: EngineName | None = None,
    providers: Providers | None = None,
    optimization: Level | bool | None = None,
    threads: int | None = None,
    seed: int | None = None,
    libraries: Libraries | None = None,
    disabled_optimizers: Optimizers | None = None,
    exact_float16: bool | None = None,
) -> Comparison:
    """Compare `b` with the reference `a`, value by value, and rank nodes by the error that they add.

    Each is a model, a trace, or arrays recorded elsewhere (a dict or `.npz` file, whose keys `names` can map to ids).
    One may be the `torch.nn.Module` that the other was exported from; a finding then names the first module that differs.
    The options of `ox.run` apply to both; `a_options` and `b_options`, such as `{"optimization": "all"}`, to one.
    With `b` left out, the model is compared with itself under those options. A value is close where
    |b − a| ≤ atol + rtol·|a|.

    In place of `feeds`, `data` gives many samples: an iterable of feeds, or a folder of `.npz` files or
    `test_data_set` folders. The outputs are compared on each, and the `worst` one value by value.
    """
    if b is None and not (a_options or b_options):
        raise Error(
            'Give a second model, or options for one side, such as b_options={"optimization": "all"}.'
        )
    if not all(_is_tolerance(each) for each in (rtol, atol)):
        raise Error(f"rtol={rtol!r} and atol={atol!r} will not do. Give numbers from 0 up.")
    if data is not None and not (feeds is None and shapes is None):
        raise Error("data= gives the feeds of every sample, so leave feeds and shapes out.")
    _check_is_dict("a_options", a_options, '{"optimization": "all"}')
    _check_is_dict("b_options", b_options, '{"optimization": "all"}')
    _check_is_dict("names", names, '{"key": "id"}')
    common = {
        "engine": engine,
        "providers": providers,
        "optimization": optimization,
        "threads": threads,
        "seed": seed,
        "libraries": libraries,
        "disabled_optimizers": disabled_optimizers,
        "exact_float16": exact_float16,
    }
    first = _opened(a)
    second = first if b is None else _opened(b)
    first_options = _options_of(a).updated(**{**common, **(a_options or {})})
    second_options = _options_of(a if b is None else b).updated(**{**common, **(b_options or {})})
    if _overrides_of(a) or _overrides_of(b):
        is_traced = not (first_options.is_optimised or second_options.is_optimised)
        if not (is_traced and data is None and isinstance(first, Model) and isinstance(second, Model)):
            raise Error(
                "A trace with override= can be compared only with a model or another trace, on one sample and "
                "without optimisation. Trace without override=, or compare its outputs yourself."
            )
    traces = []
    if feeds is None and shapes is None:
        traces = [each for each in (a, b) if isinstance(each, Trace)]
        feeds = traces[0].feeds if traces else None
    ids = {key: id_of(name) for key, name in (names or {}).items()}

    if is_module(first) or is_module(second):
        ruler = Ruler(rtol, atol, is_reversed=not is_module(first))
        module, model, options = (
            (second, first, first_options) if ruler.is_reversed else (first, second, second_options)
        )
        if not isinstance(model, Model) or names:
            raise Error(
                "A PyTorch module is compared with one ONNX model, and needs no names=. Pass its export."
            )
        if data is None:
            work = against_module(model, module, feeds, shapes, options, ruler)
        else:
            work = module_on_samples(model, module, data, options, ruler)
    elif data is not None:
        if not (isinstance(first, Model) and isinstance(second, Model)) or names:
            raise Error(
                "data= needs two ONNX models. Recorded arrays and names= are for one sample: pass feeds."
            )
        second = first.twin() if second is first else second
        work = many_samples(first, first_options, second, second_options, data, Ruler(rtol, atol))
    elif isinstance(first, Model) and isinstance(second, Model):
        if names:
            raise Error("names= is for recorded arrays. To match two models' values, use ox.edit.rename.")
        reference = RunRequest.of(first, feeds, shapes, first_options)
        if second is first:
            second = first.twin()
        other = RunRequest(second, second_options, shared_feeds(reference, second))
        reference = dataclasses.replace(reference, overrides=_overrides_of(a))
        other = dataclasses.replace(other, overrides=_overrides_of(a if b is None else b))
        own_feeds = traces[1].feeds if len(traces) == 2 else other.feeds
        work = two_models(reference, other, own_feeds, Ruler(rtol, atol))
    elif isinstance(first, Model) and isinstance(second, Mapping):
        work = against_arrays(first, second, feeds, first_options, ids, Ruler(rtol, atol, is_reversed=True))
    elif isinstance(second, Model) and isinstance(first, Mapping):
        work = against_arrays(second, first, feeds, second_options, ids, Ruler(rtol, atol))
    else:
        raise Error("Both sides are arrays. At least one must be a model.")
    return with_progress(work, "Comparing")


def _is_tolerance(given: object) -> bool:
    return isinstance(given, numbers.Real) and float(given) >= 0


def _check_is_dict(name: str, given: object, example: str) -> None:
    if not isinstance(given, Mapping | None):
        raise Error(f"{name} is a dict, such as {example}.")


def _opened(side: Any) -> Model | Mapping[str, Any] | TorchModule:
    if is_module(side):
        module: TorchModule = side
        return module
    if isinstance(side, Trace):
        return side.model
    if isinstance(side, Mapping):
        for key in side:
            if not isinstance(key, str):
                raise Error(
                    f"The recorded arrays have the key {key!r}. Name each by a value's id or a module's path."
                )
        return side
    if isinstance(side, str | os.PathLike) and PurePath(side).suffix.lower() == ".npz":
        return read_arrays(side)
    return load(side)


def _overrides_of(side: object) -> Mapping[str, Override]:
    return side.request.overrides if isinstance(side, Trace) else {}


def _options_of(side: Side) -> Options:
    return side.request.options if isinstance(side, Trace) else UNOPTIMISED
