"""Refuse a splice after which a node cannot take its inputs. Faults that were there before are let through."""

from collections.abc import Iterable, Mapping

from onnx_explorer.edit.edited import Edited
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.traversal import upstream


def check_new_conflicts(
    edited: Edited, before: Iterable[Finding], changes_of_type: Mapping[str, str]
) -> None:
    """`changes_of_type` has a sentence for each value that got another type, by its id in the original."""
    after = _conflicts(edited.model.findings)
    if not after:
        return
    old = _conflicts(before)
    # Inference stops at a conflict, so mending one may uncover the next.
    was_at_fault = {edited.node_ids.get(finding.node or "") for finding in old}
    is_mending = any(node_id not in {finding.node for finding in after} for node_id in was_at_fault)
    if is_mending:
        return
    for finding in after:
        if finding.node and finding.node not in was_at_fault:
            cause = _cause(edited, finding.node, changes_of_type)
            raise Error(
                f"Node {finding.node!r} could no longer run: {finding.message} "
                f"{cause}Return a value that it can take, or replace that node too."
            )


def _conflicts(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.is_conflict]


def _cause(edited: Edited, node_id: str, changes_of_type: Mapping[str, str]) -> str:
    """A change of type before the node, if there is one."""
    before = {value.id for value in upstream(edited.model.node(node_id).needs).values}
    found = [words for old_id, words in changes_of_type.items() if edited.value_ids.get(old_id) in before]
    return f"{found[-1]} " if found else ""
