"""Folds matches together, so that the old never passes for the current and nothing shows twice."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import lru_cache
from math import inf, prod
from typing import Any, NamedTuple

from erstwhile.model.records import Passage, Record
from erstwhile.model.steps import Command
from erstwhile.model.time.dates import Moment
from erstwhile.model.time.mentions import dates_in
from erstwhile.model.time.periods import dated
from erstwhile.model.time.zones import current_zone, in_zone
from erstwhile.recall.hits import MAX_FOLDED
from erstwhile.recall.state import merges, similar
from erstwhile.recall.state.citations import claims_citing, claims_from, ids_from, outdating
from erstwhile.recall.state.code import is_story
from erstwhile.recall.state.code_changes import Said, code_changes
from erstwhile.recall.state.history import current_related_values, predecessors, related_values, successors
from erstwhile.recall.state.labels import awaited, overruled_by
from erstwhile.recall.state.status import periods_of, status_of
from erstwhile.recall.state.trust import ASSISTANTS
from erstwhile.recall.state.updates import folded_under, kept_beside, update_of
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

# What is left of a match's score. Each only ever lowers it, which lets folding stop early.
_JUST_AFTER = 0.999
_NOT_CURRENT = 0.8
_UNDATED = 0.6
_OF_ANOTHER_TIME = 0.4
_CODE_MOVED_ON = 0.95
# Past so many candidates, a passage keeps its place whatever became of its code. No page's size changes the number.
LEADING_CANDIDATES = 20
# A claim stands in for a passage that it cites only if it matches nearly as well.
_NEARLY = 0.6
_GOOD_SCORE = 5.0
_MOST_LET_PASS = 400  # how many matches an undated claim lets pass
_ROUNDING = 0.04
_SPARE_MATCHES = 4
_UNPLACED = -1


@dataclass(frozen=True, slots=True)
class Candidate:
    """A record or one of its passages, by id, as ranking offers it."""

    record: str
    score: float
    passage: str = ""
    parts: Mapping[str, float] = field(default_factory=dict)  # what the score is made of, if that was asked for
    has_steps: bool = False  # it is of a source that records work


@dataclass(frozen=True, slots=True)
class Match:
    """A record or a passage that answers a question, and how well."""

    record: Record
    score: float
    passage: Passage | None = None
    via: Record | None = None  # the past record that really matched
    evidence: Passage | None = None  # the cited passage that really matched
    history: Sequence[Record] = ()  # the past records that are folded under it, the latest first
    older: Sequence[Record] = ()  # the claims that it has likely outdated. One that really matched comes first
    boosts: Mapping[str, float] = field(default_factory=dict)  # shares of the score, which folding applies
    parts: Mapping[str, float] = field(default_factory=dict)  # the candidate's
    has_steps: bool = False

    @property
    def said(self) -> Said:
        """The record that its hit shows, or the passage if that is a source's."""
        return self.passage if self.passage and self.record.kind == "source" else self.record

    def why(self) -> dict[str, float]:
        """Return named parts that add up to the score."""
        parts = dict(self.parts)
        left: float = sum(parts.values())
        for name, share in self.boosts.items():
            parts[name] = round(left * (share - 1), 2)
            left *= share
        if abs(self.score - left) > _ROUNDING:
            parts["time"] = round(self.score - left, 2)
        return {name: part for name, part in parts.items() if part}

    def scaled(self, share: float) -> "Match":
        return replace(self, score=self.score * share)

    def moved_to(self, record: Record, share: float = 1, **more: Any) -> "Match":
        """Return the match of another record that takes this one's place."""
        moved = replace(self, record=record, score=self.score * share, passage=None, older=())
        return replace(moved, **more)


@dataclass(frozen=True, slots=True)
class Wanted:
    """Which records a search is after, and for what time."""

    selection: Selection
    statuses: Sequence[str] = ()
    moment: Moment | None = None
    strict: bool = False  # `valid_at` leaves out what provably didn't hold; a date in the question only reorders
    folds_older: bool = False  # a likely outdated claim goes under its update, and has no place of its own


def has_history(record: Record) -> bool:
    """Tell whether older and newer records are shown with this one."""
    return record.kind in ("claim", "note") and record.status == "active"


def _preload_updates(view: View, matches: list[Match]) -> None:
    """Read what may lead these matches: a claim's likely update, or a similar claim where one has ended."""
    passages = [match.passage.id for match in matches if match.passage]
    ids = [*(match.record.id for match in matches), *ids_from(view, passages)]
    similar.preload_newer(view, merges.roots(view, ids))


class _Waiting(NamedTuple):
    """A match that is not settled yet. These sort best first, and of equals the earliest."""

    lack: float  # its score, negated
    arrival: int
    order: int  # among the matches that one placing gave
    match: Match


