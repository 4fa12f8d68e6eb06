"""The small models that ship with the package."""

from pathlib import Path

import numpy as np

from onnx_explorer.errors import NotFoundError
from onnx_explorer.formats.load import load
from onnx_explorer.model.model import Model
from onnx_explorer.resources import shipped
from onnx_explorer.tensors.dtypes import Array
from onnx_explorer.wording import suggestion

NAMES = ("digits", "transformer", "control_flow", "wine", "final_case")


def _path(name: str, suffix: str) -> Path:
    if name not in NAMES:
        raise NotFoundError(
            f"There is no sample {name!r}.{suggestion(str(name), NAMES)} Samples: {', '.join(NAMES)}."
        )
    return shipped("data") / f"{name}{suffix}"


def sample(name: str) -> Model:
    """A shipped model: "digits", "transformer", "control_flow", "wine", or the broken "final_case"."""
    return load(_path(name, ".onnx"))


def sample_feeds(name: str) -> dict[str, Array]:
    """Inputs for a shipped model, by input name."""
    with np.load(_path(name, ".npz")) as arrays:
        return {value.name: arrays[value.name] for value in sample(name).inputs}


def recorded(name: str, key: str) -> Array:
    """An array that is stored beside a sample's inputs, such as what its own framework gave for them."""
    with np.load(_path(name, ".npz")) as arrays:
        return np.asarray(arrays[key])
