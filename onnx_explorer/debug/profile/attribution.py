"""From the kernels that ONNX Runtime ran, back to the model's nodes."""

import re
from collections import defaultdict
from collections.abc import Mapping

from onnx import ModelProto

from onnx_explorer.debug.blame import main_node
from onnx_explorer.debug.profile.profile import Fusion, Profile
from onnx_explorer.debug.run_types import RunTypes
from onnx_explorer.findings import Finding
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Function, Node
from onnx_explorer.model.model import Model
from onnx_explorer.model.traversal import fixed_values, reachable
from onnx_explorer.runtime.timing import Kernel, Timing

_LABEL = re.compile(r"ox(\d+)x")
# The layout optimiser renames values, and names each kernel after the value that it made.
_LAYOUT_SUFFIX = re.compile(r"(_(bn|mul))?_nchwc$")
# It begins the names of the nodes that it takes out of a function, or out of the one live branch of an If.
_INLINED = ("_inlfunc_", "_if_")
_DROPPED = ("Identity", "Dropout")  # by the optimiser, so that the node before makes their output


def labelled(model: Model) -> ModelProto:
    """With node names that survive in those that the optimiser derives, and need no escaping in its JSON."""
    draft = Draft(model)
    for number, node in enumerate(model.walk()):
        draft.node(node).name = f"ox{number}x"
    return draft.proto


class _Attribution:
    """Which of a model's nodes each kernel stands for."""

    def __init__(self, model: Model, kernels: list[Kernel]) -> None:
        self._main = model.graph
        self._nodes = list(model.walk())
        # An `.ort` file runs as it is, with no labels.
        self._by_name = {node.name: node for node in self._nodes} if model.source.ort else None
        self._surviving = {name for kernel in kernels for name in (*kernel.inputs, *kernel.outputs)}
        self._fixed = fixed_values(self._main)
        self._ends = {node for kernel in kernels for node in self._last_nodes(kernel)}
        self._hosts = self._hosts_of(kernels)

    def namesake(self, kernel: Kernel) -> Node | None:
        """The node that a kernel is named after."""
        if self._by_name is not None:
            return self._by_name.get(kernel.name)
        label = _LABEL.search(kernel.name)
        if label is None or int(label[1]) >= len(self._nodes):
            return None
        return self._nodes[int(label[1])]

    def region(self, kernel: Kernel) -> list[Node]:
        """The main graph's nodes whose work a kernel does."""
        host = self._hosts.get(kernel.name)
        return [host] if host else self._replaced(kernel)

    def _replaced(self, kernel: Kernel) -> list[Node]:
        """From what it makes back to what another kernel makes."""
        nodes = sorted(
            reachable(self._last_nodes(kernel), self._fused_before), key=lambda node: node.position
        )
        return [
            node for node in nodes if node.op_type not in _DROPPED or node.op_type == kernel.op_type
        ] or nodes

    def _hosts_of(self, kernels: list[Kernel]) -> dict[str, Node]:
        """By the name of a kernel that is one part of a call, If or expanded operator: that node.

        Only its last parts make values of the main graph, so the others take the host of a part that they feed.
        """
        hosts: dict[str, Node] = {}
        host_of_user: dict[str, Node] = {}  # by the name of a value
        for kernel in reversed(kernels):
            if kernel.op_type.startswith("Reorder"):
                candidates = []
            elif self.is_a_part(kernel):
                candidates = list(filter(_can_be_expanded, self._replaced(kernel)))
            else:
                continue
            later = [host_of_user[name] for name in kernel.outputs if name in host_of_user]
            host = next(reversed([*later, *candidates]), None)
            if host:
                inner = (name for name in kernel.inputs if name not in self._main.values_by_name)
                host_of_user.update(dict.fromkeys(inner, host))
                if self.is_a_part(kernel):
                    hosts[kernel.name] = host
        return hosts

    def is_a_part(self, kernel: Kernel) -> bool:
        namesake = self.namesake(kernel)
        if namesake:
            return not namesake.graph.is_main
        return kernel.is_nameless or kernel.name.startswith(_INLINED)

    def _fused_before(self, node: Node) -> list[Node]:
        gone = (
            value for value in node.needs if value.name not in self._surviving and value not in self._fixed
        )
        return [value.producer for value in gone if value.producer and value.producer not in self._ends]

    def _last_nodes(self, kernel: Kernel) -> list[Node]:
        if kernel.op_type.startswith("Reorder"):  # It only changes the layout for the kernels around it.
            return []
        names = (*kernel.outputs, _LAYOUT_SUFFIX.sub("", kernel.name))
        made = filter(None, map(self._main.values_by_name.get, names))
        makers = [value.producer for value in made if value.producer]
        namesake = self.namesake(kernel)
        if namesake is None or (makers and namesake.graph.is_main):
            return makers
        outermost = reachable([namesake], _only_call)[-1]  # A function's nodes run inlined.
        return [*makers, outermost] if outermost.graph.is_main else makers


def _only_call(node: Node) -> list[Node]:
    graph = node.graph
    return graph.calls if isinstance(graph, Function) and len(graph.calls) == 1 else []


def _can_be_expanded(node: Node) -> bool:
    """Whether the runtime may run other nodes in its place."""
    if node.inner_graphs:
        return True
    # ONNX Runtime's own schemas do not say.
    return any(
        getattr(node.schema, name, False) for name in ("has_function", "has_context_dependent_function")
    )


def _lead(region: list[Node], kernel: Kernel) -> Node:
    """The node that gets the time. Best one of the kernel's own operator, into which the others were folded."""
    return main_node([node for node in region if node.op_type == kernel.op_type] or region)


def attributed(model: Model, timing: Timing, findings: tuple[Finding, ...], run_types: RunTypes) -> Profile:
    kernels = timing.kernels or []
    attribution = _Attribution(model, [kernel for kernel in kernels if not kernel.is_in_a_body])
    by_node: dict[str, float] = defaultdict(float)
    by_operator: dict[str, float] = defaultdict(float)
    unattributed: dict[str, float] = defaultdict(float)
    fused = []
    for kernel in kernels:
        namesake = attribution.namesake(kernel)
        callers = reachable([namesake], _only_call) if namesake else []
        inner = [node for node in callers if not node.graph.is_main]
        for node in inner:
            by_node[node.id] += kernel.seconds
        if kernel.is_in_a_body:
            continue  # Its time is within that of its If or Loop.
        by_operator[kernel.op_type] += kernel.seconds
        region = attribution.region(kernel)
        if region:
            lead = _lead(region, kernel)
            by_node[lead.id] += kernel.seconds
            if not attribution.is_a_part(kernel) and (len(region) > 1 or lead.op_type != kernel.op_type):
                fused.append(
                    Fusion(kernel.op_type, lead.id, tuple(node.id for node in region), kernel.seconds)
                )
        elif not inner:
            unattributed[kernel.name] += kernel.seconds
    return Profile(
        model,
        timing.seconds,
        timing.runs,
        nodes=_slowest_first(by_node),
        operators=_slowest_first(by_operator),
        fused=tuple(sorted(fused, key=lambda each: -each.seconds)),
        unattributed=_slowest_first(unattributed),
        findings=findings,
        run_types=run_types,
    )


def _slowest_first(seconds: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(seconds.items(), key=lambda row: -row[1]))