class Fold:
    """Takes matches in the order of their ranking, and gathers the first `count` in their final order.

    A match waits until no other can outscore it, is placed in time, waits again if that lowered it, and is kept unless
    it is shown already. So most of a batch is never placed.
    """

    def __init__(
        self, view: View, wanted: Wanted, record_scores: Mapping[str, float], *, count: int, min_score: float
    ) -> None:
        self.matches: list[Match] = []
        self.is_complete = count <= 0
        self._view = view
        self._wanted = wanted
        self._count = count
        self._min_score = min_score
        self._record_scores = record_scores
        self._placement = _Placement(view, wanted, record_scores)
        self._waiting: list[_Waiting] = []  # a heap
        self._added = 0
        self._preloaded: set[int] = set()  # by `arrival`
        self._holds_back_undated = wanted.strict
        self._held_back: list[Match] = []  # the first undated claim, and what has come after it
        self._shown: set[object] = set()

    def add(self, matches: list[Match]) -> None:
        """Take the next matches, none of which scores higher than the one before it."""
        if self._wanted.moment:
            self._add_in_turn(matches)
            return
        for match in matches:
            heapq.heappush(self._waiting, self._arriving(match))
        self._settle_down_to(matches[-1].score)

    def finish(self) -> None:
        """Settle all that still waits, since no more matches will come."""
        self._settle_down_to(-inf)
        if self._held_back:
            self._release_undated()

    def _add_in_turn(self, matches: list[Match]) -> None:
        """Place each match as it arrives. For a given time, the first of a relation's values brings the others."""
        _preload_updates(self._view, matches)
        for match in matches:
            self._settle_down_to(match.score)
            if self.is_complete:
                return
            self._place(self._arriving(match))

    def _arriving(self, match: Match) -> _Waiting:
        self._added += 1
        return _Waiting(-match.score * prod(match.boosts.values()), self._added, _UNPLACED, match)

    def _settle_down_to(self, score: float) -> None:
        while self._waiting and -self._waiting[0].lack >= score and not self.is_complete:
            if self._waiting[0].order != _UNPLACED:
                self._settle(heapq.heappop(self._waiting).match)
                continue
            if self._waiting[0].arrival not in self._preloaded:
                self._preload_best()
            self._place(heapq.heappop(self._waiting))

    def _preload_best(self) -> None:
        """Read what placing the best waiting matches will ask for. Each time that isn't enough, it reads more."""
        unread = [one for one in self._waiting if one.order == _UNPLACED and one.arrival not in self._preloaded]
        room = self._count + _SPARE_MATCHES + len(self._preloaded)
        best = []
        for one in sorted(unread):
            best.append(one)
            if not one.match.record.relation:  # a relation's values fold into one hit
                room -= 1
            if not room:
                break
        self._preloaded.update(one.arrival for one in best)
        _preload_updates(self._view, [one.match for one in best])

    def _place(self, unplaced: _Waiting) -> None:
        placed = self._placement.place(replace(unplaced.match, score=-unplaced.lack))
        for order, match in enumerate(self._by_code(placed, unplaced.arrival)):
            heapq.heappush(self._waiting, _Waiting(-match.score, unplaced.arrival, order, match))

    def _by_code(self, placed: list[Match], arrival: int) -> list[Match]:
        """Lower matches that were placed together, so that they keep their order, if the first's code has moved on."""
        if not (placed and placed[0].boosts):  # a listing has no scores to weigh
            return placed
        said = placed[0].said
        is_far_down = isinstance(said, Passage) and arrival > LEADING_CANDIDATES
        if is_far_down or not code_changes(self._view, said) or is_story(said):
            return placed
        return [
            replace(match.scaled(_CODE_MOVED_ON), boosts={**match.boosts, "code": _CODE_MOVED_ON}) for match in placed
        ]

    def _settle(self, match: Match) -> None:
        """Keep a match, or hold it back: an undated claim waits for dated ones, unless they hardly match."""
        if self._held_back:
            self._held_back.append(match)
            if match.score < self._least_to_wait_for() or len(self._held_back) > _MOST_LET_PASS:
                self._release_undated()
        elif self._holds_back_undated and self._holds(match) == "undated":
            self._held_back.append(match)
        else:
            self._keep(match)

    def _least_to_wait_for(self) -> float:
        return min(_GOOD_SCORE, self._held_back[0].score / 2)

    def _release_undated(self) -> None:
        """Keep what was held back, with the undated claims just after the last good match that held at the time."""
        held = self._held_back
        least = self._least_to_wait_for()
        last = 0
        for place, match in enumerate(held):
            if match.score >= least and match.record.id not in self._shown and self._holds(match) == "yes":
                last = place
        dated_first = [match for match in held[:last] if self._holds(match) != "undated"]
        undated = [replace(match, score=held[last].score) for match in held[:last] if self._holds(match) == "undated"]
        self._held_back = []
        self._holds_back_undated = False
        for match in (*dated_first, held[last], *undated, *held[last + 1 :]):
            self._keep(match)

    def _holds(self, match: Match) -> str:
        """Return whether a claim held at the wanted time: yes, no or undated. For anything else it is empty."""
        moment = self._wanted.moment
        if moment and match.record.kind == "claim":
            return periods_of(self._view, match.record.id).holds(moment)
        return ""

    def _keep(self, match: Match) -> None:
        identities = _identities(match)
        if self.is_complete or not self._shown.isdisjoint(identities):
            return
        if round(match.score, 2) < self._min_score:
            self.is_complete = True
            return
        self._shown.update(identities)
        if has_history(match.record) and not self._wanted.statuses:
            match = replace(match, history=self._history(match))
            self._shown.update(old.id for old in match.history[:MAX_FOLDED])
        if self._wanted.folds_older:
            match = replace(match, older=self._older(match))
        self.matches.append(match)
        self.is_complete = len(self.matches) >= self._count

    def _older(self, match: Match) -> list[Record]:
        """Return the claims to fold under a match: the one that led to it, the latest, then the best matches."""
        folded = folded_under(self._view, match.record, self._wanted.moment)
        by_score = sorted(folded, key=lambda old: -self._record_scores.get(old.id, 0))
        return list({old.id: old for old in (*match.older, *folded[:1], *by_score)}.values())

    def _history(self, match: Match) -> list[Record]:
        """Return the past records to fold under a match. The one that really matched is among those shown."""
        past = predecessors(self._view, match.record.id)
        if match.via and match.via.id not in [old.id for old in past[:MAX_FOLDED]]:
            past = [old for old in past if old.id != match.via.id]
            past.insert(MAX_FOLDED - 1, match.via)
        past = [old for old in past if old.id not in self._shown]
        moment = self._wanted.moment
        if moment:
            return [old for old in past if periods_of(self._view, old.id).holds(moment) == "no"]
        return past


