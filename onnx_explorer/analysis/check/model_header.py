"""Faults in what a model says of itself: its versions, metadata, inputs and outputs."""

from collections import Counter
from collections.abc import Iterator

import onnx
from onnx import TypeProto, ValueInfoProto, defs

from onnx_explorer.errors import Error
from onnx_explorer.findings import Finding
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model, once_per_model
from onnx_explorer.model.protos import domain_of, opsets_of, value_infos
from onnx_explorer.model.traversal import walk
from onnx_explorer.shapes.infer import Types, infer_types
from onnx_explorer.wording import listing, text

_NAME_THE_SIZE = "Give the dimension a name, or leave its size unset."


def header_faults(model: Model) -> Iterator[Finding]:
    yield from _ir_version(model)
    yield from _opsets(model)
    yield from _function_imports(model)
    yield from _metadata(model)
    yield from _inner_negative_sizes(model)
    for info in model.skeleton.graph.input:
        yield from _stated_type(model, info, is_output=False)
    for info in model.skeleton.graph.output:
        yield from _stated_type(model, info, is_output=True)


def _ir_version(model: Model) -> Iterator[Finding]:
    version = model.ir_version
    if not version:
        message = "The model has no IR version."
        hint = f"Set ir_version; the installed onnx writes {onnx.IR_VERSION}."
    elif version > onnx.IR_VERSION:
        message = f"IR version {version} is newer than the installed onnx's {onnx.IR_VERSION}."
        hint = "Upgrade onnx, or export with an older version."
    elif version < 3 and model.opsets:
        message = f"IR version {version} is from before opsets, and the model imports some."
        hint = "Set ir_version to 3 or more."
    else:
        return
    yield Finding("error", "ir-version", message, hint)


def _opsets(model: Model) -> Iterator[Finding]:
    is_reported = any(each.code == "opset-missing" for each in model.findings)  # by loading
    if not model.opsets and model.ir_version >= 3 and not is_reported:
        yield Finding("error", "opset-missing", "The model imports no opset.", "Add one to opset_import.")
    newest = {domain: last for domain, (_, last) in defs.C.schema_version_map().items()}
    for domain, version in model.opsets.items():
        if domain in newest and version > newest[domain]:
            message = f"Opset {version} of {domain or 'ai.onnx'} is newer than the installed onnx's {newest[domain]}."
            hint = "It was checked by the older definitions. Upgrade onnx."
            yield Finding("warning", "opset-too-new", message, hint)
    imported = dict.fromkeys((domain_of(each.domain), each.version) for each in model.skeleton.opset_import)
    for domain, count in Counter(domain for domain, _ in imported).items():
        if count > 1:
            message = f"Domain {domain or 'ai.onnx'} is imported at {count} versions."
            yield Finding("warning", "opset-repeated", message, "Keep one.")


def _function_imports(model: Model) -> Iterator[Finding]:
    """A function has imports of its own. A domain that the model lacks too is reported at each node."""
    for function in model.functions:
        lacking = model.opsets.keys() - opsets_of(function.proto.opset_import).keys()
        for node in walk([function]):
            if node.domain in lacking:
                lacking.remove(node.domain)
                message = f"The function {function.name} uses domain {node.domain or 'ai.onnx'!r}, and does not import it."
                hint = "Add the domain to the function's opset_import."
                yield Finding("error", "opset-missing", message, hint, node.id)


def _inner_negative_sizes(model: Model) -> Iterator[Finding]:
    """They mostly follow from an input's, whose finding then stands for them."""
    main = model.skeleton.graph
    if any(map(_has_negative_size, (*main.input, *main.output))):
        return
    inner = [info for graph in model.graphs for info in value_infos(graph.proto) if _has_negative_size(info)]
    if inner:
        names = listing((repr(text(info.name)) for info in inner), 3)
        message = f"A negative dimension, which is read as an unknown size, is stored for {names}."
        yield Finding("warning", "negative-dimension", message, _NAME_THE_SIZE)


def _has_negative_size(info: ValueInfoProto) -> bool:
    return any(dim.dim_value < 0 for dim in info.type.tensor_type.shape.dim)


def _metadata(model: Model) -> Iterator[Finding]:
    for key, count in Counter(text(each.key) for each in model.skeleton.metadata_props).items():
        if count > 1:
            message = f"The metadata key {key!r} is given {count} times."
            yield Finding("error", "repeated-metadata", message, "Keep one.")


def _stated_type(model: Model, info: ValueInfoProto, is_output: bool) -> Iterator[Finding]:
    name = text(info.name)
    subject = f"{'Output' if is_output else 'Input'} {name!r}"
    value = model.graph.values_by_name.get(name)
    missing = _missing_from(info.type)
    if missing:
        hint = "Declare it; a size may stay unknown."
        if is_output and value and _is_inferred(model, value):
            hint += " ox.infer_shapes(model) fills it in."
        producer = value.producer if value else None
        yield Finding("error", "missing-type", f"{subject} declares no {missing}.", hint).at(producer, value)
    if _has_negative_size(info):
        message = f"{subject} has a negative dimension, which is read as an unknown size."
        yield Finding("warning", "negative-dimension", message, _NAME_THE_SIZE).at(value=value)


def _is_inferred(model: Model, value: Value) -> bool:
    known = inferred_types(model).of(value)
    return known is not None and bool(known.container or (known.element and known.shape is not None))


@once_per_model
def inferred_types(model: Model) -> Types:
    try:
        return infer_types(model)
    except Error:
        return Types()


def _missing_from(proto: TypeProto) -> str | None:
    """What the standard requires of an input or output, and it lacks: "type" or "rank"."""
    kind = proto.WhichOneof("value")
    if kind is None:
        return "type"
    tensor = proto.tensor_type
    if kind != "tensor_type" or (tensor.HasField("elem_type") and tensor.HasField("shape")):
        return None
    return "rank" if tensor.elem_type else "type"
