"""What to tell a quantiser, so that it leaves the restored parts alone."""

from collections.abc import Iterator, Sequence

from onnx_explorer.debug.harm.parts import Part
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Node
from onnx_explorer.model.model import Model
from onnx_explorer.wording import plural


def _nodes_of(parts: Sequence[Part]) -> set[Node]:
    return {node for part in parts for node in part.reference_nodes}


def names_to_exclude(reference: Model, parts: Sequence[Part]) -> list[str]:
    nodes = _nodes_of(parts)
    dynamic = _nodes_of([part for part in parts if part.form == "dynamic"])
    names = []
    for node in reference.walk():
        if node in nodes and node.name:
            names.append(node.name)
            if node in dynamic and node.op_type == "Gemm":
                names.append(f"{node.name}_MatMul")  # quantize_dynamic splits it before it reads the list.
    return list(dict.fromkeys(names))


def exclusion_keywords(parts: Sequence[Part]) -> tuple[str, ...]:
    """What ONNX Runtime's tools call that list."""
    keywords = {"node_block_list" if part.kind == "float16" else "nodes_to_exclude" for part in parts}
    return tuple(sorted(keywords))


def exclusion_findings(parts: Sequence[Part]) -> Iterator[Finding]:
    if any(part.kind == "float16" for part in parts):
        message = (
            "ONNX Runtime's converter casts to float16 and back between two nodes of its node_block_list."
        )
        hint = "If you convert again, call remove_cascaded_cast_nodes() on an OnnxModel of the result."
        yield Finding("info", "casts-between-blocked", message, hint)
    unnamed = sum(not node.name for node in _nodes_of(parts))
    if unnamed:
        message = f"The list to exclude lacks {plural(unnamed, 'node')} with no name in the reference."
        hint = "The mended model is complete. To quantise again, first name them with ox.edit.rename."
        yield Finding("info", "unnamed-nodes", message, hint)