def _identities(match: Match) -> list[object]:
    """Return the keys by which a match counts as shown. The passages of a message share one, as do a command's runs."""
    passage = match.passage
    if passage is None or match.record.kind != "source":
        return [match.record.id]
    if passage.step == "command":
        return [("command", Command.of(passage.text).line)]
    if passage.step == "files":
        return [passage.id]  # another turn's change to the same files is another change
    message = (match.record.id, passage.ordinal - passage.piece)
    if passage.speaker.lower() in ASSISTANTS:
        return [message, (passage.text,)]  # it says what it recalled in the same words, session after session
    return [message]


class _Placement:
    """Decides what stands in a match's place, given its status and the time that is asked about."""

    def __init__(self, view: View, wanted: Wanted, record_scores: Mapping[str, float]) -> None:
        self._view = view
        self._wanted = wanted
        self._record_scores = record_scores
        self._placed_together: set[str] = set()

    def place(self, match: Match) -> list[Match]:
        """Return the match, what should come with it or instead of it, or nothing."""
        view = self._view
        wanted = self._wanted
        record = merges.root(view, match.record.id)
        if record.id != match.record.id:
            match = match.moved_to(record)
        if record.status not in wanted.selection.statuses:
            return []
        if wanted.statuses:
            if wanted.strict and wanted.moment and periods_of(view, record.id).holds(wanted.moment) == "no":
                return []
            return [self._under_its_update(match)] if status_of(view, record) in wanted.statuses else []
        if match.passage and record.kind == "source":
            return self._under_its_claim(match, match.passage)
        if record.kind in ("claim", "note"):
            match = self._under_its_update(match)
            return self._as_of(match, wanted.moment) if wanted.moment else self._as_of_now(match)
        return [match]

    def _under_its_update(self, match: Match) -> Match:
        """Give a claim's place to its likely update, unless that fails the search's filters."""
        update = update_of(self._view, match.record, self._wanted.moment) if self._wanted.folds_older else None
        if update and self._selected([update]):
            return match.moved_to(update, older=[match.record], evidence=None)
        return match

    def _after_its_update(self, match: Match, passage: Passage) -> list[Match]:
        """Put before a turn the likely update of a claim that was made in it, if that claim is what matches."""
        for claim in claims_from(self._view, passage):
            if self._score_of(claim) >= match.score * _NEARLY:
                first = self._under_its_update(match.moved_to(claim))
                if first.older:
                    return [first, match.scaled(_JUST_AFTER)]
        return [match]

    def _under_its_claim(self, match: Match, passage: Passage) -> list[Match]:
        """Put a claim that cites the passage in its place. A passage whose claims no longer hold is lowered."""
        claims = claims_citing(self._view, passage)
        if outdating(self._view, passage) or any(status_of(self._view, claim) != "current" for claim in claims):
            return [match.scaled(_NOT_CURRENT)]
        near = [claim for claim in claims if self._score_of(claim) >= match.score * _NEARLY]
        if not near:
            return self._after_its_update(match, passage)
        best = max(near, key=self._score_of)
        return self.place(match.moved_to(best, evidence=passage)) or [match]

    def _score_of(self, record: Record) -> float:
        return self._record_scores.get(record.id, 0)

    def _as_of_now(self, match: Match) -> list[Match]:
        """Put what holds now before the match, or in its place if that is known to have succeeded it."""
        view = self._view
        record = match.record
        status = periods_of(view, record.id).status
        if status == "current":
            first = self._selected([*awaited(view, record.id), *overruled_by(view, record.id)])
            beside = self._selected(kept_beside(view, record)[:1]) if self._wanted.folds_older else []
            share = _JUST_AFTER ** len(first)
            return [
                *(match.moved_to(other) for other in first),
                match.scaled(share),
                *(match.moved_to(other, share * _JUST_AFTER, evidence=None) for other in beside),
            ]
        if status == "past":
            later = self._selected(successors(view, record.id))
            if later:
                return [self._in_place_of(successor, match) for successor in later]
            current = self._selected(similar.newer(view, record)[:1])
        else:
            current = self._selected(current_related_values(view, record.id))
        share = _JUST_AFTER if current else _NOT_CURRENT
        return [*(match.moved_to(other) for other in current), match.scaled(share)]

    def _in_place_of(self, successor: Record, match: Match) -> Match:
        share = 1 if periods_of(self._view, successor.id).status == "current" else _NOT_CURRENT
        return match.moved_to(successor, share, via=match.record)

    def _as_of(self, match: Match, moment: Moment) -> list[Match]:
        """Put first whichever of the record and its related values held then, the latest of them ahead."""
        view = self._view
        record = match.record
        if record.id in self._placed_together:
            return []
        values = [record, *self._selected(related_values(view, record.id))]
        values.sort(key=lambda value: self._recency(value, moment), reverse=True)
        answers = {value.id: periods_of(view, value.id).holds(moment) for value in values}
        any_held = "yes" in answers.values()
        placed = []
        for value in values:
            share = self._share(value, answers[value.id], moment, any_held=any_held)
            if share is None:
                continue
            if answers[value.id] == "undated" and _speaks_of_later(value, moment):
                share *= _JUST_AFTER
            placed.append(match.scaled(share) if value is record else match.moved_to(value, share))
        self._placed_together.update(answers)
        return placed

    def _share(self, record: Record, holds: str, moment: Moment, *, any_held: bool) -> float | None:
        """Return what is left of a record's score at that time, or None if it is left out."""
        if holds == "no":
            return None if self._wanted.strict else _OF_ANOTHER_TIME
        if holds == "yes":
            # An event stays true for ever, but a question about May is not about what happened in March.
            date = dated(str(record.fields.get("date", ""))) if record.type == "event" else None
            return _UNDATED if date and date.latest < moment.earliest and not self._wanted.strict else 1
        # Known to have lasted until a later date, and with no rival for that time, it is the best answer there is.
        lead = periods_of(self._view, record.id).lead(moment)
        return 1 if lead and dated(lead.end.text) and not any_held else _UNDATED

    def _recency(self, record: Record, moment: Moment) -> tuple[int, int]:
        lead = periods_of(self._view, record.id).lead(moment)
        return (lead.end.latest, lead.begins) if lead else (0, 0)

    def _selected(self, records: list[Record]) -> list[Record]:
        """Return those of the records that pass the search's filters."""
        selection = self._wanted.selection
        if selection.is_broad or all(record.id in self._record_scores for record in records):
            return records
        records = [record for record in records if not selection.ids or record.id in selection.ids]
        among = replace(selection, ids=[record.id for record in records])
        passing = {record.id for record in self._view.ledger.selected(self._view.position, among, limit=len(records))}
        return [record for record in records if record.id in passing]


def _speaks_of_later(record: Record, moment: Moment) -> bool:
    """Tell whether a claim names only later dates. That proves nothing about its period, but it does break a tie."""
    if record.kind != "claim":
        return False
    starts = _dates_named(record.text, record.at, current_zone())
    return bool(starts) and min(starts) > moment.latest


@lru_cache(maxsize=1024)  # a question with a date asks this of every undated claim that it finds
def _dates_named(text: str, at: int, zone: tzinfo) -> tuple[int, ...]:
    with in_zone(zone):
        return tuple(mention.moment.earliest for mention in dates_in(text, at))
