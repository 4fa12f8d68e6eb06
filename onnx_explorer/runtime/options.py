"""How to run a model."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from onnx_explorer import ort_info
from onnx_explorer.arguments import one_or_several, unknown_option
from onnx_explorer.errors import Error
from onnx_explorer.formats.paths import snapshot
from onnx_explorer.wording import listing, suggestion

EngineName: TypeAlias = Literal["onnxruntime", "reference"]
Level: TypeAlias = Literal["none", "basic", "extended", "all"]
Provider: TypeAlias = str | tuple[str, dict[str, Any]]

# As users may give them.
Providers: TypeAlias = Provider | Sequence[Provider | Sequence[Any] | dict[str, Any]]
Libraries: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Optimizers: TypeAlias = str | Iterable[str]


@dataclass(frozen=True)
class Options:
    engine: EngineName | None = None
    providers: tuple[Provider, ...] = (ort_info.CPU,)
    optimization: Level = "all"
    threads: int | None = None
    seed: int = 0
    libraries: tuple[str, ...] = ()
    disabled_optimizers: tuple[str, ...] = ()
    exact_float16: bool = False

    def updated(self, /, **given: object) -> "Options":
        """With what a user passed, checked. None leaves an option as it is."""
        changes = {}
        for name, setting in given.items():
            if name not in _CHECKS:
                raise unknown_option(name, list(_CHECKS))
            if setting is not None:
                changes[name] = _CHECKS[name](setting)
        return dataclasses.replace(self, **changes)

    def unoptimised(self) -> "Options":
        return dataclasses.replace(self, optimization="none")

    @property
    def is_optimised(self) -> bool:
        return self.optimization != "none" and self.engine != "reference"

    @property
    def provider_names(self) -> list[str]:
        return [each if isinstance(each, str) else each[0] for each in self.providers]

    @property
    def is_plain_cpu(self) -> bool:
        return self.providers == (ort_info.CPU,)


UNOPTIMISED = Options(optimization="none")


def _one_of(name: str, setting: object, allowed: tuple[str, ...]) -> object:
    if setting not in allowed:
        raise Error(f"{name}={setting!r} is not one of {', '.join(map(repr, allowed))}.")
    return setting


def _whole_number(name: str, setting: object, least: int) -> int:
    if not isinstance(setting, int) or not least <= setting < 2**31:
        raise Error(f"{name}={setting!r} will not do. Give a whole number from {least} up.")
    return setting


def _level(setting: object) -> object:
    if isinstance(setting, bool):
        return "all" if setting else "none"
    return _one_of("optimization", setting, get_args(Level))


def _provider(given: object) -> Provider:
    match given:
        case str(name):
            return _installed(name)
        case [str(name), Mapping() as settings]:
            return (_installed(name), dict(settings)) if settings else _installed(name)
    raise Error(f"{given!r} is not a provider. Give its name, or its name and a dict of its options.")


def _installed(provider: str) -> str:
    """ONNX Runtime itself only warns of a provider that is missing, and runs on the CPU."""
    available = ort_info.onnxruntime().get_available_providers()
    if provider in available:
        return provider
    message = f"The provider {provider!r} is not installed.{suggestion(provider, available)}"
    message += f" Installed: {listing(available)}."
    if "CUDA" in provider.upper() and "CUDAExecutionProvider" not in available:
        message += " For a GPU, install onnxruntime-gpu in place of onnxruntime."
    raise Error(message)


def _providers(setting: object) -> tuple[Provider, ...]:
    match setting:
        case [str(), Mapping()]:  # one provider with its settings, not two providers
            return (_provider(setting),)
        case Mapping():  # Its keys alone would be read, and the settings lost.
            return tuple(map(_provider, setting.items())) or (ort_info.CPU,)
    return tuple(map(_provider, one_or_several(setting))) or (ort_info.CPU,)


def _libraries(setting: object) -> tuple[str, ...]:
    return tuple(str(snapshot(each)[0]) for each in one_or_several(setting))


def _optimizers(setting: object) -> tuple[str, ...]:
    names = list(one_or_several(setting))
    if not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise Error(
            f"disabled_optimizers={setting!r} will not do. "
            'Give a list of the names of passes, such as ["ConstantFolding", "GeluFusionL2"].'
        )
    return tuple(sorted(set(names)))


def _yes_or_no(name: str, setting: object) -> bool:
    if setting not in (True, False):
        raise Error(f"{name}={setting!r} will not do. Give True or False.")
    return bool(setting)


_CHECKS: dict[str, Callable[[object], Any]] = {
    "engine": lambda setting: _one_of("engine", setting, get_args(EngineName)),
    "providers": _providers,
    "optimization": _level,
    "threads": lambda setting: _whole_number("threads", setting, 1),
    "seed": lambda setting: _whole_number("seed", setting, 0),
    "libraries": _libraries,
    "disabled_optimizers": _optimizers,
    "exact_float16": lambda setting: _yes_or_no("exact_float16", setting),
}
