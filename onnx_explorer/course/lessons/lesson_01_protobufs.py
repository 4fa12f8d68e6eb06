"""Nodes and attributes."""

from onnx import AttributeProto, NodeProto

from onnx_explorer.course.answer_kinds import as_name, as_number, wrong_kind
from onnx_explorer.course.exercise import Wrong, exercise, expect
from onnx_explorer.model.graph import Node
from onnx_explorer.model.protos import domain_of
from onnx_explorer.wording import listing


@exercise(
    "leaky node",
    hint="helper.make_node takes the operator, a list of inputs, a list of outputs, and attributes by keyword.",
)
def leaky_node(answer: object) -> None:
    node = answer.proto if isinstance(answer, Node) else answer
    if not isinstance(node, NodeProto):
        raise wrong_kind(answer, "one node")
    if node.op_type != "LeakyRelu":
        raise Wrong(f"The operator is {node.op_type!r}, and should be 'LeakyRelu', letter for letter.")
    if domain_of(node.domain):
        raise Wrong(f"The domain is {node.domain!r}. LeakyRelu is in the default one, so leave it out.")
    if node.input != ["x"] or node.output != ["y"]:
        raise Wrong(
            f"It reads {list(node.input)} and makes {list(node.output)}. It should read x and make y."
        )
    _expect_alpha(node)


def _expect_alpha(node: NodeProto) -> None:
    names = [each.name for each in node.attribute]
    if not names:
        raise Wrong("It has no alpha, so it would use the default, 0.01.")
    if names != ["alpha"]:
        raise Wrong(f"LeakyRelu has one attribute, alpha, and your node has {listing(names)}.")
    alpha = node.attribute[0]
    if alpha.type != AttributeProto.FLOAT:
        kind = AttributeProto.AttributeType.Name(alpha.type)
        raise Wrong(f"Your alpha is of the kind {kind}, and should be a FLOAT: a plain number with a point.")
    if alpha.f != 0.25:
        raise Wrong(f"Your alpha is {alpha.f:g}, and should be 0.25.")


@exercise("attribute kind", hint="Make it with helper.make_attribute, and read its .type.")
def attribute_kind(answer: object) -> None:
    if isinstance(answer, AttributeProto):
        raise Wrong("That is the attribute itself, and the question is about its kind.")
    if isinstance(answer, str):
        kind = as_name(answer).rpartition(".")[2].upper()
    else:
        kinds: dict[float, str] = {number: name for name, number in AttributeProto.AttributeType.items()}
        kind = kinds.get(as_number(answer), "")
    mistakes = {
        "FLOAT": "FLOAT holds a single number. A list has a kind of its own.",
        "INT": "INT holds a single whole number, and this is a list with a fraction in it.",
        "INTS": "INTS holds whole numbers, and 0.5 is not one.",
        "TENSOR": "TENSOR holds an array with a shape. A plain list has a simpler kind.",
    }
    expect(kind, "FLOATS", mistakes)
