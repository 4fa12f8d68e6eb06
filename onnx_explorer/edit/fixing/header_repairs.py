"""Repairs of what a model says of itself: its IR version, its default domain's spelling, and its metadata."""

import onnx
from onnx import TensorProto

from onnx_explorer import ort_info
from onnx_explorer.edit.fixing.repair import Repair
from onnx_explorer.edit.ir_versions import in_ir_version
from onnx_explorer.edit.transaction import Transaction
from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import all_tensors, copy_of, keep, spell_default_domain

_FIRST_IR_WITH_OPSETS = 3


def for_ir_version(model: Model, _: Finding) -> Repair | None:
    """The newest that ONNX Runtime loads, or else the newest that onnx knows."""
    for version in (ort_info.newest_ir_version(), onnx.IR_VERSION):
        if _FIRST_IR_WITH_OPSETS <= model.ir_version <= version:
            return None
        if _can_hold(version, model):
            return Repair(
                f"sets it to {version}, which holds all that the model uses", _set_ir_version, version
            )
    return None


def for_old_runtime(model: Model, finding: Finding) -> Repair | None:
    return for_ir_version(model, finding) if finding.field_name == "ir_version" else None


def for_domain_spelling(_: Model, finding: Finding) -> Repair | None:
    return Repair('spells it ""', _respell) if finding.field_name == "domain" else None


def for_metadata(model: Model, _: Finding) -> Repair | None:
    if _repeats_only_equal_metadata(model):
        return Repair("keeps one, as their values are equal", _drop_repeated_metadata)
    return None


@once_per_model
def _repeats_only_equal_metadata(model: Model) -> bool:
    entries = [(each.key, each.value) for each in model.skeleton.metadata_props]
    return len(entries) > len(set(entries)) == len(dict(entries))


def _can_hold(version: int, model: Model) -> bool:
    """Fields that the installed onnx does not know may be what a newer version is for."""
    known = copy_of(model.skeleton)
    known.DiscardUnknownFields()
    if known.ByteSize() != model.skeleton.ByteSize():
        return False
    if any(tensor.data_type not in TensorProto.DataType.values() for tensor in all_tensors(known)):
        return False
    try:
        in_ir_version(model, version)
    except Error:
        return False
    return True


def _set_ir_version(transaction: Transaction, versions: list[int]) -> None:
    transaction.draft.proto.ir_version = versions[0]


def _respell(transaction: Transaction, _: list[None]) -> None:
    spell_default_domain(transaction.draft.proto)


def _drop_repeated_metadata(transaction: Transaction, _: list[None]) -> None:
    entries = transaction.draft.proto.metadata_props
    last = {entry.key: position for position, entry in enumerate(entries)}
    keep(entries, (last[entry.key] == position for position, entry in enumerate(entries)))
