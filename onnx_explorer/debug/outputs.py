"""What a run gives."""

from collections.abc import Iterator, Mapping
from typing import Any

from onnx_explorer.debug.run_request import RunRequest
from onnx_explorer.display import MAPPING_INTERFACE, Shown
from onnx_explorer.errors import NotFoundError
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.runtime.options import EngineName
from onnx_explorer.tensors.dtypes import described
from onnx_explorer.wording import listing, suggestion


class Outputs(Shown, Mapping[str, Any]):
    """Each output's name to its value, in the model's order.

    `engine` is "onnxruntime" or "reference". `findings` say why, and whether the `feeds` were `generated`.
    """

    INTERFACE = ("engine", "feeds", "generated", "findings", *MAPPING_INTERFACE)

    def __init__(
        self, values: dict[str, Any], request: RunRequest, engine: EngineName, findings: tuple[Finding, ...]
    ) -> None:
        self.engine = engine
        self.findings = findings
        self.feeds = request.feeds
        self.generated = request.is_generated
        self._values = values

    def __getitem__(self, key: str | Value) -> Any:
        name = key.name if isinstance(key, Value) else key
        if name not in self._values:
            raise NotFoundError(
                f"There is no output {name!r}.{suggestion(str(name), self._values)} Outputs: "
                f"{listing(map(repr, self._values)) or 'none was kept'}."
            )
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        outputs = listing(f"{name}: {described(value)}" for name, value in self.items())
        return "\n".join([f"<Outputs by {self.engine}: {outputs}>", *map(str, self.findings)])
