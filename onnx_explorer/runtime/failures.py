"""The ways in which an engine fails. They cross from the worker as pickles."""

from onnx_explorer.errors import Error


class RefusedError(Error):
    """The engine does not load the model."""


class UntrustedError(RefusedError):
    """onnx's evaluator might run the model, but its result would be wrong or have no meaning."""


class RunError(Error):
    """It failed while running. `node` is the name of the node, if it gave one."""

    def __init__(self, reason: str, node: str = "") -> None:
        super().__init__(reason, node)
        self.reason, self.node = reason, node

    def __str__(self) -> str:
        return self.reason
