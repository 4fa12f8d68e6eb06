"""Say what a file is when it is not an ONNX model."""

import re

from onnx_explorer.errors import Error
from onnx_explorer.formats.wire import CutShortError, TooDeepError
from onnx_explorer.tensors.storage import Store

_UNPACK = "Unpack it and load the .onnx file inside."
_FROM_TORCH = "Load it in PyTorch and export it with torch.onnx.export."
_FROM_TENSORFLOW = "Convert it to ONNX first, for example with tf2onnx."

# What the first bytes look like, what that makes the file, and the next step. The first match wins.
_LOOKALIKES = (
    (
        rb"(\xef\xbb\xbf)?\s*version https://git-lfs",
        "a Git LFS pointer, not the model itself",
        "Run `git lfs install` and `git lfs pull` in its repository, or download the file from the host.",
    ),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--|meta|script)",
        "a web page",
        "Download the raw file: on Hugging Face the link has /resolve/ in place of /blob/, on GitHub /raw/.",
    ),
    (rb"PK\x03\x04.*?(data\.pkl|/version|/byteorder)", "a PyTorch checkpoint", _FROM_TORCH),
    (rb"PK\x03\x04.{26}(metadata|config)\.json", "a Keras model archive", _FROM_TENSORFLOW),
    (rb"PK\x03\x04.{26}[^\x00]*\.npy", "a NumPy .npz archive", "Open it with numpy.load."),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
    (rb"\x1f\x8b", "a gzip archive", _UNPACK),
    (rb"BZh\d|\xfd7zXZ\x00|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!", "a compressed archive", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (
        rb"\x80[\x02-\x05]",
        "a Python pickle, such as a PyTorch or scikit-learn checkpoint",
        "Export the model to ONNX from the framework that wrote it.",
    ),
    (rb".{4}\x00{4}\{\s*\"", "a safetensors checkpoint, which has weights but no graph", _FROM_TORCH),
    (rb"GGUF", "a GGUF model for llama.cpp", "Get an ONNX export of the same model."),
    (rb"\x89HDF", "an HDF5 file, such as a Keras checkpoint", _FROM_TENSORFLOW),
    (rb".{4}TFL3", "a TensorFlow Lite model", _FROM_TENSORFLOW),
    (
        rb"\x08\x01\x12.*(tensorflow|serve|Placeholder)|\n.{1,300}\x12.(Placeholder|Const|NoOp)",
        "a TensorFlow graph",
        _FROM_TENSORFLOW,
    ),
    (rb"\x93NUMPY", "a NumPy array", "Open it with ox.to_numpy."),
    (rb"\x00{16}", "filled with zeros, as an unfinished download can be", "Download or copy it again."),
)


def lookalike(name: str, store: Store) -> Error | None:
    """The error for a file that is empty, or plainly of another kind."""
    if not store.size:
        return Error(f"{name} is empty (0 bytes). The download or export failed; do it again.")
    with store.open() as read:
        head = read(0, 1024)
    for pattern, what, advice in _LOOKALIKES:
        if re.match(pattern, head, re.DOTALL):
            return Error(f"{name} is {what}. {advice}")
    return None


def not_a_model(name: str, store: Store, fault: Exception | None) -> Error:
    """The error for a file that did not load. `fault` is what stopped the reader; None if there was no graph."""
    error = lookalike(name, store)
    if error:
        return error
    with store.open() as read:
        head = read(0, 16)
    # protobuf has one type for all of its errors.
    if isinstance(fault, TooDeepError) or "depth" in str(fault).lower():
        return Error(f"{name} nests graphs or types past protobuf's limit of about 30 levels. Flatten it.")
    if not head.startswith(b"\x08"):  # A model starts with its IR version.
        return Error(
            f"{name} is not an ONNX model: it starts with {head!r}. Check that it is the right file."
        )
    if isinstance(fault, CutShortError):
        return Error(
            f"{name} is cut short: it has {store.size:,} bytes and needs at least {fault.declared_end:,}. "
            "The download, copy or export did not finish; do it again."
        )
    if fault is None:
        return Error(
            f"{name} holds no graph. It is cut short, or another kind of protobuf such as a single tensor. "
            "Check that it is the right file, and that all of it arrived."
        )
    return Error(f"{name} is damaged ({fault}). Download or export it again, and copy it in binary mode.")
