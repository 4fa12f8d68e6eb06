"""Explore, debug and learn ONNX models in Jupyter. Start with `ox.explore(path)`."""

import importlib as _importlib
import sys as _sys
import typing as _typing

from onnx_explorer import display as _display
from onnx_explorer import magics as _magics
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.formats.convert import to_numpy, to_ort_value, to_tensor_proto, transpose
from onnx_explorer.formats.load import load, parse
from onnx_explorer.model.graph import Node, Value
from onnx_explorer.model.model import Model
from onnx_explorer.samples import sample, sample_feeds

if _typing.TYPE_CHECKING:
    from onnx_explorer import edit
    from onnx_explorer.analysis.check.check import Report, check
    from onnx_explorer.analysis.diff.change import Change
    from onnx_explorer.analysis.diff.diff import Diff, diff
    from onnx_explorer.analysis.summary.summary import Cost, Summary, summary
    from onnx_explorer.builder.builder import Builder
    from onnx_explorer.builder.var import Var
    from onnx_explorer.debug.compare.comparing import compare
    from onnx_explorer.debug.compare.comparison import Comparison, Row
    from onnx_explorer.debug.next_feeds import feeds
    from onnx_explorer.debug.outputs import Outputs
    from onnx_explorer.debug.profile.profile import Fusion, Profile
    from onnx_explorer.debug.profile.profiling import profile
    from onnx_explorer.debug.run import run
    from onnx_explorer.debug.trace.trace import Trace
    from onnx_explorer.debug.trace.tracing import trace
    from onnx_explorer.edit.extract import extract
    from onnx_explorer.formats.save import save
    from onnx_explorer.mending.mend import mend
    from onnx_explorer.mending.mended import Mended, Restored
    from onnx_explorer.operators.definition import Operator
    from onnx_explorer.operators.reference import Catalogue, op
    from onnx_explorer.patterns.groups import groups
    from onnx_explorer.patterns.matching.matches import match
    from onnx_explorer.render.draw import draw
    from onnx_explorer.render.picture.static_picture import Picture
    from onnx_explorer.render.tensor_view.plots import plot
    from onnx_explorer.runtime.optimising import optimized
    from onnx_explorer.shapes.infer import infer_shapes
    from onnx_explorer.viewer.export import export
    from onnx_explorer.widgets.explore import explore
    from onnx_explorer.widgets.graph_explorer import GraphExplorer
    from onnx_explorer.widgets.netron import Netron, netron
    from onnx_explorer.widgets.operator_browser import OperatorBrowser
    from onnx_explorer.widgets.playground import Playground

__version__ = "0.1.0"

__all__ = [
    "Builder",
    "Catalogue",
    "Change",
    "Comparison",
    "Cost",
    "Diff",
    "Error",
    "Finding",
    "Fusion",
    "GraphExplorer",
    "Mended",
    "Model",
    "Netron",
    "Node",
    "Operator",
    "OperatorBrowser",
    "Outputs",
    "Picture",
    "Playground",
    "Profile",
    "Report",
    "Restored",
    "Row",
    "Summary",
    "Trace",
    "Value",
    "Var",
    "check",
    "compare",
    "diff",
    "draw",
    "edit",
    "explore",
    "export",
    "extract",
    "feeds",
    "groups",
    "infer_shapes",
    "load",
    "match",
    "mend",
    "netron",
    "op",
    "optimized",
    "parse",
    "plot",
    "profile",
    "run",
    "sample",
    "sample_feeds",
    "save",
    "summary",
    "to_numpy",
    "to_ort_value",
    "to_tensor_proto",
    "trace",
    "transpose",
]

# Imported on first use, which keeps `import onnx_explorer` as quick as `import onnx`.
_LAZY = {
    "Builder": "builder.builder",
    "Catalogue": "operators.reference",
    "Change": "analysis.diff.change",
    "Comparison": "debug.compare.comparison",
    "Cost": "analysis.summary.summary",
    "Diff": "analysis.diff.diff",
    "Fusion": "debug.profile.profile",
    "GraphExplorer": "widgets.graph_explorer",
    "Mended": "mending.mended",
    "Netron": "widgets.netron",
    "Operator": "operators.definition",
    "OperatorBrowser": "widgets.operator_browser",
    "Outputs": "debug.outputs",
    "Picture": "render.picture.static_picture",
    "Playground": "widgets.playground",
    "Profile": "debug.profile.profile",
    "Report": "analysis.check.check",
    "Restored": "mending.mended",
    "Row": "debug.compare.comparison",
    "Summary": "analysis.summary.summary",
    "Trace": "debug.trace.trace",
    "Var": "builder.var",
    "check": "analysis.check.check",
    "compare": "debug.compare.comparing",
    "diff": "analysis.diff.diff",
    "draw": "render.draw",
    "explore": "widgets.explore",
    "export": "viewer.export",
    "extract": "edit.extract",
    "feeds": "debug.next_feeds",
    "groups": "patterns.groups",
    "infer_shapes": "shapes.infer",
    "match": "patterns.matching.matches",
    "mend": "mending.mend",
    "netron": "widgets.netron",
    "op": "operators.reference",
    "optimized": "runtime.optimising",
    "plot": "render.tensor_view.plots",
    "profile": "debug.profile.profiling",
    "run": "debug.run",
    "save": "formats.save",
    "summary": "analysis.summary.summary",
    "trace": "debug.trace.tracing",
}


def __getattr__(name: str) -> object:
    if name == "edit":
        return _importlib.import_module(f"{__name__}.edit")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_display.register(lambda result: _importlib.import_module(f"{__name__}.render.cards").mime_bundle(result))


def _nodes_of_group(model: Model, group: object) -> list[Node]:
    from onnx_explorer.patterns.groups import nodes_of_group

    return nodes_of_group(model, group)


Model.group_finder = _nodes_of_group

load_ipython_extension = _magics.register  # for `%load_ext onnx_explorer`; importing is enough too
if (_ipython := _sys.modules.get("IPython")) and (_shell := _ipython.get_ipython()):
    _magics.register(_shell)
    _magics.when_idle(lambda: _importlib.import_module(f"{__name__}.widgets.explore").prepare())
