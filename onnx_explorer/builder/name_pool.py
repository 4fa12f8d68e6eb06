"""Names that must not repeat."""

from collections.abc import Iterable

from onnx_explorer.arguments import checked_text
from onnx_explorer.errors import Error


class NamePool:
    """The names in use. It gives out any number of new ones in linear time."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._last_number = dict.fromkeys(taken, 0)  # that was put after each name

    def claim(self, name: str) -> str:
        """Take the very name that the user gave."""
        if not isinstance(name, str) or not name:
            raise Error(f"The name {name!r} is not text. Choose another.")
        checked_text(name, "A name")
        if name in self._last_number:
            raise Error(f"The name {name!r} is already in use. Choose another.")
        self._last_number[name] = 0
        return name

    def fresh(self, wanted: str) -> str:
        """Take `wanted`, or else `wanted_1`, `wanted_2` and so on."""
        name = wanted
        while name in self._last_number:
            self._last_number[wanted] += 1
            name = f"{wanted}_{self._last_number[wanted]}"
        self._last_number[name] = 0
        return name
