"""Chooses the hits of a concise search: the best whole, and none of the poor ones.

A few whole hits answer more questions than many short ones of the same total size.
"""

from collections.abc import Sequence
from dataclasses import replace

from erstwhile.model.replies import compact
from erstwhile.model.requests.reads import Search
from erstwhile.recall.budget import Cut
from erstwhile.recall.hits import Hit, PassageHit, ProposalHit, ShortPassage

_USUAL_CHARS = 6_000
_POOR_SHARE = 0.5  # of the best score
_HITS_WITH_FILES = 2
_SHORT_CHARS = 200
_NEAREST_CHARS = 1_000  # for all the hits of a search that found nothing good


def best_hits(hits: Sequence[Hit], request: Search, cut: Cut, *, is_weak: bool) -> tuple[Hit, ...]:
    """Return the first hits, as many as are worth their characters.

    A caller who sets `limit` or `max_chars` has said how much they want, and a listing has no poor hits.
    """
    if not request.query:
        return tuple(_trimmed(hit, hits, cut, is_leading=False) for hit in hits)
    defaults = Search()
    has_own_size = request.limit > defaults.limit or request.max_chars > defaults.max_chars
    room = request.max_chars if has_own_size else min(_USUAL_CHARS, request.max_chars)
    if is_weak and not has_own_size:
        return _first_within([_glimpse(hit, cut) for hit in hits], _NEAREST_CHARS)
    good = _without_poor(hits)
    trimmed = [_trimmed(hit, good[:place], cut, is_leading=place < _HITS_WITH_FILES) for place, hit in enumerate(good)]
    return _first_within(trimmed, room)


def _without_poor(hits: Sequence[Hit]) -> list[Hit]:
    scores = [hit.score or 0 for hit in hits if not isinstance(hit, ProposalHit)]
    least = _POOR_SHARE * max(scores, default=0)
    return [hit for hit in hits if isinstance(hit, ProposalHit) or (hit.score or 0) >= least]


def _first_within(hits: Sequence[Hit], room: int) -> tuple[Hit, ...]:
    """Return the first hits that fit, and always one."""
    kept: list[Hit] = []
    for hit in hits:
        room -= len(compact(hit.as_reply("concise")))
        if kept and room < 0:
            break
        kept.append(hit)
    return tuple(kept)


def _glimpse(hit: Hit, cut: Cut) -> Hit:
    """Return just enough of a hit to see that it is not the answer."""
    if isinstance(hit, PassageHit):
        hit = replace(hit, before=(), then=(), later=())
    return replace(hit.thinned(), text=cut(hit.text, _SHORT_CHARS))


def _trimmed(hit: Hit, above: Sequence[Hit], cut: Cut, *, is_leading: bool) -> Hit:
    """Shorten what stands under a hit, and leave out of it what the hits above have shown."""
    if not isinstance(hit, PassageHit):
        return hit
    shown = {other.id for other in above}

    def short(passages: tuple[ShortPassage, ...]) -> tuple[ShortPassage, ...]:
        return tuple(replace(one, text=cut(one.text, _SHORT_CHARS)) for one in passages if one.id not in shown)

    hit = replace(hit, before=short(hit.before), later=short(hit.later))
    if is_leading:
        return hit
    return replace(hit, then=short(hit.then), files=(), more_files=None)
