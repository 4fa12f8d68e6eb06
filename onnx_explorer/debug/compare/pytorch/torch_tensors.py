"""PyTorch's objects, recognised and converted without depending on it."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from onnx_explorer.tensors.dtypes import Array

Module: TypeAlias = Any  # a torch.nn.Module
TorchTensor: TypeAlias = Any


def torch() -> Any:
    """Whoever has a module has imported it."""
    return sys.modules["torch"]


def is_module(thing: object) -> bool:
    return "torch" in sys.modules and isinstance(thing, torch().nn.Module)


def is_tensor(thing: object) -> bool:
    return isinstance(thing, torch().Tensor)


def leaves(thing: object, path: str = "") -> Iterator[tuple[str, Any]]:
    """The tensors and arrays in nested containers, in the exporters' order, each with a path such as `[0].logits`."""
    if is_tensor(thing) or isinstance(thing, np.ndarray):
        yield path, thing
    elif isinstance(thing, Mapping):
        for key, each in thing.items():
            yield from leaves(each, f"{path}.{key}")
    elif isinstance(thing, list | tuple):
        for position, each in enumerate(thing):
            yield from leaves(each, f"{path}[{position}]")
    elif dataclasses.is_dataclass(thing):
        yield from leaves({each.name: getattr(thing, each.name) for each in dataclasses.fields(thing)}, path)


def is_readable(thing: object) -> bool:
    """Whether it is a plain tensor, of a type that NumPy can hold."""
    tensor: TorchTensor = thing
    if not is_tensor(thing) or tensor.is_nested or tensor.is_meta or tensor.layout != torch().strided:
        return False
    return not tensor.is_complex() and (tensor.element_size() > 1 or not tensor.is_floating_point())


def copied_array(tensor: TorchTensor) -> Array:
    """A copy, since the next module may work in place."""
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.dtype == torch().bfloat16:
        reinterpreted: Array = copied_array(tensor.view(torch().int16)).view(ml_dtypes.bfloat16)
        return reinterpreted
    array: Array = np.array(tensor.numpy(force=True), order="C")
    return array


def copied_tensor(array: Array) -> TorchTensor:
    if array.dtype == ml_dtypes.bfloat16:
        return copied_tensor(array.view(np.int16)).view(torch().bfloat16)
    return torch().from_numpy(np.array(array, order="C"))
