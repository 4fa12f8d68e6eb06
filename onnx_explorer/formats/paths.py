"""From a path as a user gives it to a file that can be read."""

import os
import re
from pathlib import Path

from onnx_explorer.errors import Error
from onnx_explorer.tensors.storage import FileSnapshot
from onnx_explorer.wording import listing, shorten, suggestion


def absolute(given: str | os.PathLike[str]) -> Path:
    """A path as a user gives it, with `~` expanded and its links unresolved. Every path from a user comes here."""
    name = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(name, str):
        raise Error(f"{shorten(repr(given), 80)} is not a path. Give the file's name as text.")
    if not _can_name_a_file(name):
        raise Error(f"{shorten(name, 200)!r} has a character that no file name can have. Check the path.")
    expanded = os.path.expanduser(name)  # noqa: PTH111  Path's raises for a name such as ~draft.onnx.
    if re.match(r"~[^/\\]*[/\\]", expanded) and not os.path.lexists(Path(expanded).parts[0]):
        raise Error(
            f"{name} starts in the home folder of a user who is not known here. Write the path in full."
        )
    try:
        return Path(expanded).absolute()
    except OSError:
        raise Error(
            f"Cannot find {name}, since the working folder was deleted. "
            "Give an absolute path, or move to another folder with os.chdir."
        ) from None


def _can_name_a_file(name: str) -> bool:
    try:
        return b"\0" not in os.fsencode(name)
    except UnicodeEncodeError:
        return False


def snapshot(given: str | os.PathLike[str]) -> tuple[Path, FileSnapshot]:
    """The absolute path, with its links unresolved, and the file as it is now."""
    if isinstance(given, str) and re.match(r"https?://", given):
        raise Error(f"{given} is a web address. Download the file first, or use hf://owner/repo/path.onnx.")
    path = absolute(given)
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
