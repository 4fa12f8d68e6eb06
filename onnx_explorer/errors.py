"""The errors that onnx_explorer raises. Each message names the cause and the next step."""


class Error(Exception):
    """Base of every error that onnx_explorer raises."""


class NotFoundError(Error, KeyError):
    """A look-up by name or id found nothing."""

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return str(self.args[0])
