"""What a row's error is put down to: one node, or a region in which no value has a match."""

from collections.abc import Sequence

from onnx_explorer.debug.blame import REQUANTISING, is_heavy, main_node
from onnx_explorer.debug.trace.recorded import Recorded
from onnx_explorer.model.graph import Function, Node, Value
from onnx_explorer.model.traversal import in_running_order
from onnx_explorer.runtime.stepping.records import Place
from onnx_explorer.tensors.dtypes import category, dtype_of

_SERVING = (*REQUANTISING, "Constant", "Identity")
_SCALINGS_OF_A_PRODUCT = 2  # One Mul joins the two scales, and one applies them.


def suspects(region: Sequence[Node], fixed: set[Value]) -> list[Node]:
    """The nodes of a region that a reader would count: not those that only prepare weights or convert types."""
    nodes = [node for node in region if node.op_type not in _SERVING and not fixed.issuperset(node.makes)]
    nodes = [node for node in nodes if not _converts_floats(node)]
    products = [node for node in nodes if node.op_type.endswith("Integer")]
    if len(products) == 1:
        others = [node.op_type for node in nodes if node is not products[0]]
        if set(others) <= {"Cast", "Mul"} and others.count("Mul") <= _SCALINGS_OF_A_PRODUCT:
            return products
    return nodes


def likeliest(region: Sequence[Node], counted: Sequence[Node], recorded: Recorded) -> Node:
    """The node that a region's row names. `counted` are its `suspects`."""
    if len(counted) == 1:
        return counted[0]
    main = main_node(region)
    if not is_heavy(main):
        return next((node for node in counted if _drops_fractions(node, recorded)), main)
    return main


def _drops_fractions(node: Node, recorded: Recorded) -> bool:
    if node.op_type != "Cast":
        return False
    before, after = recorded.tensor(node.input_at(0)), recorded.tensor(node.first_output)
    if before is None or after is None:
        return False
    return (category(before.dtype), category(after.dtype)) == ("float", "int")


def _converts_floats(node: Node) -> bool:
    target = node.written_attributes().get("to") if node.op_type == "Cast" else None
    dtype = dtype_of(target.i) if target else None
    return dtype is not None and category(dtype) == "float"


def place_text(value: Value, place: Place) -> str:
    """Which run of its body or function gave a value, such as "in pass 3". Empty in the main graph."""
    function = next((graph for graph in value.graph.enclosing() if isinstance(graph, Function)), None)
    words = []
    if function and len(function.calls) > 1 and place:
        number, place = place[0], place[1:]
        words.append(f"call {_call_name(function, number)}")
    elif function and len(function.calls) == 1:
        words.append(f"call {function.calls[0].id!r}")
    if place:
        words.append(f"pass {', '.join(map(str, place))}")
    return f"in {', '.join(words)}" if words else ""


def _call_name(function: Function, number: int) -> str:
    """Calls are numbered as they happen, so only those of the main graph can be told by their number."""
    calls = function.calls
    if number < len(calls) and all(call.graph.is_main for call in calls):
        return repr(in_running_order(set(calls), calls[0].graph)[number].id)
    return str(number)
