import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_explorer as ox
from tests.support import forests


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize(
    "make", [forests.regressor, forests.classifier, lambda: forests.classifier(("no", "yes"), targets=1)]
)
def test_an_ensemble_has_the_shapes_of_a_real_run(make, version):
    proto = ox.load(make()).to_proto()
    proto.opset_import[1].version = version
    for output in proto.graph.output:
        output.type.tensor_type.ClearField("shape")
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    results = session.run(None, {"x": np.ones((5, forests.FEATURES), np.float32)})
    inferred = ox.infer_shapes(proto, {"n": 5})
    assert [each.shape for each in inferred.outputs] == [each.shape for each in results]


def test_a_pipeline_cut_before_its_zipmap_is_valid():
    onnx.checker.check_model(
        ox.extract(ox.sample("wine"), outputs=["probabilities"]).to_proto(), full_check=True
    )
