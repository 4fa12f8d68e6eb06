"""Find a model's external data files, within the places that it may read.

A location is text from the model, so it must not reach just any file. It may name a file in the
model's own folder, or a blob that the model's Hugging Face cache entry links to.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from onnx import ModelProto

from onnx_explorer.errors import Error
from onnx_explorer.model.protos import all_tensors
from onnx_explorer.model.weights import is_external, location_of
from onnx_explorer.tensors.storage import FileSnapshot

_LFS_POINTER = b"version https://git-lfs"


def own_folders(path: Path) -> list[Path]:
    """The model's folder, then the folder of each link that leads on to the real file."""
    folders = [path.parent.resolve()]
    while path.is_symlink():
        path = folders[-1] / path.readlink()
        folders.append(path.parent.resolve())
    return folders


def _is_own_blob(link: Path, folder: Path) -> bool:
    """Whether `link` is a snapshot's link into `blobs/` of the cache entry that `folder` is in."""
    entry = next((each.parent for each in folder.parents if each.name == "snapshots"), None)
    if entry is None or not link.is_symlink() or not link.parent.resolve().is_relative_to(entry):
        return False
    blob = link.parent.resolve() / link.readlink()
    own_store = entry / "blobs"
    if blob.parent.resolve() != own_store:
        return False
    shared_store = entry.parent / "blobs"  # Newer caches link each blob onward into it.
    return blob.resolve().is_relative_to(own_store) or blob.resolve().is_relative_to(shared_store)


def _may_read(path: Path, folder: Path) -> bool:
    if path.anchor != folder.anchor:
        return False  # On Windows, even resolving //host/share/file would contact that host.
    return Path(os.path.realpath(path)).is_relative_to(folder) or _is_own_blob(path, folder)


def _find(location: str, folders: list[Path]) -> FileSnapshot:
    if not location or "\0" in location:
        raise Error("It is marked external but names no data file. Export the model again.")
    if not folders:
        raise Error(
            f"Its data is in the file {location}, and this model came from memory, so it has no folder to "
            "look in. Load the model from its path."
        )
    for folder in folders:
        path = folder / location.replace("\\", "/")
        if not _may_read(path, folder):
            raise Error(
                f"Its data file {location} leads outside the model's folder, and a model may not read there. "
                f"Put the file itself in {folder} and name it by a relative path."
            )
        if path.exists():
            return _snapshot(path, location)
    raise Error(f"The data file {location} is missing from {folders[0]}. Copy or download it to there.")


def _snapshot(path: Path, location: str) -> FileSnapshot:
    file = FileSnapshot.take(path)
    with file.open() as read:
        if read(0, len(_LFS_POINTER)) == _LFS_POINTER:
            raise Error(f"The data file {location} is a Git LFS pointer. Run `git lfs pull` to get the data.")
    return file


def locations(skeleton: ModelProto) -> list[str]:
    """The data files that a model names, each once."""
    return list(dict.fromkeys(location_of(each) for each in all_tensors(skeleton) if is_external(each)))


def find_files(wanted: Iterable[str], folders: list[Path]) -> dict[str, FileSnapshot | str]:
    """Each location's file, or the reason why it cannot be read."""
    files: dict[str, FileSnapshot | str] = {}
    for location in wanted:
        try:
            files[location] = _find(location, folders)
        except Error as error:
            files[location] = str(error)
        except OSError as error:
            files[location] = f"The data file {location} cannot be opened: {error.strerror}."
    return files
