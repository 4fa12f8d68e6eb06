"""The samples that a user passes as `data`, checked once and then read again as often as needed."""

import functools
import os
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onnx_explorer.errors import Error
from onnx_explorer.formats.paths import absolute
from onnx_explorer.model.model import Model
from onnx_explorer.runtime.feeds import checked_feeds
from onnx_explorer.scratch import Folder, writing
from onnx_explorer.steps import Steps

# A generator is copied to a temporary file, which an endless one must not fill.
MOST_STREAMED_SAMPLES = 100_000
MOST_STREAMED_BYTES = 10_000_000_000
_FORMS = "an iterable of feeds, or a folder of .npz files or of test_data_set folders"

Check: TypeAlias = Callable[[object], dict[str, Any]]  # from a sample as it was given to its feeds


class Sample(NamedTuple):
    """`feeds` are checked against the data set's model. `file` is the name of the file or folder, if it has one."""

    position: int
    file: str
    feeds: dict[str, Any]

    @property
    def name(self) -> str:
        return sample_name(self.position, self.file)

    def error(self, cause: object) -> Error:
        """An error that names this sample."""
        return Error(f"In {self.name}: {cause}")


def sample_name(position: int, file: str) -> str:
    return f"sample {position} ({file})" if file else f"sample {position}"


class DataSet:
    """At least one sample, in a fixed order. Only the one in use is held in memory."""

    def __init__(
        self,
        model: Model,
        count: int,
        read: Callable[[int], object],
        files: Sequence[str] = (),
        check: Check | None = None,
    ) -> None:
        self.model = model
        self.files = files
        self._count = count
        self._read = read
        self._check = check or functools.partial(checked_feeds, model)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(self._count))

    def __getitem__(self, position: int) -> Sample:
        file = self.files[position] if self.files else ""
        return _checked(self._check, position, file, self._read(position))


def reading_data(model: Model, data: object, check: Check | None = None) -> Steps[DataSet]:
    """Every sample is checked against `model` here, so that a bad one is named before the long work starts.

    A `check` takes the place of that one. It must accept what it returns.
    """
    if isinstance(data, DataSet):
        return data
    check = check or functools.partial(checked_feeds, model)
    if isinstance(data, str | os.PathLike):
        paths = _sample_paths(absolute(data))
        found = DataSet(model, len(paths), paths.__getitem__, [path.name for path in paths], check)
    elif isinstance(data, Mapping):
        raise Error(f"data is {_FORMS}. For one sample, put its dict in a list.")
    elif isinstance(data, np.ndarray) and data.ndim:
        found = _rows_of(model, data)
    elif isinstance(data, list | tuple):
        items = tuple(data)
        found = DataSet(model, len(items), items.__getitem__, [_file_name(each) for each in items], check)
    else:
        return (yield from _spooled(model, _iterator(data), check))
    _check_has_samples(len(found))
    for _ in found:
        yield 0.0
    return found


def _checked(check: Check, position: int, file: str, given: object) -> Sample:
    sample = Sample(position, file, {})
    try:
        return sample._replace(feeds=check(given))
    except Error as error:
        raise sample.error(error) from None


def _check_has_samples(count: int) -> None:
    if not count:
        raise Error("data has no samples. A generator gives none once it has been used: make it again.")


def _file_name(given: object) -> str:
    return Path(given).name if isinstance(given, os.PathLike) else ""


def _iterator(data: Any) -> Iterator[object]:
    try:
        samples: Iterator[object] = iter(data)
    except TypeError:
        advice = " Call it, and pass what it returns." if callable(data) else ""
        raise Error(f"data is {_FORMS}, not {type(data).__name__}.{advice}") from None
    return samples


def _rows_of(model: Model, array: Any) -> DataSet:
    """Each row is a sample. It keeps the batch axis if the model's input has one."""
    shape = model.inputs[0].shape if model.inputs else None
    if shape is not None and len(shape) == array.ndim - 1:
        return DataSet(model, len(array), lambda row: np.asarray(array[row]))
    return DataSet(model, len(array), lambda row: np.asarray(array[row : row + 1]))


def _sample_paths(folder: Path) -> list[Path]:
    try:
        entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except NotADirectoryError:
        raise Error(f"{folder} is a file. data is {_FORMS}. For one sample, put it in a list.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Error(f"Cannot read the folder {folder}: {reason}. data is {_FORMS}.") from None
    if any(path.name == "input_0.pb" for path in entries):
        return [folder]
    paths = [path for path in entries if path.suffix.lower() == ".npz" or _is_test_data_set(path)]
    paths = paths or [path for path in entries if path.suffix.lower() == ".npy"]
    if not paths:
        raise Error(
            f"{folder} has no .npz file and no test_data_set folder. "
            "Save each sample there with numpy.savez(path, **feeds)."
        )
    return sorted(paths, key=_in_counting_order)


def _is_test_data_set(path: Path) -> bool:
    if os.path.lexists(path / "input_0.pb"):
        return True
    return path.name.startswith("test_data_set") and path.is_dir()


def _in_counting_order(path: Path) -> tuple[list[str | int], str]:
    """So that 2 comes before 10."""
    parts = re.split("([0-9]+)", path.name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], path.name


class _Spool:
    """Feeds in a temporary file, which goes when this does."""

    def __init__(self) -> None:
        self._folder = Folder()
        self._path = self._folder.path / "samples"
        self.offsets: list[int] = []
        self.size = 0

    def add(self, feeds: Mapping[str, Any]) -> None:
        self.offsets.append(self.size)
        with writing(), self._path.open("ab") as file:
            pickle.dump(feeds, file, pickle.HIGHEST_PROTOCOL)
            self.size = file.tell()

    def read(self, position: int) -> object:
        try:
            with self._path.open("rb") as file:
                file.seek(self.offsets[position])
                return pickle.load(file)
        except OSError as error:
            raise Error(f"The temporary copy of data is gone: {error.strerror}. Pass data again.") from None


def _naming_faults(samples: Iterable[object]) -> Iterator[object]:
    count = 0
    try:
        for given in samples:
            yield given
            count += 1
    except Exception as error:
        raise Error(f"In sample {count}: data raised {type(error).__name__}: {error}") from error


def _spooled(model: Model, samples: Iterable[object], check: Check) -> Steps[DataSet]:
    """A generator can be read only once, and a data loader may shuffle, so the samples are copied."""
    spool, files = _Spool(), []
    for position, given in enumerate(_naming_faults(samples)):
        if position >= MOST_STREAMED_SAMPLES or spool.size > MOST_STREAMED_BYTES:
            raise Error(
                f"data goes on past {MOST_STREAMED_SAMPLES:,} samples or {MOST_STREAMED_BYTES / 1e9:g} GB. "
                "Take some with itertools.islice(data, 100), or pass a folder of .npz files."
            )
        files.append(_file_name(given))
        spool.add(_checked(check, position, files[-1], given).feeds)
        yield 0.0
    _check_has_samples(len(files))
    return DataSet(model, len(files), spool.read, files, check)
