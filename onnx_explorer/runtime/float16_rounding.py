"""Make ONNX Runtime round to float16 after each node, as a GPU does. This runs in the worker.

The CPU has few float16 kernels. ONNX Runtime puts Casts around the other nodes and then drops each pair of
Casts between two of them, so a chain of float16 nodes runs in float32. A node that really takes float16 keeps
the pair apart. One Identity is not enough, since a lone float16 node is moved to float32 as well.
"""

import contextlib
from collections.abc import Iterator, Mapping

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, shape_inference

from onnx_explorer.model.protos import subgraphs

UNDOING_PASS = "EliminateIdentity"
_GIVE_NO_TENSOR = ("Sequence", "SplitToSequence", "Optional", "ZipMap")  # starts of operators' names


def rounded_after_each_node(skeleton: bytes) -> bytes | None:
    """The model with two Identity nodes after each result that may be float16. None if it has no float16."""
    proto = ModelProto.FromString(skeleton)
    inferred = proto
    # ONNX Runtime gives the better message for a broken model.
    with contextlib.suppress(shape_inference.InferenceError, ValueError):
        inferred = shape_inference.infer_shapes(skeleton)
    if not _mentions_float16(inferred.graph) and not any(map(_mentions_float16, inferred.functions)):
        return None
    calls = {(function.domain, function.name) for function in proto.functions}
    _round(proto.graph, inferred.graph, calls)
    for function, typed in zip(proto.functions, inferred.functions, strict=True):
        _round(function, typed, calls)
    for imports in (proto.opset_import, *(function.opset_import for function in proto.functions)):
        if not any(each.domain in ("", "ai.onnx") for each in imports):
            versions = (each.version for each in proto.opset_import if each.domain in ("", "ai.onnx"))
            imports.add(domain="", version=next(versions, 13))
    return proto.SerializeToString()


def _stated_types(graph: GraphProto | FunctionProto) -> dict[str, TypeProto]:
    ports = (*graph.input, *graph.output) if isinstance(graph, GraphProto) else ()
    return {each.name: each.type for each in (*ports, *graph.value_info) if each.type.WhichOneof("value")}


def _element_types(graph: GraphProto | FunctionProto) -> Iterator[int]:
    """Every type that the graph or its bodies state, and some numbers that only look like one."""
    for stated in _stated_types(graph).values():
        yield stated.tensor_type.elem_type or stated.sequence_type.elem_type.tensor_type.elem_type
    if isinstance(graph, GraphProto):
        yield from (tensor.data_type for tensor in graph.initializer)
    for node in graph.node:
        for attribute in node.attribute:
            yield attribute.i if attribute.name in ("to", "dtype") else attribute.t.data_type
        for _, body in subgraphs(node):
            yield from _element_types(body)


def _mentions_float16(graph: GraphProto | FunctionProto) -> bool:
    return TensorProto.FLOAT16 in _element_types(graph)


def _may_be_float16(name: str, node: NodeProto, types: Mapping[str, TypeProto]) -> bool:
    if name not in types:
        return node.op_type == "SequenceAt" or not node.op_type.startswith(_GIVE_NO_TENSOR)
    stated = types[name]
    is_tensor = stated.HasField("tensor_type")
    return is_tensor and stated.tensor_type.elem_type in (TensorProto.FLOAT16, TensorProto.UNDEFINED)


def _round(
    graph: GraphProto | FunctionProto, typed: GraphProto | FunctionProto, calls: set[tuple[str, str]]
) -> None:
    """`typed` is the same graph after inference."""
    types = _stated_types(typed)
    nodes = []
    for node, twin in zip(graph.node, typed.node, strict=True):
        nodes.append(node)
        bodies = list(zip(subgraphs(node), subgraphs(twin), strict=True))
        for (_, body), (_, typed_body) in bodies:
            _round(body, typed_body, calls)
        if bodies or (node.domain, node.op_type) in calls or node.op_type in ("Constant", "Identity"):
            continue  # It computes nothing itself.
        for position, name in enumerate(node.output):
            if name and _may_be_float16(name, node, types):
                computed, held = f"{name}#computed", f"{name}#held"
                node.output[position] = computed
                nodes.append(NodeProto(op_type="Identity", input=[computed], output=[held]))
                nodes.append(NodeProto(op_type="Identity", input=[held], output=[name]))
    copies = [NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)
