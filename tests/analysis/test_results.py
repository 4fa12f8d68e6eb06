import pytest

import onnx_explorer as ox
from tests.support import models

RESULTS = {
    "report": lambda: ox.check(models.unsorted()),
    "finding": lambda: ox.check(models.unsorted()).findings[0],
    "diff": lambda: ox.diff(models.unsorted(), models.cycle()),
    "change": lambda: ox.diff(models.unsorted(), models.cycle()).changes[0],
    "summary": lambda: ox.summary(models.unsorted()),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_tab_completion_offers_what_a_result_has_and_no_inner_name(kind):
    result = RESULTS[kind]()
    offered = dir(result)
    assert offered
    assert all(hasattr(result, name) for name in offered)
    assert not {"verdict", "tally", "cost", "types", "caveats", "matching", "is_conflict"} & set(offered)
