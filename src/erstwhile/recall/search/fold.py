"""Turns matches into hits, so that the old never passes for the current and nothing shows twice."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import count, islice
from math import prod
from typing import Any

from erstwhile.model.records import Passage, Record
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.mentions import dates_in
from erstwhile.model.time.periods import dated
from erstwhile.recall.hits import beside, locator, newer_hits, passage_hit, record_hit
from erstwhile.recall.state import merges, similar
from erstwhile.recall.state.citations import claims_citing, outdating
from erstwhile.recall.state.history import current_kin, kin, predecessors, successors
from erstwhile.recall.state.labels import awaited, disputes, overruled_by
from erstwhile.recall.state.status import standing, status_of
from erstwhile.recall.state.trust import ASSISTANTS, is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

Show = Callable[[], Reply]  # a hit is written out only if it is on the page

# What is left of a match's score. Each only ever lowers it, which lets folding stop early.
_JUST_AFTER = 0.999
_NOT_CURRENT = 0.8
_UNDATED = 0.6
_OF_ANOTHER_TIME = 0.4
# A claim stands in for a passage that it cites only if it matches nearly as well.
_NEARLY = 0.6
_GOOD = 5.0  # the score of a good match
_AWAITED = 400  # how many matches an undated claim lets pass at most
_FOLDED = 3
_ROUNDING = 0.04


@dataclass(frozen=True, slots=True)
class Match:
    record: Record
    score: float
    passage: Passage | None = None
    via: Record | None = None  # the past record that really matched
    evidence: Passage | None = None  # the cited passage that really matched
    shares: Mapping[str, float] = field(default_factory=dict)  # small preferences, which folding applies to the score
    parts: Callable[[], Reply] = dict  # what ranking made the score of

    def why(self) -> Reply:
        """The parts add up to the score."""
        parts = self.parts()
        left: float = sum(parts.values())
        for name, share in self.shares.items():
            parts[name], left = round(left * (share - 1), 2), left * share
        parts["time"] = round(self.score - left, 2) if abs(self.score - left) > _ROUNDING else 0
        return {name: part for name, part in parts.items() if part}

    def moved_to(self, record: Record, share: float = 1, **more: Any) -> "Match":
        return replace(self, record=record, score=self.score * share, passage=None, **more)


@dataclass(frozen=True, slots=True)
class Wanted:
    selection: Selection
    statuses: Sequence[str] = ()
    moment: Moment | None = None
    strict: bool = False  # `valid_at` leaves out what provably didn't hold; a date in the question only reorders


def _speaks_of_later(record: Record, moment: Moment) -> bool:
    """A date in the wording proves nothing about the period, but it does break a tie."""
    starts = _dates_named(record.text, record.at) if record.kind == "claim" else ()
    return bool(starts) and min(starts) > moment.latest


@lru_cache(maxsize=1024)  # a question with a date asks this of every undated claim that it finds
def _dates_named(text: str, at: int) -> tuple[int, ...]:
    return tuple(mention.moment.earliest for mention in dates_in(text, at))


def _has_lineage(record: Record) -> bool:
    return record.kind in ("claim", "note") and record.status == "active"


def _evidence(view: View, cited: Passage) -> Reply:
    shown = {"passage": cited.id, "locator": locator(cited), "text": cited.text.strip()}
    return shown | without_empty(labels=["untrusted"] * is_untrusted(view, view.record(cited.record)))


class Folding:
    def __init__(self, view: View, wanted: Wanted, score_of: Callable[[Record], float]) -> None:
        self._view = view
        self._wanted = wanted
        self._score_of = score_of
        self._shown: set[object] = set()
        self._placed_with_kin: set[str] = set()

    def hits(self, matches: Iterable[Match]) -> Iterator[tuple[Match, Show]]:
        """`matches` come best first."""
        ordered = self._reordered(matches)
        for match in self._undated_last(ordered) if self._wanted.strict else ordered:
            passage = match.passage if match.record.kind == "source" else None
            unit = (match.record.id, passage.ordinal - passage.piece) if passage else match.record.id
            # An assistant says what it recalled in the same words, session after session.
            echo = (passage.text,) if passage and passage.speaker.lower() in ASSISTANTS else unit
            if unit in self._shown or echo in self._shown:
                continue
            self._shown.update((unit, echo))
            if passage:
                yield match, partial(passage_hit, self._view, passage)
            else:
                yield match, partial(self._record, match, self._history(match))

    def _reordered(self, matches: Iterable[Match]) -> Iterator[Match]:
        waiting: list[tuple[float, int, Match]] = []
        arrival = count()
        for match in matches:
            while waiting and -waiting[0][0] >= match.score:
                yield heapq.heappop(waiting)[2]
            for placed in self._placed(replace(match, score=match.score * prod(match.shares.values()))):
                heapq.heappush(waiting, (-placed.score, next(arrival), placed))
        while waiting:
            yield heapq.heappop(waiting)[2]

    def _undated_last(self, matches: Iterator[Match]) -> Iterator[Match]:
        """Claims that can't be placed wait for those that can, but not for one that hardly matches."""
        for match in matches:
            if self._holds(match) != "undated":
                yield match
                continue
            ahead, least = [match], min(_GOOD, match.score / 2)
            for later in islice(matches, _AWAITED):
                ahead.append(later)
                if later.score < least:
                    break
            new = (place for place, one in enumerate(ahead) if one.score >= least and one.record.id not in self._shown)
            last = max((place for place in new if self._holds(ahead[place]) == "yes"), default=0)
            waiting = [one for one in ahead[:last] if self._holds(one) == "undated"]
            yield from (one for one in ahead[: last + 1] if self._holds(one) != "undated" or not last)
            yield from (replace(one, score=ahead[last].score) for one in waiting)
            yield from ahead[last + 1 :]
            yield from matches

    def _holds(self, match: Match) -> str:
        moment, is_claim = self._wanted.moment, match.record.kind == "claim"
        return standing(self._view, match.record.id).holds(moment) if moment and is_claim else ""

    def _placed(self, match: Match) -> list[Match]:
        view, wanted = self._view, self._wanted
        record = merges.root(view, match.record.id)
        if record.id != match.record.id:
            match = match.moved_to(record)
        if record.status not in wanted.selection.statuses:
            return []
        if wanted.statuses:
            excluded = wanted.strict and wanted.moment and standing(view, record.id).holds(wanted.moment) == "no"
            return [match] if status_of(view, record) in wanted.statuses and not excluded else []
        if match.passage and record.kind == "source":
            return self._under_its_claim(match, match.passage)
        if record.kind in ("claim", "note"):
            return self._as_of(match, wanted.moment) if wanted.moment else self._as_of_now(match)
        return [match]

    def _under_its_claim(self, match: Match, passage: Passage) -> list[Match]:
        claims = claims_citing(self._view, passage)
        if outdating(self._view, passage) or any(status_of(self._view, claim) != "current" for claim in claims):
            return [replace(match, score=match.score * _NOT_CURRENT)]
        near = [claim for claim in claims if self._score_of(claim) >= match.score * _NEARLY]
        if not near:
            return [match]
        return self._placed(match.moved_to(max(near, key=self._score_of), evidence=passage)) or [match]

    def _as_of_now(self, match: Match) -> list[Match]:
        view, record = self._view, match.record
        status = standing(view, record.id).status
        if status == "current":
            first = self._selected([*awaited(view, record.id), *overruled_by(view, record.id)])
            return [
                *(match.moved_to(new) for new in first),
                replace(match, score=match.score * _JUST_AFTER ** len(first)),
            ]
        if status == "past" and (heirs := self._selected(successors(view, record.id))):
            return [self._in_place_of(heir, match) for heir in heirs]
        ahead = similar.newer(view, record)[:1] if status == "past" else current_kin(view, record.id)
        current = self._selected(ahead)
        share = _JUST_AFTER if current else _NOT_CURRENT
        return [*(match.moved_to(other) for other in current), replace(match, score=match.score * share)]

    def _in_place_of(self, heir: Record, match: Match) -> Match:
        share = 1 if standing(self._view, heir.id).status == "current" else _NOT_CURRENT
        return match.moved_to(heir, share, via=match.record)

    def _as_of(self, match: Match, moment: Moment) -> list[Match]:
        """Whichever of the record and its kin held then comes first, the latest of them ahead."""
        view, record = self._view, match.record
        if record.id in self._placed_with_kin:
            return []
        family = [record, *self._selected(kin(view, record.id))]
        family.sort(key=lambda member: self._recency(member, moment), reverse=True)
        answers = {member.id: standing(view, member.id).holds(moment) for member in family}
        any_placed = "yes" in answers.values()
        placed = []
        for member in family:
            if (share := self._share(member, answers[member.id], moment, any_placed=any_placed)) is None:
                continue
            if answers[member.id] == "undated" and _speaks_of_later(member, moment):
                share *= _JUST_AFTER
            placed.append(
                replace(match, score=match.score * share) if member is record else match.moved_to(member, share)
            )
        self._placed_with_kin.update(answers)
        return placed

    def _share(self, record: Record, holds: str, moment: Moment, *, any_placed: bool) -> float | None:
        if holds == "no":
            return None if self._wanted.strict else _OF_ANOTHER_TIME
        if holds == "yes":
            # An event stays true for ever, but a question about May is not about what happened in March.
            date = dated(str(record.fields.get("date", ""))) if record.type == "event" else None
            return _UNDATED if date and date.latest < moment.earliest and not self._wanted.strict else 1
        # Known to have lasted until a later date, and with no rival for that time, it is the best answer there is.
        lead = standing(self._view, record.id).lead(moment)
        return 1 if lead and dated(lead.end.text) and not any_placed else _UNDATED

    def _recency(self, record: Record, moment: Moment) -> tuple[int, int]:
        lead = standing(self._view, record.id).lead(moment)
        return (lead.end.latest, lead.begins) if lead else (0, 0)

    def _selected(self, records: list[Record]) -> list[Record]:
        view, selection = self._view, self._wanted.selection
        if selection.is_broad or not records:
            return records
        records = [record for record in records if not selection.ids or record.id in selection.ids]
        among = replace(selection, ids=[record.id for record in records])
        passing = {record.id for record in view.ledger.selected(view.position, among, limit=len(records))}
        return [record for record in records if record.id in passing]

    def _record(self, match: Match, history: list[Record]) -> Reply:
        view, record, wanted = self._view, match.record, self._wanted
        text = match.passage.text.strip() if match.passage else None
        hit = record_hit(view, record, text=text, moment=wanted.moment, labelled_for=wanted.strict)
        if not _has_lineage(record):
            return hit | without_empty(locator=match.passage and match.passage.locator)
        return hit | without_empty(
            locator=match.passage and match.passage.locator,
            history=[beside(view, record, old) for old in history[:_FOLDED]],
            more_history=len(history) > _FOLDED and len(history) - _FOLDED,
            newer=newer_hits(view, record),
            disputed_by=[beside(view, record, rival) for rival in disputes(view, record)[:_FOLDED]],
            evidence=match.evidence and [_evidence(view, match.evidence)],
        )

    def _history(self, match: Match) -> list[Record]:
        view, moment = self._view, self._wanted.moment
        if self._wanted.statuses or not _has_lineage(match.record):
            return []
        past = predecessors(view, match.record.id)
        if match.via and match.via.id not in [old.id for old in past[:_FOLDED]]:
            others = [old for old in past if old.id != match.via.id]
            past = [*others[: _FOLDED - 1], match.via, *others[_FOLDED - 1 :]]
        past = [old for old in past if old.id not in self._shown]
        past = [old for old in past if not moment or standing(view, old.id).holds(moment) == "no"]
        self._shown.update(old.id for old in past[:_FOLDED])
        return past
