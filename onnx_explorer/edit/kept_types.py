"""After an edit's inference, put back what the model stated and still holds, so that only the edit shows."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from onnx import GraphProto, TensorShapeProto, ValueInfoProto

from onnx_explorer.model.dimensions import dimension_names, input_shapes
from onnx_explorer.model.draft import Draft
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.value_types import Dim
from onnx_explorer.shapes.infer import infer_types
from onnx_explorer.shapes.known import Known
from onnx_explorer.wording import text


def restore_stated(draft: Draft, unedited: Model) -> None:
    """`draft` has freshly inferred types, and its original the stated ones."""
    input_dimensions = dimension_names(input_shapes(unedited))
    pattern = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in input_dimensions) or "(?!)")

    def is_label(size: Dim) -> bool:
        """A name such as `unk__12`, which says only that the sizes that bear it are equal."""
        return isinstance(size, str) and not pattern.search(size)

    types_before = functools.cache(lambda: infer_types(unedited))

    def is_respelt(value: Value | None, axis: int, stated: Dim, fresh: Dim) -> bool:
        """Whether inference said the same before the edit, as it says `past + seq` for a stated `total`."""
        old = unedited.values_by_id.get(value.id) if value else None
        if old is None or fresh is None or not isinstance(stated, str):
            return False
        return (types_before().known(old).shape or ())[axis : axis + 1] == (fresh,)

    for value, stated, fresh in _ends(draft):
        pairs = _sizes(stated, fresh)
        if pairs is not None and all(
            old is None or old == new or is_label(old) or is_respelt(value, axis, old, new)
            for axis, (old, new) in enumerate(pairs)
        ):
            fresh.CopyFrom(stated)

    found: dict[Dim, set[Dim]] = defaultdict(set)  # for each label, the sizes that it stands for
    labelled: list[tuple[TensorShapeProto.Dimension, str]] = []
    for value, stated, fresh in _inner(draft):
        for axis, (old, new) in enumerate(_sizes(stated, fresh) or ()):
            dim = fresh.type.tensor_type.shape.dim[axis]
            if is_label(old):
                found[old].add(new)
                labelled.append((dim, str(old)))
            elif old != new and is_respelt(value, axis, old, new):
                dim.dim_param = str(old)
    for dim, label in labelled:
        # ONNX Runtime shares memory between values of one label, so one that may be false must go.
        if len(found[label]) == 1 and None not in found[label]:
            dim.dim_param = label
        else:
            dim.ClearField("value")


def _ends(draft: Draft) -> Iterator[tuple[Value | None, ValueInfoProto, ValueInfoProto]]:
    for graph in draft.original.graphs:
        stated, fresh = graph.proto, draft.body(graph)
        if isinstance(stated, GraphProto) and isinstance(fresh, GraphProto):
            for old, new in zip((*stated.input, *stated.output), (*fresh.input, *fresh.output), strict=True):
                yield graph.visible_value(text(old.name)), old, new


def _inner(draft: Draft) -> Iterator[tuple[Value | None, ValueInfoProto, ValueInfoProto]]:
    for graph in draft.original.graphs:
        stated = {text(info.name): info for info in graph.proto.value_info}
        for fresh in draft.body(graph).value_info:
            old = stated.get(text(fresh.name))
            if old is not None and old != fresh:
                yield graph.visible_value(text(fresh.name)), old, fresh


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
