"""What the columns of a table of features are, from the inputs and the preprocessing that lead to it."""

from typing import NamedTuple

from onnx_explorer.model.graph import Node, Value
from onnx_explorer.patterns.small_constants import small_constant
from onnx_explorer.wording import text

_MOST_COLUMNS = 100_000
_MOST_STEPS = 40
_KEEPING = ("Identity", "Cast", "Imputer")
# A threshold after one of these is not in the input's own units, so the name says so.
_CHANGING = {"Scaler": "scaled", "Normalizer": "normalised", "Binarizer": "binarised"}
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")


class _Columns(NamedTuple):
    """The names along the last axis. Any axes between the rows and that one have size 1."""

    names: list[str]
    rank: int


def feature_names(table: Value | None) -> list[str]:
    """Such as `age`, `scaled X[3]` or `is(colour, red)`. Empty unless the graph tells every column."""
    columns = _Reader().columns(table, _MOST_STEPS)
    return columns.names if columns else []


class _Reader:
    def __init__(self) -> None:
        self._known: dict[Value, _Columns | None] = {}

    def columns(self, value: Value | None, steps: int) -> _Columns | None:
        if value is None or not steps:
            return None
        if value not in self._known:
            found = self._made_by(value.producer, steps - 1) if value.producer else _of_input(value)
            self._known[value] = found if found and len(found.names) <= _MOST_COLUMNS else None
        return self._known[value]

    def _made_by(self, node: Node, steps: int) -> _Columns | None:
        if node.callee:
            return None
        if node.op_type == "DictVectorizer":
            return _Columns(_listed(node, "string_vocabulary", "int64_vocabulary"), 2)
        if node.op_type in ("Concat", "FeatureVectorizer"):
            return _joined(node, [self.columns(value, steps) for value in node.inputs])
        source = self.columns(node.input_at(0), steps)
        return source and _after(node, source)


def _of_input(value: Value) -> _Columns | None:
    shape = value.shape
    if value.origin != "input" or shape is None or len(shape) != 2:
        return None
    count = shape[1]
    if not isinstance(count, int) or count > _MOST_COLUMNS:
        return None
    if count == 1:
        return _Columns([value.name], 2)
    return _Columns([f"{value.name}[{column}]" for column in range(count)], 2)


def _listed(node: Node, strings: str, ints: str) -> list[str]:
    written = node.written_attributes().get(strings)
    if written and written.strings:
        return list(map(text, written.strings))
    return list(map(str, node.ints_attribute(ints)))


def _joined(node: Node, given: list[_Columns | None]) -> _Columns | None:
    parts = [part for part in given if part]
    if not parts or len(parts) < len(given):
        return None
    widths = [len(part.names) for part in parts]
    if node.op_type == "Concat":
        rank = parts[0].rank
        is_side_by_side = rank > 1 and node.int_attribute("axis", 0) in (-1, rank - 1)
    else:
        rank = 2
        is_side_by_side = node.ints_attribute("inputdimensions") == widths
    if not is_side_by_side or sum(widths) > _MOST_COLUMNS:
        return None
    return _Columns([name for part in parts for name in part.names], rank)


def _after(node: Node, source: _Columns) -> _Columns | None:
    """What a node makes of the columns of its first input."""
    operator = node.op_type
    if operator in _KEEPING:
        return source
    if operator in _CHANGING:
        return _changed(source, _CHANGING[operator])
    if operator in _ARITHMETIC and _has_a_number_a_column(node.input_at(1), source):
        return _changed(source, "scaled")
    if operator == "OneHotEncoder" and len(source.names) == 1:
        categories = _listed(node, "cats_strings", "cats_int64s")
        return _Columns([f"is({source.names[0]}, {each})" for each in categories], source.rank + 1)
    if operator == "LabelEncoder":
        return _changed(source, "encoded")
    if operator == "Reshape":
        shape = small_constant(node.input_at(1))
        if shape is not None and shape.tolist() == [-1, len(source.names)]:
            return source._replace(rank=2)
    if operator in ("ArrayFeatureExtractor", "Gather"):
        return _picked(node, source)
    return None


def _changed(source: _Columns, word: str) -> _Columns:
    return source._replace(names=[f"{word} {name.removeprefix(f'{word} ')}" for name in source.names])


def _has_a_number_a_column(operand: Value | None, source: _Columns) -> bool:
    if operand is None or operand.constant is None:
        return False
    count = len(source.names)
    return source.rank == 2 and list(operand.constant.dims) in ([], [1], [count], [1, count])


def _picked(node: Node, source: _Columns) -> _Columns | None:
    indices = small_constant(node.input_at(1), _MOST_COLUMNS)
    if indices is None or indices.dtype.kind != "i" or indices.ndim > 1 or source.rank < 2:
        return None
    rank = source.rank
    if node.op_type == "Gather":
        if node.int_attribute("axis", 0) not in (-1, rank - 1):
            return None
        rank += indices.ndim - 1
    chosen = indices.reshape(-1).tolist()
    if not all(-len(source.names) <= index < len(source.names) for index in chosen):
        return None
    return _Columns([source.names[index] for index in chosen], rank)
