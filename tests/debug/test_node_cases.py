"""onnx's own node tests, through `ox.run` and `ox.trace`. With -rP it prints the cases that fail."""

import onnx_explorer as ox
from tests.support import oracles


def ran(model, feeds):
    """The outputs, or the error in words."""
    try:
        return ox.run(model, feeds)
    except ox.Error as error:
        return str(error)[:200]


def traced(model, feeds):
    trace = ox.trace(model, feeds)
    return str(trace.error)[:200] if trace.error else trace.outputs


def failure(case, outputs):
    if isinstance(outputs, str):
        return outputs
    _, expected = case.data_sets[0]
    is_right = len(outputs) == len(expected) and all(
        oracles.is_expected(*pair, case) for pair in zip(outputs.values(), expected, strict=True)
    )
    return None if is_right else f"other values, by {outputs.engine}"


def disagreement(case, by_run, by_trace):
    if isinstance(by_run, str):
        return None if isinstance(by_trace, str) else f"only the run fails: {by_run}"
    if isinstance(by_trace, str):
        return f"only the trace fails: {by_trace}"
    is_same = list(by_run) == list(by_trace) and all(
        oracles.is_expected(by_trace[name], by_run[name], case) for name in by_run
    )
    return None if is_same else f"other values, by {by_run.engine} and by {by_trace.engine}"


def test_nearly_all_give_their_expected_outputs_and_a_trace_gives_the_same():
    cases = oracles.node_cases()
    failures, disagreements = {}, {}
    for case in cases:
        model = ox.load(case.model)
        feeds = dict(zip((each.name for each in case.model.graph.input), case.data_sets[0][0], strict=True))
        by_run = ran(model, feeds)
        if reason := failure(case, by_run):
            failures[case.name] = reason
        if reason := disagreement(case, by_run, traced(model, feeds)):
            disagreements[case.name] = reason
    print(
        f"{len(cases) - len(failures)} of {len(cases)} pass",
        *(f"{name}: {reason}" for name, reason in failures.items()),
        sep="\n",
    )
    assert len(failures) <= 62
    assert disagreements == {}
