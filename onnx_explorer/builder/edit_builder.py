"""The builder that `ox.edit.replace` and `ox.edit.insert` hand to the user's function."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from onnx import TypeProto

from onnx_explorer.builder.attribute_protos import ElementType
from onnx_explorer.builder.builder import Builder
from onnx_explorer.builder.extension import Extension
from onnx_explorer.builder.operator_namespace import Operator
from onnx_explorer.builder.var import Var
from onnx_explorer.errors import Error, NotFoundError
from onnx_explorer.model.graph import Value
from onnx_explorer.model.model import Model
from onnx_explorer.model.schemas import first_version
from onnx_explorer.model.value_types import Dim
from onnx_explorer.patterns.idioms.idiom_settings import settings_of
from onnx_explorer.patterns.idioms.recognition import idioms_among
from onnx_explorer.patterns.matching.matches import Match
from onnx_explorer.wording import listing


class OpsetTooOldError(Error):
    """An operator came after the opset of the graph that it is for."""

    def __init__(self, op_type: str, opset: int, needed: int) -> None:
        super().__init__(f"{op_type} needs opset {needed}, and the model has {opset}.")
        self.op_type = op_type
        self.needed = needed


class _Settings(dict[str, object]):
    def __missing__(self, name: str) -> NoReturn:
        message = f"No {name!r} can be told for this match. It has: {listing(self) or 'no settings'}."
        if name == "axis" and self:
            message += " Its mean is not known to be over the last axes, as the operator's is."
        raise NotFoundError(f"{message} Return None to leave it, or look at b.match.nodes.")


class EditBuilder(Builder):
    """A builder inside a model. Its operators also take that model's `Value`s.

    In `replace`, `match` is what is being replaced, and `weights` are the weights and constants that it takes.
    """

    INTERFACE = ("input", "weight", "op", "domain", "scope", "function", "match", "weights", "settings")

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._construction = self.extension = Extension(model, self.op)
        self.match: Match | None = None
        self.weights: tuple[Value, ...] = ()
        self.operators_used: set[tuple[str, str]] = set()  # by domain and name

    @property
    def settings(self) -> Mapping[str, object]:
        """Of the match's idiom, however it is spelt.

        A norm has `scale` and `bias` (each a `Value`, or None), `epsilon` and `axis`. A GELU has `approximate`.
        """
        idioms = idioms_among(self.match.nodes) if self.match else []
        if len(idioms) != 1:
            raise Error("b.settings is for a match with one idiom in it. Use b.weights and b.match.nodes.")
        (idiom,) = idioms
        shape = self.extension.known(idiom.inputs[0]).shape if idiom.inputs else None
        return _Settings(settings_of(idiom, None if shape is None else len(shape)))

    def input(self, name: str, dtype: ElementType | TypeProto = "float32", shape: Sequence[Dim] = ()) -> Var:
        """A new input of the model. With the name of one that it has, that one gets this type."""
        extension = self.extension
        if not extension.host.outermost.is_main:
            raise Error("A function cannot see the model's inputs. Use ox.edit.inline_functions first.")
        holder = extension.model.graph.values_by_name.get(name) if isinstance(name, str) else None
        if holder and holder.origin != "input":
            raise Error(f"The name {name!r} is already in use. Choose another.")
        made = super().input(name, dtype, shape)
        made.name = extension.main.proto.input[-1].name = (
            name  # It is never numbered: callers feed it by name.
        )
        return made

    def weight(self, values: object, name: str | None = None) -> Var:
        """A stored tensor. One of the model's values is not copied, but is given Python's operators."""
        if isinstance(values, Value):
            return self.extension.borrow(values)
        return super().weight(values, name)

    def output(self, *_arguments: object, **_keywords: object) -> NoReturn:
        raise Error("An edit keeps the model's outputs. Return the new value from your function.")

    def build(self) -> NoReturn:
        raise Error("The edit builds the model. Return the new value from your function.")

    def _operator(self, domain: str, op_type: str) -> Operator:
        # ONNX Runtime has a LayerNormalization of its own for old opsets, which would make the model invalid.
        opset, first = self.extension.opsets[domain], first_version(op_type, domain)
        if not domain and first is not None and first > opset:
            raise OpsetTooOldError(op_type, opset, first)
        self.operators_used.add((domain, op_type))
        return super()._operator(domain, op_type)
