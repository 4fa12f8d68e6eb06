"""Finding one's way in a file."""

from onnx import NodeProto

from onnx_explorer.course.answer_kinds import as_name, as_number
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.model.graph import Node
from onnx_explorer.samples import sample
from onnx_explorer.wording import listing


@exercise("weight users", hint="model.value(id).consumers lists the nodes that read a value.")
def weight_users(answer: object) -> None:
    name, digits = as_name(answer), sample("digits")
    if name == "classify":
        return
    if name in digits.nodes_by_id:
        raise Wrong(f"{name} reads only {listing(value.id for value in digits.node(name).needs)}.")
    if name in digits.values_by_id:
        raise Wrong(f"{name} is a value, and the question asks for a node.")
    if digits.find(op_type=name):
        raise Wrong(f"{name} is an operator, which many nodes may share. Answer with the node's own id.")
    raise Wrong(f"The model has no node {name!r}.")


@exercise("softmax count", hint="model.find(op_type=...) lists the nodes of one operator.")
def softmax_count(answer: object) -> None:
    if isinstance(answer, list | tuple) and any(isinstance(each, Node | NodeProto) for each in answer):
        raise Wrong("Those are the nodes themselves. Count them with len.")
    mistakes: dict[float, str] = {
        0: "It has some. An operator's name must match letter for letter: Softmax.",
        1: "The digits model has one. The transformer has one in each of its layers.",
        len(sample("transformer").nodes): "That counts the nodes of every operator.",
    }
    expect(as_number(answer), 2, mistakes)
