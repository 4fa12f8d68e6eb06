"""Which subject shows which result."""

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
from onnx_explorer.render.results.comparison_subject import ComparisonSubject
from onnx_explorer.render.results.diff_subject import DiffSubject
from onnx_explorer.render.results.harm_subject import HarmSubject
from onnx_explorer.render.results.mended_subject import MendedSubject
from onnx_explorer.render.results.parts_subject import GroupsSubject, MatchesSubject
from onnx_explorer.render.results.profile_subject import ProfileSubject
from onnx_explorer.render.results.report_subject import ReportSubject
from onnx_explorer.render.results.subject import Subject
from onnx_explorer.render.results.summary_subject import SummarySubject
from onnx_explorer.render.results.trace_subject import TraceSubject


def subject_of_result(result: object) -> Subject | None:
    match result:
        case Report():
            return ReportSubject(result)
        case Summary():
            return SummarySubject(result)
        case Diff():
            return DiffSubject(result)
        case Trace():
            return TraceSubject(result)
        case Comparison():
            return ComparisonSubject(result)
        case Harm():
            return HarmSubject(result)
        case Mended():
            return MendedSubject(result)
        case Profile():
            return ProfileSubject(result)
        case Matches():
            return MatchesSubject(result.model, result, result.headline)
        case Match():
            return MatchesSubject(result.model, [result], f"A match of {result.name}")
        case Groups():
            return GroupsSubject(result.model, list(result.values()))
        case ModelGroup():
            return GroupsSubject(result.model, [result, *result.children], marked=result)
    return None
