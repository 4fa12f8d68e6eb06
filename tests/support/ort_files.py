import onnxruntime

# A Conv and Relu to fuse, a quantised Concat with three inputs, and a quantised Conv with no bias.
RUNTIME_OPTIMIZATIONS = """g (float[1, 1, 4, 4] x) => (uint8[1, 1, 4, 4] out_)
    <float[1, 1, 1, 1] k = {2}, float s = {0.1}, uint8 z = {128}, uint8[1, 3, 1, 1] w = {1, 2, 3}> {
    [c] c_ = Conv(x, k)
    [r] r_ = Relu(c_)
    [a] a_ = Neg(r_)
    [b] b_ = Abs(r_)
    [aq] aq_ = QuantizeLinear(a_, s, z)
    [ad] ad_ = DequantizeLinear(aq_, s, z)
    [bq] bq_ = QuantizeLinear(b_, s, z)
    [bd] bd_ = DequantizeLinear(bq_, s, z)
    [xq] xq_ = QuantizeLinear(x, s, z)
    [xd] xd_ = DequantizeLinear(xq_, s, z)
    [cat] cat_ = Concat<axis = 1>(ad_, bd_, xd_)
    [catq] catq_ = QuantizeLinear(cat_, s, z)
    [catd] catd_ = DequantizeLinear(catq_, s, z)
    [wd] wd_ = DequantizeLinear(w, s, z)
    [y] y_ = Conv(catd_, wd_)
    [out] out_ = QuantizeLinear(y_, s, z) }"""


def save_as_ort(proto, folder, keep_optimizations=False):
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.optimized_model_filepath = str(folder / "model.ort")
    options.graph_optimization_level = (
        levels.ORT_ENABLE_EXTENDED if keep_optimizations else levels.ORT_DISABLE_ALL
    )
    options.add_session_config_entry("session.save_model_format", "ORT")
    if keep_optimizations:
        options.add_session_config_entry("optimization.minimal_build_optimizations", "save")
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return folder / "model.ort"
