"""The subject for each kind of result."""

from onnx_explorer.analysis.check.check import Report
from onnx_explorer.analysis.diff.diff import Diff
from onnx_explorer.analysis.summary.summary import Summary
from onnx_explorer.debug.compare.comparison import Comparison
from onnx_explorer.debug.profile.profile import Profile
from onnx_explorer.debug.trace.trace import Trace
from onnx_explorer.model.model import Model
from onnx_explorer.render.results.comparison_subject import ComparisonSubject, ProfileSubject
from onnx_explorer.render.results.diff_subject import DiffSubject
from onnx_explorer.render.results.model_subject import ModelSubject
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.results.summary_subject import ReportSubject, SummarySubject
from onnx_explorer.render.results.trace_subject import TraceSubject


def subject_of(thing: object) -> Subject | None:
    match thing:
        case Model():
            return ModelSubject(thing)
        case Report():
            return ReportSubject(thing)
        case Summary():
            return SummarySubject(thing)
        case Diff():
            return DiffSubject(thing)
        case Trace():
            return TraceSubject(thing)
        case Comparison():
            return ComparisonSubject(thing)
        case Profile():
            return ProfileSubject(thing)
    return None
