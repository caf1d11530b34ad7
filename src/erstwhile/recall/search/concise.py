"""Chooses the hits of a concise search: the best whole, and none of the poor ones.

A few whole hits answer more questions than many short ones of the same total size.
"""

from collections.abc import Sequence
from dataclasses import replace

from erstwhile.model.replies import compact
from erstwhile.model.requests.reads import Search
from erstwhile.recall.budget import Cut
from erstwhile.recall.hits import Hit, PassageHit, ProposalHit, ShortPassage

_USUAL_CHARS = 6_400
_POOR_SHARE = 0.5  # of the best score
_GOOD_SCORE = 5.0  # never poor, however far an exact match is ahead
_LEADING_HITS = 2
_REMINDER_CHARS = 40
_SHORT_CHARS = 300
_GLIMPSE_CHARS = 200
_NEAREST_CHARS = 1_000  # for all the hits of a search that found nothing good


def best_hits(hits: Sequence[Hit], request: Search, cut: Cut, *, is_weak: bool) -> tuple[Hit, ...]:
    """Return the first hits, as many as are worth their characters.

    A caller who sets `limit` or `max_chars` has said how much they want, and a listing has no poor hits.
    """
    if not request.query:
        return tuple(_trimmed(hits, cut, leading=0))
    defaults = Search()
    has_own_size = request.limit > defaults.limit or request.max_chars > defaults.max_chars
    room = request.max_chars if has_own_size else min(_USUAL_CHARS, request.max_chars)
    if is_weak and not has_own_size:
        return _first_within([_glimpse(hit, cut) for hit in hits], _NEAREST_CHARS)
    return _first_within(_trimmed(_without_poor(hits), cut, leading=_LEADING_HITS), room)


def _without_poor(hits: Sequence[Hit]) -> list[Hit]:
    scores = [hit.score or 0 for hit in hits if not isinstance(hit, ProposalHit)]
    least = min(_POOR_SHARE * max(scores, default=0), _GOOD_SCORE)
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
    return replace(hit.thinned(), text=cut(hit.text, _GLIMPSE_CHARS))


def _trimmed(hits: Sequence[Hit], cut: Cut, *, leading: int) -> list[Hit]:
    """Say nothing twice, and shorten what stands under all hits but the `leading` first."""
    trimmed = []
    shown: set[str] = set()  # the passages whose whole text stands above
    mentioned: set[str] = set()
    sources: set[str] = set()
    for place, hit in enumerate(hits):
        if hit.id in shown:
            continue
        if isinstance(hit, PassageHit):
            is_leading = place < leading
            hit = _without_repeated_code(hit)
            hit = replace(
                hit,
                project="" if hit.source in sources else hit.project,
                locator="" if hit.step else hit.locator,
                continued=hit.continued if is_leading else (),
                before=_short(hit.before, mentioned, cut),
                then=_short(hit.then, mentioned, cut, keeps_answer=is_leading),
                later=_short(hit.later, mentioned, cut),
                files=hit.files if is_leading else (),
                more_files=hit.more_files if is_leading else None,
            )
            sources.add(hit.source)
            under = (*hit.continued, *hit.before, *hit.then, *hit.later)
            mentioned.update([hit.id, *(passage.id for passage in under)])
            shown.update(passage.id for passage in under if "…" not in passage.text)
        trimmed.append(hit)
    return trimmed


def _without_repeated_code(hit: PassageHit) -> PassageHit:
    """Drop from the passages under a hit the words on code that the hit itself has. They keep their labels."""

    def reduced(passages: Sequence[ShortPassage]) -> tuple[ShortPassage, ...]:
        return tuple(
            replace(passage, code=tuple(words for words in passage.code if words not in hit.code))
            for passage in passages
        )

    if not hit.code:
        return hit
    return replace(
        hit,
        continued=reduced(hit.continued),
        before=reduced(hit.before),
        then=reduced(hit.then),
        later=reduced(hit.later),
    )


def _short(
    passages: Sequence[ShortPassage], mentioned: set[str], cut: Cut, *, keeps_answer: bool = False
) -> tuple[ShortPassage, ...]:
    """Shorten the passages under a hit. Of one that was mentioned above, a few words are enough."""
    short = []
    for passage in passages:
        if passage.id in mentioned:
            short.append(replace(passage, text=cut(passage.text, _REMINDER_CHARS)))
        elif keeps_answer and not passage.step:
            short.append(passage)
        else:
            short.append(replace(passage, text=cut(passage.text, _SHORT_CHARS)))
    return tuple(short)
