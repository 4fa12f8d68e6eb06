"""onnx's own tests of single nodes, which its package ships as Python modules."""

import importlib
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import onnx

from onnx_explorer.formats.convert import to_numpy
from onnx_explorer.isolation import worker

_PACKAGE = "onnx.backend.test.case.node"


class NodeTest(NamedTuple):
    name: str
    model: bytes
    inputs: list[object]  # in the order of the model's


def node_tests(op_type: str) -> list[NodeTest]:
    """The tests whose model is one node of this operator."""
    # Importing a test module makes its cases, and seeds NumPy's global generator, which must not be the user's.
    return worker.call(_collect, op_type)


def _collect(op_type: str) -> list[NodeTest]:
    package = importlib.import_module(_PACKAGE)
    with warnings.catch_warnings(action="ignore"):
        for module in _modules_that_make(op_type):
            importlib.import_module(module)
    tests = []
    # onnx's public loader imports every test module, which takes seconds.
    for case in package._NodeTestCases:  # noqa: SLF001
        if [node.op_type for node in case.model.graph.node] == [op_type]:
            inputs, _outputs = case.data_sets[0]
            tests.append(
                NodeTest(case.name, case.model.SerializeToString(), [to_numpy(each) for each in inputs])
            )
    return tests


def _modules_that_make(op_type: str) -> list[str]:
    makes_it = re.compile(rf'make_node\(\s*(op_type=)?"{re.escape(op_type)}"')
    folder = Path(onnx.__file__).parent.parent.joinpath(*_PACKAGE.split("."))
    return [
        ".".join([_PACKAGE, *path.relative_to(folder).with_suffix("").parts])
        for path in sorted(folder.rglob("[a-z]*.py"))
        if makes_it.search(path.read_text(encoding="utf-8"))
    ]
