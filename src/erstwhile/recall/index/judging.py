"""Puts each claim before the pair judge with its nearest neighbours, and stores the judgements.

A write never depends on it. What is not judged in time waits, and meanwhile close pairs are shown unlabelled.
"""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from erstwhile.model.judgements import Judgement, SentencePair
from erstwhile.model.records import Record
from erstwhile.model.text.casing import differ_in_case
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.pairs import Neighbour, are_comparable, last_said, neighbours, preload_pairs
from erstwhile.recall.state.status import family_of, status_of
from erstwhile.recall.state.subjects import values_given
from erstwhile.recall.view import View
from erstwhile.store.index import Index
from erstwhile.store.judgements import JudgedPair
from erstwhile.system.background import log_failure
from erstwhile.system.pair_judge.loader import PairJudgeLoader
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.system.pair_judge.judge import PairJudge

FINGERPRINT = "pair_judge"  # in the index's state: the judge that made the stored judgements
_NEAREST = 3
_LOOKED_AT = 12
_NEARLY_AS_CLOSE = 0.15
_VALUES = 2
_CLAIMS_A_ROUND = 16
_LOAD_SECONDS = 5.0
_WRITE_WAITS = 2.0
_WRITE_WAITS_ALONE = 20.0  # in a process with no background to leave the rest to

Entries = tuple[int, int]  # of an earlier sentence and a later one


@dataclass(frozen=True, slots=True)
class Plan:
    """What is left to judge for some claims, as of one position."""

    position: int
    epoch: str
    pairs: Mapping[str, Sequence[Entries]]  # for each claim
    texts: Mapping[int, str]

    def sentences(self, pair: Entries) -> SentencePair:
        return self.texts[pair[0]], self.texts[pair[1]]


def tie_values(view: View, ids: Iterable[str]) -> None:
    """Pair each triple with the values given just before and after it, where no succession orders them."""
    for claim in merges.roots(view, list(ids)):
        if not (claim.relation and claim.status == "active") or claim.type == "event" or family_of(view, claim.id):
            continue
        given = values_given(view, merges.root(view, claim.subject).id, claim.relation)
        values = [value.id for value in given if value.status == "active" and value.world == claim.world]
        values.sort(key=lambda id: last_said(view, id))
        if claim.id in values and len(values) > 1:
            place = values.index(claim.id)
            others = [*values[max(place - _VALUES, 0) : place], *values[place + 1 : place + 2]]
            view.tables.similar.tie(claim.id, others)


def plan(view: View, ids: Sequence[str]) -> Plan:
    """Return the pairs that these claims have yet to be judged in."""
    view.preload(ids)
    preload_pairs(view, list(ids))
    pairs = {id: _wanted(view, id) for id in ids}
    keys = sorted({key for wanted in pairs.values() for pair in wanted for key in pair})
    if not keys:
        return Plan(view.position, "", pairs, {})
    texts = {key: entry.text for key, entry in view.index.entries(keys).items()}
    return Plan(view.position, view.index.state().get("epoch", ""), pairs, texts)


def _wanted(view: View, id: str) -> list[Entries]:
    """Return a claim's unjudged pairs with what it may replace, and with later claims that may now replace it."""
    if view.find(id) is None:
        return []
    claim = merges.root(view, id)
    found = _rivals(view, claim)
    later = [near.id for near in neighbours(view, claim.id) if near.is_later][:_NEAREST]
    view.preload(later)
    preload_pairs(view, later)
    for other in merges.roots(view, later):
        found += [near for near in _rivals(view, other) if near.id == claim.id]
    return [near.entries for near in found if near.judgement is None]


def _rivals(view: View, claim: Record) -> list[Neighbour]:
    """Return the few earlier claims that this one is to be judged against."""
    earlier = [near for near in neighbours(view, claim.id) if not near.is_later]
    latest_first = sorted(earlier, key=lambda near: near.said, reverse=True)
    looked_at = [near for near in earlier if near in earlier[:_LOOKED_AT] or near in latest_first[:_LOOKED_AT]]
    view.preload(near.id for near in looked_at)
    comparable = [near for near in looked_at if _is_comparable(view, claim, view.find(near.id))]
    current = [near for near in comparable if status_of(view, view.record(near.id)) == "current"]
    close = [near for near in current if near.closeness >= current[0].closeness - _NEARLY_AS_CLOSE]
    values = [near for near in current if _is_another_value(claim, view.record(near.id))]
    questions = [near for near in looked_at if _may_answer(view, claim, view.find(near.id))]
    chosen = [
        *comparable[:1],  # even if it has ended, since it may be asked about
        *close[:_NEAREST],
        *_last_said(close, 1),  # a value may have changed more often than there is room for among the nearest
        *_last_said(values, _VALUES),
        *questions[:1],
    ]
    return list(dict.fromkeys(chosen))


def _last_said(found: list[Neighbour], count: int) -> list[Neighbour]:
    return sorted(found, key=lambda near: near.said, reverse=True)[:count]


def _is_comparable(view: View, claim: Record, other: Record | None) -> bool:
    if other is None or other.status != "active":
        return False
    family = family_of(view, claim.id)
    if family and family == family_of(view, other.id):
        return False
    return (are_seen_together(claim, other) or _is_another_value(claim, other)) and are_comparable(view, claim, other)


def _may_answer(view: View, claim: Record, other: Record | None) -> bool:
    if other is None or other.type != "question" or claim.type == "question":
        return False
    return status_of(view, other) == "current" and are_seen_together(claim, other)


def _is_another_value(claim: Record, other: Record) -> bool:
    return claim.relation == other.relation != "" and claim.subject == other.subject


