"""`ox.Builder`: make a model in Python, with each node checked at the line that makes it."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar

from onnx import TypeProto, helper

from onnx_explorer import ort_info
from onnx_explorer.arguments import checked_text
from onnx_explorer.builder.attribute_protos import ElementType, checked_opset, element_code
from onnx_explorer.builder.construction import Construction
from onnx_explorer.builder.literals import plain_array
from onnx_explorer.builder.local_functions import local_function
from onnx_explorer.builder.node_making import operator
from onnx_explorer.builder.operator_namespace import Operator, Operators
from onnx_explorer.builder.var import Var
from onnx_explorer.display import Public
from onnx_explorer.errors import Error
from onnx_explorer.model.dimensions import checked_size
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import domain_of, typed_info
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.model.schemas import newest_version
from onnx_explorer.model.value_types import Dim
from onnx_explorer.model.weights import Weights
from onnx_explorer.tensors.arrays import is_literal


class Builder(Public):
    """Makes a model.

        b = ox.Builder()
        x = b.input("x", "float32", ["batch", 4])
        b.output(b.op.Relu(b.op.MatMul(x, np.ones((4, 2), "float32"))), "y")
        model = b.build()

    An operator takes its inputs in order (a value, an array, a number, or None to omit one) and its attributes
    by keyword, with a Python function for a body. `name=` names the node and `outputs=` counts or names its outputs.
    """

    INTERFACE: ClassVar[tuple[str, ...]] = (
        "input",
        "weight",
        "op",
        "domain",
        "scope",
        "function",
        "output",
        "build",
    )

    def __init__(
        self,
        name: str = "model",
        *,
        opset: int | None = None,
        doc: str = "",
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        if opset is None:
            version = newest_version("")
        else:
            version = checked_opset(opset)
        if not isinstance(metadata, Mapping | None):
            raise Error('metadata is a dict of text, such as {"licence": "MIT"}.')
        self.metadata = dict(metadata or {})
        self.op = Operators("", self._operator)
        self._name = "model" if name is None else checked_text(name, "The model's name") or "model"
        self._doc = "" if doc is None else checked_text(doc, "doc")
        self._construction = Construction(version, self.op)
        self._output_names: dict[str, str] = {}  # for the values that `build` renames

    def domain(self, name: str, version: int | None = None) -> Operators:
        """The operators of another domain, such as "com.microsoft", "ai.onnx.ml" or one of your own."""
        domain = domain_of(checked_text(name, "A domain's name"))
        self._construction.import_domain(domain, version)
        return Operators(domain, self._operator)

    def input(self, name: str, dtype: ElementType | TypeProto = "float32", shape: Sequence[Dim] = ()) -> Var:
        """An input of the model. A size in `shape` is a number, a name or None.

        For a sequence, map or optional, `dtype` is a `TypeProto`.
        """
        sizes = _checked_shape(shape, name)
        if not isinstance(dtype, TypeProto):
            dtype = helper.make_tensor_type_proto(element_code(dtype), sizes)
        return self._construction.add_input(name, dtype)

    def weight(self, values: object, name: str | None = None) -> Var:
        """A stored tensor. An array passed straight to an operator becomes one too."""
        if isinstance(values, str) and not isinstance(name, str | None):
            raise Error("The values come first and the name second: b.weight(array, name).")
        if is_literal(values):
            values = plain_array(values)
        return self._construction.add_weight(values, name)

    def output(
        self,
        value: Var,
        name: str | None = None,
        *,
        dtype: ElementType | None = None,
        shape: Sequence[Dim] | None = None,
    ) -> None:
        """Make a value an output of the model.

        `dtype` and `shape` are needed only where they cannot be inferred, as after a custom operator.
        """
        construction = self._construction
        if construction.graph is not construction.main or not isinstance(value, Var):
            raise Error(
                "b.output takes a value of the main graph first, then its name. A body returns its outputs."
            )
        known = construction.use(value).stated
        if name is not None:
            checked_text(name, "An output's name")
        if dtype is not None:
            known = known._replace(element=element_code(dtype))
        if shape is not None:
            known = known._replace(shape=_checked_shape(shape, name or value.name))
        if not known.is_typed:
            raise Error(
                f"The type of {value.name!r} cannot be inferred. Give it: b.output(value, name, dtype=..., shape=...)."
            )
        if name and name != value.name:
            self._name_output(value, name)
        final_name = name or self._output_names.get(value.name, value.name)
        construction.main.proto.output.append(typed_info(final_name, known.type_proto()))

    @contextlib.contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Nodes made inside it are named `/name/…`, and drawn as one group."""
        self._construction.scope.append(checked_text(name, "A scope's name"))
        try:
            yield
        finally:
            self._construction.scope.pop()

    def function(self, body: Callable[..., object], domain: str = "local") -> Operator:
        """Makes a Python function one of the model's own, traced at its first call. Use it as a decorator.

        Its positional parameters are inputs. Keyword-only ones are attributes, to be passed on to operators.
        """
        if not inspect.isroutine(body):
            raise Error("b.function takes a Python function. Use it as a decorator, with no brackets.")
        return local_function(self._construction, body, checked_text(domain, "A domain's name"))

    def build(self) -> Model:
        """The model so far. The builder can go on."""
        construction = self._construction
        if not construction.main.proto.output:
            raise Error("The model has no output. Mark one with b.output(value, name).")
        proto = construction.model_of(construction.main.proto, with_functions=True)
        rename_values(proto.graph, self._output_names)
        proto.graph.name = self._name
        proto.producer_name = "onnx_explorer"
        proto.ir_version = ort_info.ir_version_for(proto)
        if self._doc:
            proto.doc_string = self._doc
        for key, value in self.metadata.items():
            proto.metadata_props.add(
                key=checked_text(str(key), "A key of metadata"), value=checked_text(str(value), "metadata")
            )
        return Model(proto, Weights(tuple(construction.lifted)), Source())

    def _operator(self, domain: str, op_type: str) -> Operator:
        return operator(self._construction, domain, op_type)

    def _name_output(self, value: Var, name: str) -> None:
        """A value whose name is already part of the model keeps it, and an Identity of it gets the new one."""
        self._construction.value_names.claim(name)
        graph = self._construction.main.proto
        settled = {info.name for info in (*graph.input, *graph.output)}
        settled.update(tensor.name for tensor in graph.initializer)
        if value.name in settled or value.name in self._output_names:
            value = self.op.Identity(value)
        self._output_names[value.name] = name


def _checked_shape(shape: object, name: str) -> tuple[Dim, ...]:
    if not isinstance(shape, list | tuple):
        raise Error(f'The shape of {name!r} is a list, such as ["batch", 3], not {shape!r}.')
    return tuple(checked_size(size, repr(name)) for size in shape)
