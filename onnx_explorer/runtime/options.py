"""How to run a model."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from onnx_explorer import ort_info
from onnx_explorer.arguments import one_or_several
from onnx_explorer.errors import Error
from onnx_explorer.formats.paths import snapshot
from onnx_explorer.wording import listing, suggestion

LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
ENGINES = ("onnxruntime", "reference")


@dataclass(frozen=True)
class Options:
    engine: str | None = None
    providers: tuple[Any, ...] = (ort_info.CPU,)
    optimization: str = "all"
    threads: int | None = None
    seed: int = 0
    libraries: tuple[str, ...] = ()

    def updated(self, given: dict[str, Any]) -> "Options":
        """With what a user passed, checked. None means the default."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in given.keys() - names:
            raise Error(f"There is no option {name!r}.{suggestion(name, names)} Options: {', '.join(names)}.")
        given = {name: value for name, value in given.items() if value is not None}
        if isinstance(level := given.get("optimization"), bool):
            given["optimization"] = "all" if level else "none"
        for name, allowed in (("engine", ENGINES), ("optimization", tuple(LEVELS))):
            if given.get(name, allowed[0]) not in allowed:
                raise Error(f"{name}={given[name]!r} is not one of {', '.join(map(repr, allowed))}.")
        for name, least in (("threads", 1), ("seed", 0)):
            if not isinstance(number := given.get(name, least), int) or not least <= number < 2**31:
                raise Error(f"{name}={number!r} will not do. Give a whole number from {least} up.")
        if "providers" in given:
            given["providers"] = _checked_providers(one_or_several(given["providers"]))
        if "libraries" in given:
            given["libraries"] = tuple(str(snapshot(each)[0]) for each in one_or_several(given["libraries"]))
        return dataclasses.replace(self, **given)


def _checked_providers(providers: tuple[Any, ...]) -> tuple[Any, ...]:
    """ONNX Runtime itself only warns of one that is missing, and runs on the CPU."""
    available = ort_info.onnxruntime().get_available_providers()
    for provider in providers:
        match provider:
            case str(name) | [str(name), dict()]:
                pass
            case _:
                raise Error(
                    f"{provider!r} is not a provider. Give its name, or its name and a dict of its options."
                )
        if name not in available:
            advice = (
                " For a GPU, install onnxruntime-gpu in place of onnxruntime."
                if "CUDA" in name.upper()
                else ""
            )
            raise Error(
                f"The provider {name!r} is not installed.{suggestion(name, available)} Installed: "
                f"{listing(available)}.{advice}"
            )
    return providers or (ort_info.CPU,)
