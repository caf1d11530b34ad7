"""Keeps a reply within the caller's budget: texts are shortened before hits are dropped."""

from collections.abc import Callable
from typing import Any

from erstwhile.model.replies import Reply, compact, shorten

_SHORTEST_TEXT, _READABLE_TEXT = 80, 160
_FOLDED = ("history", "newer", "claims", "disputed_by")


def fit(build: Callable[[int], Reply], count: int, max_chars: int, cut: Callable[[str, int], str] = shorten) -> Reply:
    """The fullest reply that fits. `build(n)` gives the reply with its first `n` of `count` items."""
    whole = build(count)
    if len(compact(whole)) <= max_chars:
        return whole

    def trimmed(items: int, size: int) -> Reply:
        return _with_texts(_thinned(build(items)) if crowded else build(items), size, cut) | {"truncated": True}  # type: ignore[no-any-return]

    def fits(items: int, size: int) -> bool:
        return len(compact(trimmed(items, size))) <= max_chars

    crowded = len(compact(_with_texts(whole, _READABLE_TEXT, cut))) > max_chars
    kept = _largest(0, count, lambda items: fits(items, _SHORTEST_TEXT))
    return trimmed(kept, _largest(_SHORTEST_TEXT, max_chars, lambda size: fits(kept, size)))


def _largest(low: int, high: int, holds: Callable[[int], bool]) -> int:
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if holds(middle) else (low, middle - 1)
    return low


def _thinned(reply: Reply) -> Reply:
    """What is folded under a hit gives way before the hits do, but never all of it: the old must not come alone."""

    def thin(hit: Reply) -> Reply:
        first = {name: hit[name][0] for name in _FOLDED if name in hit}
        return hit | {name: [{key: one[key] for key in ("id", "text", "status", "at")}] for name, one in first.items()}

    return reply | {"results": [thin(hit) for hit in reply["results"]]} if "results" in reply else reply


def _with_texts(value: Any, size: int, cut: Callable[[str, int], str]) -> Any:
    if isinstance(value, list):
        return [_with_texts(item, size, cut) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: cut(item, size) if name == "text" and isinstance(item, str) else _with_texts(item, size, cut)
        for name, item in value.items()
    }
