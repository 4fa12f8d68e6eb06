"""`ox.op`: an operator's definition, read from onnx or ONNX Runtime."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from onnx import AttributeProto, FunctionProto, TensorProto, defs, helper

from onnx_explorer import ort_info
from onnx_explorer.display import Shown
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.formats.load import from_proto
from onnx_explorer.isolation import worker
from onnx_explorer.model import usage
from onnx_explorer.model.attributes import python_value
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import domain_of
from onnx_explorer.model.schemas import (
    Schema,
    documentation,
    find_schema,
    first_sentence,
    kind_wanted,
    operator_names,
    signature,
    standard_body,
)
from onnx_explorer.wording import listing, plural, suggestion


class Parameter(NamedTuple):
    """An input or output. `option` is "single", "optional" or "variadic"."""

    name: str
    type: str
    option: str
    description: str


class Attribute(NamedTuple):
    kind: str
    required: bool
    default: Any
    description: str


@dataclass(frozen=True, repr=False, eq=False)
class Operator(Shown):
    """One version of an operator."""

    _schema: Schema
    _opset: int | None = None

    @property
    def name(self) -> str:
        return self._schema.name

    @property
    def domain(self) -> str:
        return self._schema.domain

    @property
    def since_version(self) -> int:
        return self._schema.since_version

    @property
    def doc(self) -> str:
        return documentation(self._schema)

    @property
    def inputs(self) -> tuple[Parameter, ...]:
        return tuple(map(_parameter, self._schema.inputs))

    @property
    def outputs(self) -> tuple[Parameter, ...]:
        return tuple(map(_parameter, self._schema.outputs))

    @property
    def attributes(self) -> Mapping[str, Attribute]:
        return {
            name: Attribute(kind_wanted(each), each.required, _default(each.default_value), each.description)
            for name, each in sorted(self._schema.attributes.items())
        }

    @property
    def type_constraints(self) -> Mapping[str, tuple[str, ...]]:
        return {each.type_param_str: tuple(each.allowed_type_strs) for each in self._schema.type_constraints}

    @property
    def _native(self) -> Any:
        """ONNX Runtime's own record, if the operator is its own."""
        own = ort_info.own_schemas().get((self.domain, self.name), ())
        return next((each for each in own if each.since_version == self.since_version), None)

    @property
    def has_shape_inference(self) -> bool:
        return bool((self._native or self._schema).has_type_and_shape_inference_function)

    @property
    def _has_body(self) -> bool:
        return bool(self._schema.all_function_opset_versions)  # type: ignore[attr-defined]

    @property
    def runs(self) -> bool:
        """Whether the installed ONNX Runtime has a kernel for this version, or a body to expand it into."""
        is_known = self.since_version <= (ort_info.newest_opset(self.domain) or self.since_version)
        is_expanded = (self._has_body and not self.domain) or self.name == "Constant"
        return (
            is_known
            and not self._schema.deprecated
            and (bool(ort_info.kernels_for(self._schema)) or is_expanded)
        )

    @cached_property
    def changes(self) -> Mapping[int, tuple[str, ...]]:
        """Each version, the oldest first, with what it changed."""
        versions, schema = [], find_schema(self.name, self.domain, None)
        while schema:
            versions.append(Operator(schema))
            schema = find_schema(self.name, self.domain, schema.since_version - 1)
        pairs = zip([None, *versions[:0:-1]], versions[::-1], strict=True)
        return {
            new.since_version: tuple(_differences(old, new)) or ("Only its wording changed.",)
            if old
            else ("New.",)
            for old, new in pairs
        }

    @cached_property
    def function_body(self) -> Model | None:
        """The simpler operators that define it, for reading. Where they depend on the node, for a typical one."""
        schema: Any = self._schema
        if schema.function_opset_versions:
            data = schema.get_function_with_opset_version(max(schema.function_opset_versions))
        elif self._has_body:
            call, kinds = _typical_call(schema)
            version = max(schema.all_function_opset_versions)
            try:
                data = worker.call(
                    standard_body, self.name, self.domain, self.since_version, version, call, kinds
                )
            except Error:
                return None
        else:
            return None
        if not (function := FunctionProto.FromString(data)).node:
            return None
        ends = (
            [helper.make_empty_tensor_value_info(name) for name in side]
            for side in (function.input, function.output)
        )
        graph = helper.make_graph(function.node, self.name, *ends)  # type: ignore[arg-type]
        return from_proto(helper.make_model(graph, opset_imports=function.opset_import), Source(self.name))

    def __repr__(self) -> str:
        return (
            f"{signature(self._schema)}  ({self.domain or 'ai.onnx'}, "
            f"since opset {self.since_version})\n{first_sentence(self.doc)}"
        )


