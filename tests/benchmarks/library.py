"""The library's memory on a model past protobuf's limit."""

import onnx_explorer as ox
from tests.benchmarks import measure


def large_model():
    return measure.large_model(45, 4096, external=True)


def work_through(path, copy):
    check, infer_shapes, summary, extract, diff, save = (
        ox.check,
        ox.infer_shapes,
        ox.summary,
        ox.extract,
        ox.diff,
        ox.save,
    )

    def work():
        assert check(path).loads
        assert infer_shapes(path).value("t44").shape == ("n", 4096)
        assert summary(path).bytes > 3e9
        assert len(extract(path, "x1", "x44").nodes) == 86
        assert diff(path, save(path, copy)).same

    return measure.time_and_memory(work)


def rows():
    elapsed, added = measure.in_new_process(work_through, large_model(), measure.scratch("copy.onnx"))
    measure.scratch("copy.onnx.data").unlink()
    row = measure.memory("3 GB model: check, infer, summarise, extract, save and diff", added, 500)
    yield row._replace(result=f"in {measure.duration(elapsed)}")
