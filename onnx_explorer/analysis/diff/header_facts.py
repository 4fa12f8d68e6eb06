"""What a model states outside its graphs: versions, metadata, functions' signatures and training."""

import hashlib
from collections.abc import Iterable, Iterator

from onnx import AttributeProto, ModelProto, OperatorSetIdProto

from onnx_explorer.analysis.diff.attribute_changes import Setting, change_text, setting_of
from onnx_explorer.errors import Error
from onnx_explorer.model.graph import Function
from onnx_explorer.model.model import Model
from onnx_explorer.model.protos import all_tensors, domain_of
from onnx_explorer.model.weights import Weights
from onnx_explorer.wording import plural, text

Facts = dict[str, Setting]
_NONE = Setting("none", None)


def header_changes(a: Model, b: Model) -> Iterator[str]:
    yield from _changes(_model_facts(a), _model_facts(b))


def signature_changes(a: Function, b: Function) -> Iterator[str]:
    """The opsets and attributes of two functions. Their inputs and outputs are compared as a graph's are."""
    for message in _changes(_function_facts(a), _function_facts(b)):
        yield f"function {_full_name(b)}, {message}"


def _changes(a: Facts, b: Facts) -> Iterator[str]:
    for name in a | b:
        before, after = a.get(name, _NONE), b.get(name, _NONE)
        if before.identity != after.identity:
            yield f"{name}: {change_text(before, after)}"


def _model_facts(model: Model) -> Facts:
    facts = {"IR version": Setting.plain(str(model.ir_version)), **_opsets(model.skeleton.opset_import)}
    namesakes: dict[str, list[tuple[str, str, str]]] = {}
    for each in model.functions:
        namesakes.setdefault(_full_name(each), []).append((each.domain, each.name, each.overload))
    for name, keys in namesakes.items():
        words = "defined" if len(keys) == 1 else f"defined {len(keys)} times"
        facts[f"function {name}"] = Setting(words, tuple(keys))
    for key, entry in model.metadata.items():
        facts[f"metadata {key!r}"] = Setting.plain(repr(entry))
    training = model.skeleton.training_info
    if training:
        digest = _digest(ModelProto(training_info=training), model.weights)
        facts["training information"] = Setting(plural(len(training), "step"), digest)
    return facts


def _full_name(function: Function) -> str:
    name = f"{function.domain}.{function.name}"
    return f"{name}:{function.overload}" if function.overload else name


def _opsets(imports: Iterable[OperatorSetIdProto]) -> Facts:
    """A domain that is imported twice has both versions, since tools differ in which they take."""
    versions: dict[str, dict[int, None]] = {}
    for each in imports:
        versions.setdefault(domain_of(each.domain), {})[each.version] = None
    return {
        f"{domain or 'ai.onnx'} opset": Setting.plain(" and ".join(map(str, found)))
        for domain, found in versions.items()
    }


def _function_facts(function: Function) -> Facts:
    facts = _opsets(function.proto.opset_import)
    for name in function.proto.attribute:
        facts[f"attribute {text(name)!r}"] = Setting.plain("declared")
    for default in function.proto.attribute_proto:
        facts[f"default of {text(default.name)!r}"] = _default(default, function.weights)
    return facts


def _default(attribute: AttributeProto, weights: Weights) -> Setting:
    """A graph here is no node's body, so it is compared as it is written."""
    setting = setting_of(attribute, weights)
    if not (attribute.HasField("g") or attribute.graphs):
        return setting
    holder = ModelProto()
    holder.graph.node.add().attribute.append(attribute)
    return Setting(setting.words, _digest(holder, weights))


def _digest(holder: ModelProto, weights: Weights) -> object:
    """Of all that `holder` says, with its tensors read into it. If one cannot be read, it equals no other."""
    try:
        for tensor in all_tensors(holder):
            weights.embed(tensor)
    except Error:
        return object()
    return hashlib.sha256(holder.SerializeToString()).digest()