def _typical_call(schema: Schema) -> tuple[bytes, list[bytes]]:
    """A node with only what is required, and its input types: float32 where that is allowed, of rank 4."""
    inputs, outputs = schema.inputs[: schema.min_input], schema.outputs[: max(1, schema.min_output)]
    node = helper.make_node(
        schema.name, [each.name for each in inputs], [each.name for each in outputs], domain=schema.domain
    )
    numbers = (
        name for name, each in schema.attributes.items() if each.required and each.type == each.type.INT
    )
    node.attribute.extend(helper.make_attribute(name, 1) for name in numbers)
    codes = (TensorProto.FLOAT if "tensor(float)" in each.types else TensorProto.INT64 for each in inputs)
    kinds = [helper.make_tensor_type_proto(code, [None] * 4).SerializeToString() for code in codes]
    return node.SerializeToString(), kinds


def _parameter(formal: Schema.FormalParameter) -> Parameter:
    return Parameter(
        formal.name, formal.type_str, str(formal.option).rpartition(".")[2].lower(), formal.description
    )


def _default(attribute: AttributeProto) -> Any:
    value = python_value(attribute, lambda *_: "a tensor") if attribute.type else None
    return float(f"{value:.7g}") if isinstance(value, float) else value


def short_type(words: str) -> str:
    return words[7:-1] if words.startswith("tensor(") else words.replace("tensor", "")


def _differences(old: Operator, new: Operator) -> Iterator[str]:
    if new._schema.deprecated:
        yield "Withdrawn."
        return
    moved = old.attributes.keys() & {each.name for each in new.inputs} - new.attributes.keys()
    yield from (f"{name} is an input, not an attribute." for name in sorted(moved))
    sides: list[tuple[str, Mapping[str, Any], Mapping[str, Any]]] = [
        ("attribute", old.attributes, new.attributes)
    ]
    for side, was, now in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        sides.append((side, {each.name: each for each in was}, {each.name: each for each in now}))
    for side, before, after in sides:
        for verb, names in (
            ("Adds", after.keys() - before.keys() - moved),
            ("Drops", before.keys() - after.keys() - moved),
        ):
            if names:
                yield f"{verb} the {side}{'s' * (len(names) > 1)} {listing(sorted(names))}."
        for name in (each for each in after if each in before):
            if side != "attribute" and before[name].option != after[name].option:
                yield f"The {side} {name} is {after[name].option.replace('single', 'required')}."
            elif side == "attribute" and (before[name].default, before[name].required) != (
                after[name].default,
                after[name].required,
            ):
                yield (
                    f"{name} is required."
                    if after[name].required
                    else f"The default of {name} is {after[name].default!r}, not {before[name].default!r}."
                )
    had, has = ({each for types in op.type_constraints.values() for each in types} for op in (old, new))
    for verb, types in (("Also takes", has - had), ("No longer takes", had - has)):
        if types:
            yield f"{verb} {listing(sorted(map(short_type, types), key=len), 6)}."
    if " ".join(old.doc.split()) != " ".join(new.doc.split()):
        yield "Its description changed."


class Catalogue(Shown, Mapping[str, Operator]):
    """The newest version of every operator, by `domain.Name`, or by name alone in the default domain."""

    def __init__(self, opset: int | None = None) -> None:
        schemas = (
            find_schema(name, domain, None if domain else opset)
            for domain, names in operator_names().items()
            for name in names
        )
        self._operators = {
            f"{each.domain}.{each.name}".lstrip("."): Operator(each) for each in schemas if each
        }

    def __getitem__(self, name: str) -> Operator:
        return self._operators[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._operators)

    def __len__(self) -> int:
        return len(self._operators)

    def __repr__(self) -> str:
        return f"<{plural(len(self), 'operator')}. Search them with ox.explore(ox.op()).>"


def op(name: str | None = None, opset: int | None = None, *, domain: str | None = None) -> Any:
    """An operator's definition at an opset (the newest if None). With no name, all operators.

    The domain is needed only where two share a name, and can also lead the name: "com.microsoft.Attention".
    """
    if opset is not None and (not isinstance(opset, int) or opset < 1):
        raise Error(f"opset={opset!r} will not do. Give a whole number from 1 up.")
    if name is None:
        return Catalogue(opset)
    if not isinstance(name, str):
        raise Error(f'An operator is named by text, such as "Conv", not by {type(name).__name__}.')
    prefix, _, name = name.strip().replace("::", ".").rpartition(".")
    chosen = domain_of(prefix) if prefix else None if domain is None else domain_of(domain)
    homes = [each for each, names in operator_names().items() if name in names and chosen in (None, each)]
    if not homes:
        if chosen is not None:
            raise NotFoundError(" ".join(usage.unknown_operator(name, chosen, opset)[1:]))
        known = (each for names in operator_names().values() for each in names)
        raise NotFoundError(
            f"There is no operator {name!r}.{suggestion(name, known)} ox.explore(ox.op()) lists them all."
        )
    newest = defs.C.schema_version_map().get(homes[0], (0, 2**31))[1]
    if opset and opset > newest:
        raise Error(
            f"The installed onnx defines {homes[0] or 'ai.onnx'} up to opset {newest}. Upgrade onnx, or use that one."
        )
    if (schema := find_schema(name, homes[0], opset)) is None:
        raise NotFoundError(" ".join(usage.unknown_operator(name, homes[0], opset)[1:]))
    return Operator(schema, opset)
