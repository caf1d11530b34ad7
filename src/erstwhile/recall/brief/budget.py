"""Shares a brief's budget among its sections, so that a long one can't starve the rest."""

from collections import defaultdict
from dataclasses import replace

from erstwhile.model.replies import ReplyRecord, compact, shorten
from erstwhile.recall.brief.items import BriefReply, Item, LastTurn, Sections

# Rules come before all else. A conversation is a request and an answer, and a decision comes with its reasons.
_WEIGHTS = {"rules": 8.0, "open": 2.0, "conversations": 4.0, "commits": 0.5, "decisions": 2.0, "related": 0.5}
# In these, what the owner has said or approved is an instruction, and takes little from its section's share.
_GUIDING_SECTIONS = ("rules", "decisions", "preferences", "lessons")
_OWNERS_COST = 0.25
_TEXT_SIZES = (2_000, 1_200, 800, 600, 450, 320, 240, 180, 140)
_SHORTEST_TEXT = 70
_LEADING_ITEMS = 3
_TRUNCATED_CHARS = len(compact({"truncated": True}))


def fill(head: BriefReply, sections: Sections, max_chars: int) -> BriefReply:
    """Return `head` with as much of the sections as fits in `max_chars`.

    Each section lists its items best first. The one that has spent least of its share is served next.
    """
    sections = {name: items for name, items in sections.items() if items}
    head = _head_within(head, max_chars - _TRUNCATED_CHARS)
    room = max_chars - _length(replace(head, truncated=True))
    text_size = _text_size(sections, room)
    kept: Sections = {name: [] for name in sections}
    spent: dict[str, float] = defaultdict(float)
    waiting = list(sections)
    while waiting:
        name = min(waiting, key=lambda section: spent[section] / _weight(section))
        heading_chars = 0 if kept[name] else len(compact({name: []}))
        unserved_weight = sum(_weight(other) for other in waiting if not kept[other] and other != name)
        fair_share = room * _weight(name) / (_weight(name) + unserved_weight)
        next_item = sections[name][len(kept[name])]
        item = _fitted(next_item, text_size, fair_share - heading_chars)
        cost = heading_chars + _length(item) + 1
        if cost > room:
            waiting.remove(name)
            continue
        kept[name].append(item)
        room -= cost
        spent[name] += cost * _OWNERS_COST if name in _GUIDING_SECTIONS and _is_reviewed(item) else cost
        if len(kept[name]) == len(sections[name]):
            waiting.remove(name)
    shown = {name: items for name, items in kept.items() if items}
    return replace(head, sections=shown, truncated=kept != sections)


def _length(record: ReplyRecord) -> int:
    return len(compact(record.as_reply()))


def _weight(section: str) -> float:
    return _WEIGHTS.get(section, 1.0)


def _is_reviewed(item: Item | LastTurn) -> bool:
    return "unreviewed" not in item.labels and "untrusted" not in item.labels


def _head_within(head: BriefReply, room: int) -> BriefReply:
    """Shorten the longest of the head's texts, again and again, until the head fits."""
    while _length(head) > room:
        texts = {name: getattr(head, name) for name in ("topic", "project", "hint", "notice")}
        longest = max(texts, key=lambda name: len(compact(texts[name])))
        texts[longest] = shorten(texts[longest], len(texts[longest]) * 9 // 10)
        head = replace(head, **texts)
    return head


def _text_size(sections: Sections, room: int) -> int:
    """Return the longest size for texts that leaves room for the leading items of every section."""
    for size in _TEXT_SIZES:
        if size * 8 > room:
            continue
        leading = {name: [item.cut(size) for item in items[:_LEADING_ITEMS]] for name, items in sections.items()}
        if _length(BriefReply(sections=leading)) <= room:
            return size
    return _TEXT_SIZES[-1]


def _fitted(item: Item | LastTurn, text_size: int, room: float) -> Item | LastTurn:
    """Return the fullest form of an item that fits in `room`, or else its barest."""
    for size in (text_size, _SHORTEST_TEXT):
        form = item.cut(size)
        if _length(form) < room:
            return form
    return item.bare().cut(_SHORTEST_TEXT)
