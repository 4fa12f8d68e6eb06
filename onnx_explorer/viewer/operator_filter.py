"""Which operators the operator browser lists."""

from dataclasses import dataclass

from onnx_explorer.operators.definition import Operator
from onnx_explorer.operators.reference import Catalogue


@dataclass(frozen=True)
class OperatorFilter:
    """Every word of `query` must be in an operator's name or documentation. No `domain` means any."""

    query: str = ""
    domain: str | None = None
    only_runnable: bool = False

    def names_in(self, catalogue: Catalogue) -> list[str]:
        """The keys of the operators that pass: one named exactly so, then those with the words in their names."""
        words = self.query.lower().split()

        def rank(key: str) -> int:
            name = catalogue[key].name.lower()
            if words == [name]:
                return 0
            if all(word in name for word in words):
                return 1
            return 2

        return sorted(
            (key for key, operator in catalogue.items() if self._passes(key, operator, words)), key=rank
        )

    def _passes(self, key: str, operator: Operator, words: list[str]) -> bool:
        if self.domain not in (None, operator.domain_name):
            return False
        if self.only_runnable and not operator.runs:
            return False
        return all(word in key.lower() or word in operator.doc.lower() for word in words)


def domains_in(catalogue: Catalogue) -> list[str]:
    return list(dict.fromkeys(operator.domain_name for operator in catalogue.values()))
