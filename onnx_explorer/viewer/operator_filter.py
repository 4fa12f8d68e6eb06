"""Which operators the operator browser lists."""

import re
from dataclasses import dataclass
from enum import IntEnum, auto

from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.reference import Catalogue

_LIBRARY_PREFIX = re.compile(r"^((torch|nn|functional|f|np|numpy|aten|onnx)(\.|::))+")
# What NumPy and PyTorch call an operator, where its own name would not be found from that.
_OTHER_NAMES = {
    "Clip": ("clamp", "relu6"),
    "Concat": ("cat", "concatenate", "stack"),
    "Expand": ("broadcastto",),
    "Gather": ("embedding", "take", "indexselect"),
    "GatherElements": ("takealongaxis",),
    "Gemm": ("linear", "addmm", "dense"),
    "MatMul": ("bmm", "dot"),
    "Range": ("arange",),
    "Reshape": ("view",),
    "Resize": ("interpolate",),
    "Split": ("chunk",),
    "Swish": ("silu",),
    "Tile": ("repeat",),
    "Transpose": ("permute", "swapaxes"),
    "Trilu": ("tril", "triu"),
    "Unsqueeze": ("expanddims",),
    "Where": ("maskedfill",),
    "Cast": ("astype",),
    "AveragePool": ("avgpool",),
}


class _Match(IntEnum):
    """The best first."""

    NAME = auto()
    OTHER_NAME = auto()
    START_OF_NAME = auto()
    PART_OF_NAME = auto()
    DEFINITION = auto()


@dataclass(frozen=True)
class OperatorFilter:
    """Every word of `query` must be in an operator's name or definition. No `domain` means any."""

    query: str = ""
    domain: str | None = None
    only_runnable: bool = False

    def names_in(self, catalogue: Catalogue) -> list[str]:
        """The keys of the operators that pass, those that match by name first."""
        query = _LIBRARY_PREFIX.sub("", self.query.strip().lower())
        matches = {}
        for key, operator in catalogue.items():
            match = _match(query, operator)
            if match is not None and self._allows(operator):
                matches[key] = match
        return sorted(matches, key=matches.__getitem__)

    def _allows(self, operator: Operator) -> bool:
        return self.domain in (None, operator.domain_name) and (operator.runs or not self.only_runnable)


def _match(query: str, operator: Operator) -> _Match | None:
    if not query:
        return _Match.NAME
    name = operator.name.lower()
    full_name = _letters(operator.domain_name) + name
    wanted = re.sub(r"(?<=[a-z]{3})[123]d$", "", _letters(query))  # One Conv serves for conv1d and conv2d.
    if wanted in (name, full_name):
        return _Match.NAME
    if wanted in _OTHER_NAMES.get(operator.name, ()):
        return _Match.OTHER_NAME
    if wanted and name.startswith(wanted):
        return _Match.START_OF_NAME
    if wanted and all(part in name for part in re.findall(r"[^\W_]+", query)):
        return _Match.PART_OF_NAME
    schema = operator.schema
    parts = [*schema.attributes, *(each.name for each in (*schema.inputs, *schema.outputs))]
    definition = " ".join([f"{operator.domain}.{name}", *parts, schema.doc or ""]).lower()
    if all(word in definition for word in query.split()):
        return _Match.DEFINITION
    return None


def _letters(words: str) -> str:
    """`top_k` and `top k` as `topk`."""
    return re.sub(r"[\W_]", "", words)


def domains_in(catalogue: Catalogue) -> list[str]:
    return list(dict.fromkeys(operator.domain_name for operator in catalogue.values()))
