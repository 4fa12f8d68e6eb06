"""From a path as a user gives it to a file that can be read."""

import os
import re
from pathlib import Path

from onnx_explorer.errors import Error
from onnx_explorer.tensors.storage import FileSnapshot
from onnx_explorer.wording import listing, suggestion


def snapshot(given: str | os.PathLike[str]) -> tuple[Path, FileSnapshot]:
    """The absolute path, with its links unresolved, and the file as it is now."""
    if not isinstance(given, str | os.PathLike):
        raise Error(f"{given!r} is not a path. Give the file's name as text.")
    if isinstance(given, str) and re.match(r"https?://", given):
        raise Error(f"{given} is a web address. Download the file first, or use hf://owner/repo/path.onnx.")
    path = Path(os.path.expanduser(given)).absolute()  # noqa: PTH111  Path's raises for an unknown user.
    try:
        if path.is_dir():
            inside = sorted(each.name for each in path.glob("*.onnx"))
            if inside:
                raise Error(f"{path} is a folder. Name a model in it: {listing(inside)}.")
            raise Error(f"{path} is a folder. Give the path of a file.")
        return path, FileSnapshot.take(path)
    except FileNotFoundError:
        neighbours = (each.name for each in path.parent.glob("*"))
        advice = suggestion(path.name, neighbours) or " Check the path and the working folder."
        raise Error(f"There is no file {path}.{advice}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise Error(
            f"Cannot open {str(given)[:200]!r}: {reason}. Check the path and its permissions."
        ) from None
