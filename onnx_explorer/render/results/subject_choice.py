"""The subject for a model, and for each kind of result.

A result's modules are imported only when there is one to show, so that a model's first picture does not
wait for them.
"""

from typing import TYPE_CHECKING, TypeAlias, cast

from onnx_explorer.display import Shown
from onnx_explorer.formats.load import ModelSource, load
from onnx_explorer.model.model import Model
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.render.results.subject import Subject

if TYPE_CHECKING:
    from onnx_explorer.analysis.check.check import Report
    from onnx_explorer.analysis.diff.diff import Diff
    from onnx_explorer.analysis.summary.summary import Summary
    from onnx_explorer.debug.compare.comparison import Comparison
    from onnx_explorer.debug.harm.harm import Harm
    from onnx_explorer.debug.profile.profile import Profile
    from onnx_explorer.debug.trace.trace import Trace
    from onnx_explorer.mending.mended import Mended
    from onnx_explorer.patterns.groups import Groups, ModelGroup
    from onnx_explorer.patterns.matching.matches import Match, Matches

# A result that is shown on its model's graph.
GraphResult: TypeAlias = (
    "Report | Summary | Diff | Trace | Comparison | Harm | Mended | Profile"
    " | Matches | Match | Groups | ModelGroup"
)


def subject_of(thing: object) -> Subject | None:
    """None for a thing that is neither a `Model` nor a `GraphResult`."""
    if isinstance(thing, Model):
        return ModelSubject(thing)
    if not isinstance(thing, Shown):
        return None
    from onnx_explorer.render.results.result_subjects import subject_of_result

    return subject_of_result(thing)


def static_subject(thing: "ModelSource | GraphResult") -> Subject:
    """The subject of a picture or an export. Whatever is not a result goes to `ox.load`, which may refuse it."""
    return subject_of(thing) or ModelSubject(load(cast("ModelSource", thing)))
