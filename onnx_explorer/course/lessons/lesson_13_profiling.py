"""Where the work and the time go."""

from onnx_explorer.course.answer_kinds import as_names, as_word
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.samples import sample


@exercise("most work", hint="summary.operators maps each operator to its cost, which has .macs.")
def most_work(answer: object) -> None:
    a_node = "That is one node. The question is about an operator, with all its nodes together."
    no_products = "It multiplies nothing, however long it takes."
    mistakes = {
        "conv1": a_node,
        "conv2": a_node,
        "classify": a_node,
        "gemm": "Gemm uses each of its weights once for an image. Another operator uses its own at every pixel.",
        "maxpool": no_products,
        "relu": no_products,
        "fusedconv": "That is ONNX Runtime's own step. Name the operator that the model has.",
    }
    expect(as_word(answer), "conv", mistakes)


@exercise("fused nodes", hint="Each of profile.fused has .nodes, the ids of the nodes that it replaced.")
def fused_nodes(answer: object) -> None:
    names = as_names(getattr(answer, "nodes", answer))
    strangers = sorted(names - sample("digits").nodes_by_id.keys())
    if strangers:
        raise Wrong(f"The model has no node {strangers[0]!r}. Answer with ids, such as 'conv1'.")
    if "conv1" not in names:
        raise Wrong("conv1 itself belongs in the list.")
    apart = sorted(names - {"conv1", "relu1"})
    if apart:
        raise Wrong(f"{apart[0]} runs in another step than conv1.")
    if "relu1" not in names:
        raise Wrong("conv1 does not run alone. Look at what reads its output.")