def _minding_case(judgement: Judgement, sentences: SentencePair) -> Judgement:
    """Take for a changed value what is the same but for the case of a flag or a path, such as -v and -V."""
    if judgement.label == "same" and differ_in_case(*sentences):
        return Judgement("replaces", replaces=judgement.same, both=judgement.both, same=judgement.replaces)
    return judgement


def store(space: Space, fingerprint: str, epoch: str, judged: Sequence[JudgedPair]) -> None:
    """Store judgements, unless the index was rebuilt or erased from since `epoch`, or is another judge's."""
    with space.database.writing(durable=False) as connection:
        _add(Index(connection), fingerprint, epoch, judged)


def _add(index: Index, fingerprint: str, epoch: str, judged: Sequence[JudgedPair]) -> bool:
    state = index.state()
    if state.get(FINGERPRINT, fingerprint) != fingerprint or (judged and state.get("epoch", "") != epoch):
        return False
    if FINGERPRINT not in state:
        index.set_state(FINGERPRINT, fingerprint)
    index.judgements.add(judged)
    return True


class Judging:
    """Holds a process's pair judge, lends it to writes for a bounded time, and works off what waits for it."""

    def __init__(self, settings: Settings, *, background: bool) -> None:
        self.model = PairJudgeLoader(settings)
        self._background = background
        self._adopted: set[Space] = set()
        self._writes: list[Plan] = []

    @property
    def is_available(self) -> bool:
        """Whether the pair judge is on, and on disk."""
        return self.model.is_on and not self.model.is_missing()

    def judge_write(self, space: Space, planned: Plan) -> None:
        """Judge what a write planned, for a bounded time. The write is on disk, so a failure is only logged."""
        self._writes.append(planned)
        try:
            if self._loaded():
                deadline = time.monotonic() + (_WRITE_WAITS if self._background else _WRITE_WAITS_ALONE)
                self._carry_out(space, planned, lambda: time.monotonic() < deadline)
        except Exception as error:  # noqa: BLE001
            log_failure("judging", error, logging.WARNING)
        finally:
            self._writes.remove(planned)

    def judge_sentences(self, pairs: Sequence[SentencePair]) -> dict[SentencePair, Judgement]:
        """Judge pairs that are not stored. Without the pair judge, or if it fails, they stay unjudged."""
        try:
            judge = self._loaded()
            if judge is None:
                return {}
            found = judge.judge(list(pairs))
        except Exception as error:  # noqa: BLE001
            log_failure("judging", error, logging.WARNING)
            return {}
        return {pair: _minding_case(judgement, pair) for pair, judgement in zip(pairs, found, strict=True)}

    @property
    def is_lent(self) -> bool:
        """Whether a write is waiting for it, so that work in the background should give way."""
        return bool(self._writes)

    def _loaded(self) -> "PairJudge | None":
        return self.model.get(wait=_LOAD_SECONDS if self._background else _WRITE_WAITS_ALONE, download=False)

    def has_work(self, view: View, space: Space) -> bool:
        """Tell whether claims wait for this judge."""
        if not self.is_available:
            return False
        if view.index.state().get(FINGERPRINT, self.model.fingerprint) != self.model.fingerprint:
            return space not in self._adopted
        return bool(view.index.judgements.waiting(1))

    def catch_up(self, space: Space, go_on: Callable[[int], bool]) -> None:
        """Judge the claims that wait, newest first, for as long as `go_on(claims just done)` allows."""
        done = 0
        while go_on(done):
            with space.view() as view:
                if not self.has_work(view, space):
                    return
            with space.database.writing(durable=False) as connection:
                view = space.latest(connection)
                self._adopt(space, view.index)
                ids = view.index.judgements.waiting(_CLAIMS_A_ROUND)
                view.preload(ids)
                tie_values(view, ids)
            with space.view() as view:
                planned = plan(view, ids)
            done = self._carry_out(space, planned, lambda: go_on(0))
            if not done:
                return

    def _adopt(self, space: Space, index: Index) -> None:
        """Drop another judge's judgements. Only once, or two versions that share a space would take turns for ever."""
        if space in self._adopted:
            return
        if index.state().get(FINGERPRINT, self.model.fingerprint) != self.model.fingerprint:
            index.judgements.clear()
            index.set_state(FINGERPRINT, self.model.fingerprint)
        self._adopted.add(space)

    def _carry_out(self, space: Space, planned: Plan, has_time: Callable[[], bool]) -> int:
        """Judge claim after claim while there is time, outside any transaction, and return how many are done."""
        judge = None
        if planned.texts:
            judge = self._loaded()
            if judge is None:
                return 0
        judged: dict[Entries, JudgedPair] = {}
        done = []
        for id, wanted in planned.pairs.items():
            pairs = [pair for pair in dict.fromkeys(wanted) if pair not in judged]
            if judge and pairs:
                if not has_time():
                    continue
                found = judge.judge([planned.sentences(pair) for pair in pairs])
                for pair, judgement in zip(pairs, found, strict=True):
                    judged[pair] = JudgedPair(*pair, _minding_case(judgement, planned.sentences(pair)))
            done.append(id)
        return self._store(space, planned, list(judged.values()), done)

    def _store(self, space: Space, planned: Plan, judged: list[JudgedPair], done: list[str]) -> int:
        # Not durable: a judgement that a power cut loses is simply made again.
        with space.database.writing(durable=False) as connection:
            view = space.latest(connection)
            self._adopt(space, view.index)
            if not _add(view.index, self.model.fingerprint, planned.epoch, judged):
                return 0
            if view.position != planned.position:  # one of them may have been said again meanwhile
                done = [id for id, left in plan(view, done).pairs.items() if not left]
            view.index.judgements.set_judged(done, is_judged=True)
        return len(done)
