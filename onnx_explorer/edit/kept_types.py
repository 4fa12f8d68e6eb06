"""After an edit's inference, put back what the model stated and still holds, so that only the edit shows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from onnx import GraphProto, TensorShapeProto, ValueInfoProto

from onnx_explorer.model.draft import Draft
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes.known import Known
from onnx_explorer.wording import text


def restore_stated(draft: Draft, input_dimensions: Sequence[str]) -> None:
    """`draft` has freshly inferred types, and its original the stated ones."""
    pattern = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in input_dimensions) or "(?!)")

    def is_label(size: Dim) -> bool:
        """A name such as `unk__12`, which says only that the sizes that bear it are equal."""
        return isinstance(size, str) and not pattern.search(size)

    for stated, fresh in _ends(draft):
        pairs = _sizes(stated, fresh)
        if pairs is not None and all(old is None or old == new or is_label(old) for old, new in pairs):
            fresh.CopyFrom(stated)

    found: dict[Dim, set[Dim]] = defaultdict(set)  # for each label, the sizes that it stands for
    labelled: list[tuple[TensorShapeProto.Dimension, str]] = []
    for stated, fresh in _inner(draft):
        for (old, new), dim in zip(
            _sizes(stated, fresh) or (), fresh.type.tensor_type.shape.dim, strict=False
        ):
            if is_label(old):
                found[old].add(new)
                labelled.append((dim, str(old)))
    for dim, label in labelled:
        # ONNX Runtime shares memory between values of one label, so one that may be false must go.
        if len(found[label]) == 1 and None not in found[label]:
            dim.dim_param = label
        else:
            dim.ClearField("value")


def _ends(draft: Draft) -> Iterator[tuple[ValueInfoProto, ValueInfoProto]]:
    for graph in draft.original.graphs:
        stated, fresh = graph.proto, draft.body(graph)
        if isinstance(stated, GraphProto) and isinstance(fresh, GraphProto):
            yield from zip((*stated.input, *stated.output), (*fresh.input, *fresh.output), strict=True)


def _inner(draft: Draft) -> Iterator[tuple[ValueInfoProto, ValueInfoProto]]:
    for graph in draft.original.graphs:
        stated = {text(info.name): info for info in graph.proto.value_info}
        for fresh in draft.body(graph).value_info:
            old = stated.get(text(fresh.name))
            if old is not None and old != fresh:
                yield old, fresh


def _sizes(stated: ValueInfoProto, fresh: ValueInfoProto) -> list[tuple[Dim, Dim]] | None:
    """Each stated size with the inferred one. None unless they are tensors of one element type and rank."""
    old, new = Known.of_type(stated.type), Known.of_type(fresh.type)
    if not old.element or old.element != new.element:
        return None
    if old.shape is None:
        return []
    if new.shape is None or len(old.shape) != len(new.shape):
        return None
    return list(zip(old.shape, new.shape, strict=True))
