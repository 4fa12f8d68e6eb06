"""onnx's own node tests, through `ox.run` and `ox.trace`. With -rP it prints the cases that fail."""

import onnx_explorer as ox
from tests.support import oracles


def failure(case, run):
    inputs, expected = case.data_sets[0]
    try:
        outputs = run(
            case.model, dict(zip((each.name for each in case.model.graph.input), inputs, strict=True))
        )
    except ox.Error as error:
        return str(error)[:200]
    is_right = len(outputs) == len(expected) and all(
        oracles.is_expected(*pair, case) for pair in zip(outputs.values(), expected, strict=True)
    )
    return None if is_right else f"other values, by {outputs.engine}"


def test_nearly_all_give_their_expected_outputs():
    cases = oracles.node_cases()
    failures = {case.name: reason for case in cases if (reason := failure(case, ox.run))}
    print(
        f"{len(cases) - len(failures)} of {len(cases)} pass",
        *(f"{name}: {reason}" for name, reason in failures.items()),
        sep="\n",
    )
    assert len(failures) <= 62


def test_control_flow_driven_by_a_trace_gives_the_same():
    cases = [
        case
        for case in oracles.node_cases()
        if any(node.op_type in ("If", "Loop", "Scan") for node in case.model.graph.node)
    ]
    working = [case for case in cases if not failure(case, ox.run)]
    assert len(working) > 20
    assert {
        case.name: reason
        for case in working
        if (reason := failure(case, lambda *given: ox.trace(*given).outputs))
    } == {}
