"""Two versions of a text as one, with the words that went struck out and those that came underlined."""

import difflib
import functools
from collections.abc import Sequence

from markupsafe import Markup

from onnx_explorer.render.markup import join, muted, tag

_CONTEXT = 10  # words that are kept on each side of a change
_SHORTEST_MATCH = 3  # Fewer equal words between two changes are chance, and would chop up a sentence.
_REMOVED = "background:#e5484d33;text-decoration:line-through"
_ADDED = "background:#30a46c33;text-decoration:underline"


@functools.lru_cache(maxsize=512)
def word_diff(before: tuple[str, ...], after: tuple[str, ...]) -> Markup:
    *matches, end = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()

    def is_worth_keeping(match: difflib.Match) -> bool:
        is_at_an_end = match.a == match.b == 0 or (match.a + match.size, match.b + match.size) == end[:2]
        return is_at_an_end or match.size >= _SHORTEST_MATCH

    parts = []
    old_at = new_at = 0
    for match in (*filter(is_worth_keeping, matches), end):
        if old_at < match.a:
            parts.append(tag("del", " ".join(before[old_at : match.a]), style=_REMOVED))
        if new_at < match.b:
            parts.append(tag("ins", " ".join(after[new_at : match.b]), style=_ADDED))
        old_at, new_at = match.a + match.size, match.b + match.size
        is_last = (old_at, new_at) == end[:2]
        parts.append(_unchanged(after[match.b : new_at], is_first=not parts, is_last=is_last))
    return join(parts, " ")


def _unchanged(words: Sequence[str], is_first: bool, is_last: bool) -> Markup:
    head = () if is_first else words[:_CONTEXT]
    tail = () if is_last else words[-_CONTEXT:]
    if len(words) <= len(head) + len(tail) + _CONTEXT:
        return join(words, " ")
    return join([*head, muted("[…]"), *tail], " ")
