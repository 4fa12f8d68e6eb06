"""The families of operators, such as linear layers and activations."""

import functools
import re
from typing import Literal, TypeAlias

from onnx_explorer.model.graph import Node

Family: TypeAlias = Literal[
    "linear",
    "activation",
    "normalisation",
    "reduction",
    "arithmetic",
    "movement",
    "quantisation",
    "control",
    "other",
]

# The first match wins. Patterns, not lists, so that vendors' variants fall in with their kin.
_PATTERNS: dict[Family, str] = {
    "control": r"^(If|Loop|Scan|SequenceMap)$",
    "linear": r"Conv|MatMul|Gemm|Einsum|LSTM|GRU|RNN|Attention|^Linear|SVM|TreeEnsemble|MoE|DFT|STFT",
    "quantisation": r"[Qq]uantize|^Cast|^BitCast",
    "normalisation": r"Norm(?!al(Like)?$)|^LRN$|^Scaler$|^Dropout$",
    "activation": r"(?i:elu|softmax)|Sigmoid|^Tanh$|^Erf$|^Soft|Swi|^Mish$|^Clip$|^Hardmax$|^Shrink$",
    "reduction": r"Pool|^Reduce|^Arg|^TopK$|^Cum|^RoiAlign$|Loss$|^NonMax",
    "movement": r"Reshape|Transpose|[Ss]queeze|Flatten|Concat|Split|Slice|Gather|Scatter|^Expand|^Tile|Pad$|Resize"
    r"|Upsample|ToSpace|ToDepth|^Identity|Sequence|^Compress|^Trilu|^OneHot|^GridSample|^Col2Im|^NonZero",
    "arithmetic": r"^(QLinear)?(Add|Sub|Mul|Div|Pow|Sqrt|Exp|Log|Neg|Abs|Mod|Sum|Mean|Min|Max|Floor|Ceil|Round"
    r"|Sign|Reciprocal|A?(?i:sin|cos|tan)h?|Where|Equal|Less.*|Greater.*|And|Or|Xor|Not|Bit.*|Is.*|Rotary.*)$",
}


@functools.lru_cache(maxsize=2048)
def family_named(op_type: str) -> Family:
    for family, pattern in _PATTERNS.items():
        if re.search(pattern, op_type):
            return family
    return "other"


def family_of(node: Node) -> Family:
    if node.callee or node.bodies:
        return "control"
    return family_named(node.op_type)
