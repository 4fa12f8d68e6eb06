"""`Operator`: one version of an operator, as onnx or ONNX Runtime defines it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from onnx_explorer import ort_info
from onnx_explorer.display import Shown
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import Schema, documentation, find_schema, first_sentence, signature
from onnx_explorer.operators import function_bodies
from onnx_explorer.operators.history import Revision, history_of
from onnx_explorer.operators.schema_facts import (
    Attribute,
    Parameter,
    attributes_of,
    is_withdrawn,
    parameters_of,
)


@dataclass(frozen=True, repr=False, eq=False)
class Operator(Shown):
    """One version of an operator. Get one from `ox.op`."""

    INTERFACE = (
        *("name", "domain", "since_version", "doc", "inputs", "outputs", "attributes", "type_constraints"),
        *("changes", "function_body", "has_shape_inference", "runs"),
    )

    schema: Schema
    opset: int | None = None  # the one that was asked for

    @property
    def name(self) -> str:
        return self.schema.name

    @property
    def domain(self) -> str:
        return self.schema.domain

    @property
    def domain_name(self) -> str:
        """Its domain, with the default one spelt out."""
        return self.domain or "ai.onnx"

    @property
    def since_version(self) -> int:
        return self.schema.since_version

    @property
    def doc(self) -> str:
        return documentation(self.schema)

    @property
    def inputs(self) -> tuple[Parameter, ...]:
        return parameters_of(self.schema.inputs)

    @property
    def outputs(self) -> tuple[Parameter, ...]:
        return parameters_of(self.schema.outputs)

    @property
    def attributes(self) -> Mapping[str, Attribute]:
        return attributes_of(self.schema)

    @property
    def type_constraints(self) -> Mapping[str, tuple[str, ...]]:
        return {each.type_param_str: tuple(each.allowed_type_strs) for each in self.schema.type_constraints}

    @property
    def has_shape_inference(self) -> bool:
        # Our copy of a schema that is ONNX Runtime's own lacks its inference.
        for native in ort_info.own_schemas().get((self.domain, self.name), ()):
            if native.since_version == self.since_version:
                return bool(native.has_type_and_shape_inference_function)
        return self.schema.has_type_and_shape_inference_function

    @property
    def runs(self) -> bool:
        """Whether the installed ONNX Runtime has a kernel for this version, or a body to expand it into."""
        newest = ort_info.newest_opset(self.domain)
        if is_withdrawn(self.schema) or (newest and self.since_version > newest):
            return False
        if self.name == "Constant" or ort_info.kernels_for(self.schema):
            return True
        return not self.domain and function_bodies.has_body(self.schema)

    @cached_property
    def changes(self) -> Mapping[int, tuple[str, ...]]:
        """Each version, the oldest first, with what it changed."""
        return {version: revision.sentences for version, revision in self.history.items()}

    @property
    def history(self) -> Mapping[int, Revision]:
        return history_of(self.name, self.domain)

    def at_version(self, version: int) -> "Operator":
        """`version` is one of those in `changes`."""
        return Operator(find_schema(self.name, self.domain, version) or self.schema)

    def stand_in(self) -> "Operator | None":
        """If ONNX Runtime does not run this version and no opset was asked for, the newest one that it does."""
        if self.runs or self.opset is not None:
            return None
        older = [self.at_version(version) for version in self.changes if version < self.since_version]
        return next((each for each in reversed(older) if each.runs), None)

    @cached_property
    def function_body(self) -> Model | None:
        """The simpler operators that define it, for reading. Where they depend on the node, for a typical one."""
        return function_bodies.body_of(self.schema)

    @property
    def body_depends_on_node(self) -> bool:
        return function_bodies.body_depends_on_node(self.schema)

    def __repr__(self) -> str:
        origin = f"{self.domain_name}, since opset {self.since_version}"
        return f"{signature(self.schema)}  ({origin})\n{first_sentence(self.doc)}"
