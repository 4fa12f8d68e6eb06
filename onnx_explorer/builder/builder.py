"""`ox.Builder`: make a model in Python, with each node checked at the line that makes it."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TypeProto, defs, helper

from onnx_explorer import ort_info
from onnx_explorer.builder import literals
from onnx_explorer.builder.attribute_protos import element_code, make_attribute
from onnx_explorer.builder.handles import Block, Operators, Var
from onnx_explorer.builder.node_check import try_node
from onnx_explorer.errors import Error
from onnx_explorer.formats.convert import to_tensor_proto
from onnx_explorer.isolation import CrashError, worker
from onnx_explorer.model import usage
from onnx_explorer.model.attributes import AttributeReference
from onnx_explorer.model.dimensions import checked_size
from onnx_explorer.model.model import Model, Source
from onnx_explorer.model.protos import attribute_tensors, domain_of, typed_info
from onnx_explorer.model.renaming import rename_values
from onnx_explorer.model.schemas import Schema, find_schema, newest_version, operator_names, signature
from onnx_explorer.model.value_types import Dim
from onnx_explorer.model.weights import Weights, lift
from onnx_explorer.shapes.explain import public
from onnx_explorer.shapes.known import Known, without_shapes
from onnx_explorer.shapes.sizes import Names
from onnx_explorer.tensors.arrays import is_literal
from onnx_explorer.tensors.decode import Payload, decode
from onnx_explorer.tensors.dtypes import as_real


class Builder:
    """Makes a model.

        b = ox.Builder()
        x = b.input("x", "float32", ["batch", 4])
        b.output(b.op.Relu(b.op.MatMul(x, np.ones((4, 2), "float32"))), "y")
        model = b.build()

    An operator takes its inputs in order (a value, an array, a number, or None to omit one) and its attributes
    by keyword, with a Python function for a body. `name=` names the node and `outputs=` counts or names its outputs.
    """

    def __init__(
        self,
        name: str = "model",
        *,
        opset: int | None = None,
        doc: str = "",
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        if opset is not None and (not isinstance(opset, int) or not 1 <= opset <= defs.onnx_opset_version()):
            raise Error(f"The installed onnx has opsets 1 to {defs.onnx_opset_version()}, and no {opset!r}.")
        if not isinstance(metadata, Mapping | None):
            raise Error('metadata is a dict of text, such as {"licence": "MIT"}.')
        self.metadata = dict(metadata or {})
        self.op = Operators("", self._operator)
        self._name, self._doc = name or "model", doc
        self._opsets = {"": opset or newest_version("")}
        self._main = self._block = Block(None)
        self._names = Names()
        self._values: dict[str, int] = {}  # each name in use, and the last number put after it
        self._nodes: dict[str, int] = {}
        self._scope: list[str] = []
        self._renamed: dict[str, str] = {}
        self._lifted: list[Payload] = []
        self._functions: dict[tuple[str, str], FunctionProto] = {}
        self._call = NodeProto()  # while a function is traced: the attributes of its first call

    def domain(self, name: str, version: int | None = None) -> Operators:
        """The operators of another domain, such as "com.microsoft", "ai.onnx.ml" or one of your own."""
        name = domain_of(name)
        if self._opsets.setdefault(name, version or newest_version(name)) != version and version:
            raise Error(f"Domain {name!r} is already imported at version {self._opsets[name]}. Use that one.")
        return Operators(name, self._operator)

    def input(self, name: str, dtype: Any = "float32", shape: Sequence[Dim] = ()) -> Var:
        """A size in `shape` is a number, a name or None. For a sequence, map or optional, `dtype` is a `TypeProto`."""
        if not isinstance(shape, list | tuple):
            raise Error(f'The shape of {name!r} is a list, such as ["batch", 3], not {shape!r}.')
        if not isinstance(dtype, TypeProto):
            dtype = helper.make_tensor_type_proto(
                element_code(dtype), [checked_size(size, repr(name)) for size in shape]
            )
        self._main.graph.input.append(typed_info(self._claim(name, self._values), dtype))
        names = self._names
        known = Known.of_type(dtype).with_sizes(
            lambda s: names.symbol(s) if isinstance(s, str) else names.unknown() if s is None else s
        )
        return Var(self, self._main, name, known)

    def weight(self, values: Any, name: str | None = None) -> Var:
        """A stored tensor. An array passed straight to an operator becomes one too."""
        if isinstance(values, str) and name is not None and not isinstance(name, str):
            raise Error("The values come first and the name second: b.weight(array, name).")
        array = literals.literal_array(values, 0, (), None) if is_literal(values) else values
        name = (
            self._claim(name, self._values)
            if name
            else self._fresh(self._path("weight").lstrip("/"), self._values)
        )
        tensor = to_tensor_proto(array, name)
        known = Known(tensor.data_type, tuple(tensor.dims))
        if known.is_small:
            small = decode(tensor)
            known = known._replace(
                contents=tuple((small if small.dtype == bool else as_real(small)).reshape(-1).tolist())
            )
        lift(tensor, self._lifted)
        home = list(self._blocks())[-1]
        if home.is_function:  # A function cannot see the model's initializers.
            self._block.graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
            return Var(self, self._block, name, known)
        home.graph.initializer.append(tensor)
        return Var(self, home, name, known)

    def output(
        self, value: Var, name: str | None = None, *, dtype: Any = None, shape: Sequence[Dim] | None = None
    ) -> None:
        """`dtype` and `shape` are needed only where they cannot be inferred, as after a custom operator."""
        if self._block is not self._main or not isinstance(value, Var):
            raise Error(
                "b.output takes a value of the main graph first, then its name. A body returns its outputs."
            )
        known = public(self._use(value)._known, self._names)
        known = known._replace(
            element=element_code(dtype) if dtype else known.element,
            shape=known.shape if shape is None else tuple(shape),
        )
        if not known.is_typed:
            raise Error(
                f"The type of {value.name!r} cannot be inferred. Give it: b.output(value, name, dtype=..., shape=...)."
            )
        graph = self._main.graph
        if name and name != value.name:
            self._claim(name, self._values)
            stated = {each.name for each in (*graph.input, *graph.output)} | {
                each.name for each in graph.initializer
            }
            is_named = value.name in self._renamed or value.name in stated
            self._renamed[(self.op.Identity(value) if is_named else value).name] = name
        graph.output.append(typed_info(name or self._renamed.get(value.name, value.name), known.type_proto()))

    @contextlib.contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Nodes made inside it are named `/name/…`, and drawn as one group."""
        self._scope.append(name)
        try:
            yield
        finally:
            self._scope.pop()

    def function(self, body: Callable[..., Any], domain: str = "local") -> Callable[..., Any]:
        """Makes a Python function one of the model's own, traced at its first call. Use it as a decorator.

        Its positional parameters are inputs. Keyword-only ones are attributes, to be passed on to operators.
        """
        parameters = inspect.signature(body).parameters.values()
        settings = {each.name: each.default for each in parameters if each.kind == each.KEYWORD_ONLY}
        op_type = self._fresh(body.__name__.strip("<>"), self._nodes)

        @functools.wraps(body)
        def call(*inputs: Any, name: str | None = None, **attributes: Any) -> Any:
            try:
                bound = inspect.signature(body).bind(*inputs, **attributes)
            except TypeError as error:
                raise Error(f"Cannot call {op_type}{inspect.signature(body)}: {error}.") from None
            bound.apply_defaults()
            given = [self._input(each, at, inputs, None) for at, each in enumerate(inputs)]
            values = {key: bound.arguments[key] for key in settings}
            if (domain, op_type) not in self._functions:
                self.domain(domain)
                self._define(domain, op_type, body, given, values)
            return self._add(
                domain, op_type, None, given, values, name, len(self._functions[domain, op_type].output)
            )

        return call

    def build(self) -> Model:
        """The model so far. The builder can go on."""
        if not self._main.graph.output:
            raise Error("The model has no output. Mark one with b.output(value, name).")
        proto = self._model(self._main.graph, with_functions=True)
        rename_values(proto.graph, self._renamed)
        proto.graph.name, proto.producer_name, proto.ir_version = (
            self._name,
            "onnx_explorer",
            ort_info.ir_version_for(proto),
        )
        if self._doc:
            proto.doc_string = self._doc
        helper.set_model_props(proto, {str(key): str(value) for key, value in self.metadata.items()})
        return Model(proto, Weights(tuple(self._lifted)), Source())

    def _model(self, graph: GraphProto, with_functions: bool) -> ModelProto:
        imports = [helper.make_opsetid(*each) for each in self._opsets.items()]
        return ModelProto(
            graph=graph, opset_import=imports, functions=self._functions.values() if with_functions else ()
        )

    def _path(self, name: str) -> str:
        return "/".join(["", *self._scope, name]) if self._scope else name

    @staticmethod
    def _claim(name: str, used: dict[str, int]) -> str:
        if not isinstance(name, str) or not name or name in used:
            raise Error(
                f"The name {name!r} is {'already in use' if name and isinstance(name, str) else 'not text'}. Choose another."
            )
        used[name] = 0
        return name

    @staticmethod
    def _fresh(wanted: str, used: dict[str, int]) -> str:
        name = wanted
        while name in used:
            used[wanted] += 1
            name = f"{wanted}_{used[wanted]}"
        used[name] = 0
        return name

    def _blocks(self) -> Iterator[Block]:
        block: Block | None = self._block
        while block:
            yield block
            block = block.outer

    def _use(self, value: Var) -> Var:
        blocks = list(self._blocks())
        if value._block not in blocks:
            why = "belongs to another builder" if value._builder is not self else "is not visible here"
            raise Error(
                f"{value.name!r} {why}. A body must return its values, and a function must be passed them."
            )
        for block in blocks[: blocks.index(value._block)]:
            block.captured[value] = None
        return value

    def _input(self, given: Any, position: int, siblings: Sequence[Any], schema: Schema | None) -> Var | None:
        if given is None or isinstance(given, Var):
            return given if given is None else self._use(given)
        return self._use(
            self.weight(
                literals.literal_array(given, position, siblings, schema) if is_literal(given) else given
            )
        )

    def _operator(self, domain: str, op_type: str) -> Callable[..., Any]:
        schema = find_schema(op_type, domain, self._opsets[domain])
        if schema is None and domain in operator_names():
            raise Error(" ".join(usage.unknown_operator(op_type, domain, self._opsets[domain])[1:]))

        def make(
            *inputs: Any,
            name: str | None = None,
            outputs: int | Sequence[str] | None = None,
            **attributes: Any,
        ) -> Any:
            graph = self._block.graph
            counts = len(graph.node), len(self._main.graph.initializer)
            try:
                given = [self._input(each, at, inputs, schema) for at, each in enumerate(inputs)]
                return self._add(domain, op_type, schema, given, attributes, name, outputs)
            except Error:
                # In a notebook the line is mended and run again, and must leave nothing behind.
                del graph.node[counts[0] :], self._main.graph.initializer[counts[1] :]
                raise

        make.__doc__ = f"{signature(schema)}\n{schema.doc}" if schema else None
        return make

    def _add(
        self,
        domain: str,
        op_type: str,
        schema: Schema | None,
        inputs: list[Var | None],
        attributes: dict[str, Any],
        name: str | None,
        outputs: int | Sequence[str] | None,
    ) -> Any:
        knowns = [None if each is None else each._known for each in inputs]
        node = NodeProto(
            op_type=op_type,
            domain=domain or None,
            input=["" if each is None else each.name for each in inputs],
        )
        used, returned = dict.fromkeys(each for each in inputs if each is not None), None
        for key, value in attributes.items():
            if inspect.isfunction(value) or isinstance(value, functools.partial):
                block = self._trace(
                    value, literals.body_inputs(op_type, knowns, attributes), Block(self._block), key
                )
                node.attribute.append(make_attribute(key, block.graph, schema))
                used, returned = used | block.captured, len(block.graph.output)
            elif value is not None:
                node.attribute.append(make_attribute(key, value, schema))
        for tensor in (each for attribute in node.attribute for each in attribute_tensors(attribute)):
            lift(tensor, self._lifted)
        wanted = (
            literals.output_count(op_type, schema, knowns, attributes, returned)
            if outputs is None
            else outputs
        )
        named = (
            [None] * wanted
            if isinstance(wanted, int)
            else [wanted]
            if isinstance(wanted, str)
            else list(wanted)
        )
        node.output.extend(f"\0{at}" for at in range(len(named)))
        if schema and (misuse := next(usage.misuses(node, schema), None)):
            raise Error(" ".join(misuse[1:]))
        results = self._try(node, list(used), schema)
        node.name = (
            self._claim(self._path(name), self._nodes)
            if name
            else self._fresh(self._path(op_type), self._nodes)
        )
        node.output[:] = [
            self._claim(each, self._values) if each else self._fresh(f"{node.name}_output", self._values)
            for each in named
        ]
        self._block.graph.node.append(node)
        made = tuple(
            Var(self, self._block, each, known) for each, known in zip(node.output, results, strict=True)
        )
        return made[0] if len(made) == 1 else made

    def _try(self, node: NodeProto, used: list[Var], schema: Schema | None) -> list[Known]:
        graph = GraphProto(
            node=[node], input=[helper.make_empty_tensor_value_info(each.name) for each in used]
        )
        model = self._model(
            graph, with_functions=schema is None or any(each.HasField("g") for each in node.attribute)
        )
        try:
            results, self._names, conflict = worker.call(
                try_node,
                model.SerializeToString(),
                [each._known for each in used],
                self._names,
                self._call.SerializeToString(),
            )
        except CrashError as crash:
            conflict = f"onnx crashed ({crash.cause}) on these inputs and attributes of {node.op_type}."
        if conflict:
            raise Error(f"{conflict} The signature is {signature(schema)}." if schema else conflict)
        return results

    def _trace(self, body: Callable[..., Any], inputs: Sequence[Known], block: Block, name: str) -> Block:
        try:
            labels = list(inspect.signature(body).bind(*inputs).arguments)
        except TypeError:
            raise Error(
                f"The function for {name} must take {len(inputs)} arguments here, and takes {inspect.signature(body)}."
            ) from None
        labels = [*labels, *labels[-1:] * len(inputs)]
        given = [
            Var(self, block, self._fresh(label, self._values), known)
            for label, known in zip(labels, inputs, strict=False)
        ]
        before, self._block, block.graph.name = self._block, block, name
        try:
            returned = body(*given)
            if returned is None:
                raise Error(f"The function for {name} returned nothing. Return its outputs.")
            results: list[Var] = []
            for each in returned if isinstance(returned, tuple | list) else [returned]:
                # Runtimes want each output of a body to be made by a node of that body, and to be distinct.
                is_own = isinstance(each, Var) and each._block is block and each not in {*given, *results}
                results.append(
                    each if is_own else self.op.Identity(np.array(each) if isinstance(each, bool) else each)
                )
        finally:
            self._block = before
        for infos, values in ((block.graph.input, given), (block.graph.output, results)):
            for value in values:
                # A carried value may change its shape from pass to pass; a scalar stays one.
                known = (
                    value._known
                    if value._known.shape == () and value in set(given[:2])
                    else without_shapes(value._known)
                )
                infos.append(typed_info(value.name, known.type_proto()))
        return block

    def _define(
        self,
        domain: str,
        op_type: str,
        body: Callable[..., Any],
        inputs: list[Var | None],
        attributes: dict[str, Any],
    ) -> None:
        references = {key: AttributeReference(key) for key in attributes}
        outer = {each.name: each for each in self._call.attribute}
        call = NodeProto()
        for key, value in attributes.items():
            call.attribute.append(
                outer[value.name]
                if isinstance(value, AttributeReference)
                else make_attribute(key, value, None)
            )
            call.attribute[-1].name = key
        before, self._call, self._scope = (self._call, self._scope), call, []
        try:
            knowns = [Known() if each is None else each._known._replace(contents=None) for each in inputs]
            graph = self._trace(
                functools.partial(body, **references), knowns, Block(None, is_function=True), op_type
            ).graph
        finally:
            self._call, self._scope = before
        kinds = {each.name: each.type for each in call.attribute}
        for attribute in (each for node in graph.node for each in node.attribute if each.ref_attr_name):
            if attribute.type not in (AttributeProto.UNDEFINED, kinds[attribute.ref_attr_name]):
                wanted = AttributeProto.AttributeType.Name(attribute.type)
                raise Error(
                    f"Attribute {attribute.ref_attr_name!r} of {op_type} must be {wanted}. For a float, write 1.0, not 1."
                )
            attribute.type = kinds[attribute.ref_attr_name]
        takes, gives = ([each.name for each in side] for side in (graph.input, graph.output))
        imports = [helper.make_opsetid(*each) for each in self._opsets.items()]
        self._functions[domain, op_type] = helper.make_function(
            domain,
            op_type,
            takes,
            gives,
            graph.node,
            imports,
            list(attributes),
            doc_string=inspect.getdoc(body),
        )
