"""Operator schemas, read from onnx and ONNX Runtime at run time."""

import functools
import inspect
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from onnx import AttributeProto, defs
from onnx.shape_inference import InferenceError

from onnx_explorer import ort_info
from onnx_explorer.errors import Error

if TYPE_CHECKING:
    from onnxruntime.capi.onnxruntime_pybind11_state import schemadef

Schema = defs.OpSchema
Option = Schema.FormalParameterOption
_RUNTIME_DOMAINS = ("com.microsoft", "com.ms.", "org.pytorch.aten")
_OPTION_MARKS = {Option.Single: "", Option.Optional: "?", Option.Variadic: "…"}


@functools.lru_cache(maxsize=4096)
def standard_schema(op_type: str, domain: str, opset: int | None) -> Schema | None:
    """onnx's definition in force at `opset` (the newest if None)."""
    try:
        if opset is None:
            return defs.get_schema(op_type, domain)
        return defs.get_schema(op_type, max(0, min(opset, 2**31 - 1)), domain)
    except defs.SchemaError:
        return None


@functools.lru_cache(maxsize=4096)
def runtime_schema(op_type: str, domain: str, opset: int | None) -> Schema | None:
    """The definition of one of ONNX Runtime's own operators. Some are in the default domain."""
    if domain and not domain.startswith(_RUNTIME_DOMAINS):
        return None
    versions = ort_info.own_schemas().get((domain, op_type), [])
    in_force = [each for each in versions if opset is None or each.since_version <= opset]
    return _converted(in_force[-1]) if in_force else None


def is_newer_than_onnx(domain: str, opset: int | None) -> bool:
    """Whether the installed onnx knows the domain, but not yet this opset of it."""
    ranges = defs.C.schema_version_map()
    return opset is not None and domain in ranges and opset > ranges[domain][1]


def find_schema(op_type: str, domain: str, opset: int | None) -> Schema | None:
    return standard_schema(op_type, domain, opset) or runtime_schema(op_type, domain, opset)


def _converted(native: "schemadef.OpSchema") -> Schema:
    """One of ONNX Runtime's schemas as onnx's class. It links a copy of onnx, with classes of its own."""

    def formal(each: "schemadef.OpSchema.FormalParameter") -> Schema.FormalParameter:
        option = getattr(Option, each.option.name)
        return Schema.FormalParameter(
            each.name, each.typeStr, each.description, param_option=option, is_homogeneous=each.isHomogeneous
        )

    def attribute(each: "schemadef.OpSchema.Attribute") -> Schema.Attribute:
        default = AttributeProto.FromString(each._default_value)
        if default.type:
            return Schema.Attribute(each.name, default, each.description)
        kind = getattr(Schema.AttrType, each.type.name)
        return Schema.Attribute(each.name, kind, each.description, required=each.required)

    return Schema(
        native.name,
        native.domain,
        native.since_version,
        native.doc or "",
        inputs=list(map(formal, native.inputs)),
        outputs=list(map(formal, native.outputs)),
        type_constraints=[
            (each.type_param_str, each.allowed_type_strs, each.description)
            for each in native.type_constraints
        ],
        attributes=list(map(attribute, native.attributes.values())),
    )


@functools.cache
def operator_names() -> dict[str, list[str]]:
    """The operators of every domain that onnx or ONNX Runtime defines."""
    pairs = {(each.domain, each.name) for each in defs.get_all_schemas()} | set(ort_info.own_schemas())
    names: dict[str, list[str]] = {}
    for domain, name in sorted(pairs):
        names.setdefault(domain, []).append(name)
    return names


def newest_version(domain: str) -> int:
    """The opset to write by default: one that the installed ONNX Runtime runs."""
    if domain == "ai.onnx.ml":
        return 3  # Later ones withdraw the tree operators that converters write.
    if domain:
        return ort_info.newest_opset(domain) or 1
    return ort_info.default_opset()


def first_version(op_type: str, domain: str) -> int | None:
    """The opset in which onnx introduced an operator."""
    first = None
    schema = standard_schema(op_type, domain, None)
    while schema:
        first = schema.since_version
        schema = standard_schema(op_type, domain, first - 1)
    return first


def kind_wanted(attribute: Schema.Attribute) -> str:
    """The kind that an attribute must have, such as INTS."""
    return str(attribute.type).rpartition(".")[2]


def formal_at(formals: Sequence[Schema.FormalParameter], index: int) -> Schema.FormalParameter | None:
    """The schema's input or output at `index`. The last one, if variadic, stands for all that follow."""
    if index < len(formals):
        return formals[index]
    if formals and formals[-1].option == Option.Variadic:
        return formals[-1]
    return None


def allowed_types(schema: Schema, formal: Schema.FormalParameter) -> list[str]:
    """The types that an input or output may have, such as `tensor(float)`. `formal.types` raises in onnx 1.20."""
    for constraint in schema.type_constraints:
        if constraint.type_param_str == formal.type_str:
            return list(constraint.allowed_type_strs)
    return [formal.type_str]


def parameter_name(formals: Sequence[Schema.FormalParameter], index: int) -> str:
    """What the schema calls the input or output at `index`; empty if it has no such place."""
    formal = formal_at(formals, index)
    if formal is None:
        return ""
    if formal.option == Option.Variadic:
        return f"{formal.name}[{index - len(formals) + 1}]"
    return formal.name


def signature(schema: Schema) -> str:
    """Such as `Clip(input, min?, max?) -> output`, with attributes after a semicolon."""
    inputs = _formals_text(schema.inputs)
    attributes = ", ".join(
        name if each.required else f"{name}?" for name, each in sorted(schema.attributes.items())
    )
    arguments = "; ".join(part for part in (inputs, attributes) if part)
    return f"{schema.name}({arguments}) -> {_formals_text(schema.outputs)}"


def _formals_text(formals: Sequence[Schema.FormalParameter]) -> str:
    return ", ".join(each.name + _OPTION_MARKS[each.option] for each in formals)


def documentation(schema: Schema) -> str:
    """The schema's Markdown."""
    return inspect.cleandoc(schema.doc or "")


def first_sentence(prose: str) -> str:
    """As plain text, without Markdown's links and code marks. A closing colon brings the formula after it."""
    paragraph = re.split(r"(?<!:)\n\n", prose.strip(), maxsplit=1)[0]
    paragraph = re.sub(r"\[([^\[\]]*)\]\([^()]*\)", r"\1", paragraph).replace("`", "").replace("**", "")
    paragraph = " ".join(paragraph.split())
    return re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<=\.)\s+(?=[A-Z])", paragraph, maxsplit=1)[0]


def standard_body(
    op_type: str, domain: str, opset: int | None, version: int, call: bytes, kinds: list[bytes]
) -> bytes:
    """The function that defines an operator, for a node and its input types. Call it in the worker: onnx can crash."""
    schema: Any = standard_schema(op_type, domain, opset)  # onnx's stubs lack these methods.
    if version in schema.context_dependent_function_opset_versions:
        try:
            return bytes(schema.get_context_dependent_function_with_opset_version(version, call, kinds))
        except (InferenceError, RuntimeError, ValueError) as error:
            raise Error(
                f"onnx has no body for this {op_type}: {error} Check the node with ox.check."
            ) from None
    return bytes(schema.get_function_with_opset_version(version))
