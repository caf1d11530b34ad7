"""Keeps a reply within the caller's budget: texts are shortened before hits are dropped."""

from collections.abc import Callable
from functools import cache, cached_property
from json.encoder import encode_basestring
from typing import Any

from erstwhile.model.replies import Reply, compact, shorten

Cut = Callable[[str, int], str]

_NESTING = (dict, list)
_SHORTEST_TEXT, _READABLE_TEXT = 80, 160
_FOLDED = ("history", "newer", "claims", "disputed_by")


def fit(build: Callable[[int], Reply], count: int, max_chars: int, cut: Cut = shorten) -> Reply:
    """The fullest reply that fits. `build(n)` gives the reply with its first `n` of `count` items."""
    whole = _Measured(build(count))
    if whole.length <= max_chars:
        return whole.reply
    crowded = not whole.fits(max_chars, _READABLE_TEXT, cut)

    @cache
    def first(items: int) -> _Measured:
        return _Measured((_thinned(build(items)) if crowded else build(items)) | {"truncated": True})

    def can_hold(items: int) -> bool:
        return first(items).fits(max_chars, _SHORTEST_TEXT, cut)

    kept = first(count if can_hold(count) else _largest(0, count, can_hold))
    size = _largest(_SHORTEST_TEXT, max_chars, lambda size: kept.fits(max_chars, size, cut))
    return _with_texts(kept.reply, size, cut)  # type: ignore[no-any-return]


class _Measured:
    """Tells whether a reply would fit with shorter texts, without writing it out again."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.length = len(compact(reply))

    @cached_property
    def _texts(self) -> list[str]:
        return _texts_in(self.reply)

    def fits(self, max_chars: int, size: int, cut: Cut) -> bool:
        long = [text for text in self._texts if len(text) > size]
        # A cut text has `size` characters at most. What more it saves is worked out only while that matters.
        excess = self.length - max_chars - sum(len(text) - size for text in long)
        for text in long:
            if excess <= 0:
                break
            excess -= _length(text) - _length(cut(text, size)) - (len(text) - size)
        return excess <= 0


def _length(text: str) -> int:
    return len(encode_basestring(text))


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


def _texts_in(value: Reply | list[Any]) -> list[str]:
    text = isinstance(value, dict) and value.get("text")
    texts = [text] if isinstance(text, str) else []
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, _NESTING):
            texts += _texts_in(item)
    return texts


def _with_texts(value: Any, size: int, cut: Cut) -> Any:
    if isinstance(value, list):
        return [_with_texts(item, size, cut) for item in value]
    if not isinstance(value, dict):
        return value
    shorter = {name: _with_texts(item, size, cut) for name, item in value.items() if isinstance(item, _NESTING)}
    if isinstance(text := value.get("text"), str):
        shorter["text"] = cut(text, size)
    return value | shorter
