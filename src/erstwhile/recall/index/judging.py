"""Puts each claim before the pair judge with its nearest neighbours, and stores the judgements.

A write never depends on it. What is not judged in time waits, and meanwhile close pairs are shown unlabelled.
A write waits only for pairs that pass the screen. The rest count as both holding until they are judged at leisure.
"""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from erstwhile.model.judgements import Judgement, SentencePair
from erstwhile.model.records import Record
from erstwhile.model.text.casing import differ_in_case
from erstwhile.recall.reach import are_seen_together
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.pairs import Neighbour, are_comparable, last_said, neighbours, preload_pairs
from erstwhile.recall.state.status import family_of, status_of, triple_of
from erstwhile.recall.state.subjects import values_given
from erstwhile.recall.view import View, per_view
from erstwhile.store.index import Index
from erstwhile.store.judgements import JudgedPair
from erstwhile.system.background import log_failure
from erstwhile.system.pair_judge.loader import PairJudgeLoader
from erstwhile.system.settings import Settings

if TYPE_CHECKING:
    from erstwhile.system.pair_judge.judge import PairJudge
    from erstwhile.system.pretrained.shared import SharedJudge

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
    ruled_out: frozenset[Entries] = frozenset()  # by the screen

    def sentences(self, pair: Entries) -> SentencePair:
        return self.texts[pair[0]], self.texts[pair[1]]

    def passed(self, id: str) -> list[Entries]:
        """Return those of a claim's pairs that are not ruled out."""
        return [pair for pair in self.pairs[id] if pair not in self.ruled_out]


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
    texts = _texts(view, pairs)
    epoch = view.index.state().get("epoch", "") if texts else ""
    return Plan(view.position, epoch, pairs, texts)


def _texts(view: View, pairs: Mapping[str, Sequence[Entries]]) -> dict[int, str]:
    read = _texts_read(view)
    keys = {key for wanted in pairs.values() for pair in wanted for key in pair}
    unread = sorted(keys - read.keys())
    if unread:
        read.update((key, entry.text) for key, entry in view.index.entries(unread).items())
    return {key: read[key] for key in keys}


@per_view
def _texts_read(view: View) -> dict[int, str]:
    return {}


def _plain(view: View, ids: list[str]) -> list[str]:
    """Return the claims that the screen is for. A triple's rivals may be updates however they are worded."""
    return [id for id in ids if triple_of(view, id) is None]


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
    return list(dict.fromkeys(near.entries for near in found if near.judgement is None))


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
        self._caught_up: dict[Space, int] = {}  # the position at which no screened claim was left

    @property
    def is_available(self) -> bool:
        """Whether the pair judge is on, and on disk."""
        return self.model.is_on and not self.model.is_missing()

    def screen_write(self, view: View, ids: list[str]) -> Plan | None:
        """Screen a write's claims in its transaction, and return what it should wait for, if anything.

        They are marked first, so that the pairs which are read here also serve the reply.
        """
        plain = _plain(view, ids)
        view.index.judgements.set_screened(plain)
        planned = self.plan_write(view, ids)
        doubtful = {id: pairs for id, pairs in planned.pairs.items() if planned.passed(id)}
        view.index.judgements.set_judged([id for id in plain if id in doubtful], is_judged=False)
        return replace(planned, pairs=doubtful) if doubtful else None

    def plan_write(self, view: View, ids: list[str]) -> Plan:
        """Return the plan for a write's claims, with what the screen rules out.

        Choosing a claim's rivals takes longer than screening all its neighbours, so that comes only if one passes.
        """
        preload_pairs(view, ids)
        unjudged = {}
        for id in _plain(view, ids):
            found = neighbours(view, merges.root(view, id).id)
            unjudged[id] = [near.entries for near in found if near.judgement is None]
        texts = _texts(view, unjudged)
        pairs = {pair for found in unjudged.values() for pair in found}
        ruled_out = {(old, new) for old, new in pairs if not self.model.is_worth_asking((texts[old], texts[new]))}
        doubtful = [id for id in ids if id not in unjudged or not ruled_out.issuperset(unjudged[id])]
        planned = plan(view, doubtful)
        return replace(planned, pairs={**unjudged, **planned.pairs}, ruled_out=frozenset(ruled_out))

    def judge_write(self, space: Space, planned: Plan) -> None:
        """Judge what a write planned, for a bounded time. The write is on disk, so a failure is only logged."""
        try:
            if planned.texts and not self._loaded():
                return
            deadline = time.monotonic() + (_WRITE_WAITS if self._background else _WRITE_WAITS_ALONE)
            self._carry_out(space, planned, lambda: time.monotonic() < deadline)
        except Exception as error:  # noqa: BLE001
            log_failure("judging", error, logging.WARNING)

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

    def _loaded(self) -> "PairJudge | SharedJudge | None":
        return self.model.get(wait=_LOAD_SECONDS if self._background else _WRITE_WAITS_ALONE, download=False)

    def has_work(self, view: View, space: Space) -> bool:
        """Tell whether claims wait for this judge."""
        if not self.is_available:
            return False
        if view.index.state().get(FINGERPRINT, self.model.fingerprint) != self.model.fingerprint:
            return space not in self._adopted
        if view.index.judgements.waiting(1):
            return True
        if self._caught_up.get(space) != view.position and view.index.judgements.screened(1):
            return True
        self._caught_up[space] = view.position
        return False

    def catch_up(self, space: Space, go_on: Callable[[int], bool], *, pair_by_pair: bool = False) -> None:
        """Judge the claims that wait and then the screened, newest first, while `go_on(claims just done)` allows.

        It is asked before each claim, or with `pair_by_pair`, which is slower, before each pair.
        """
        done = 0
        while go_on(done):
            with space.view() as view:
                if not self.has_work(view, space):
                    return
            with space.database.writing(durable=False) as connection:
                view = space.latest(connection)
                self._adopt(space, view.index)
                table = view.index.judgements
                ids = table.waiting(_CLAIMS_A_ROUND) or table.screened(_CLAIMS_A_ROUND)
                view.preload(ids)
                tie_values(view, ids)
            with space.view() as view:
                planned = plan(view, ids)
            done = self._carry_out(space, planned, lambda: go_on(0), pair_by_pair=pair_by_pair)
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

    def _carry_out(
        self, space: Space, planned: Plan, has_time: Callable[[], bool], *, pair_by_pair: bool = False
    ) -> int:
        """Judge claim after claim while there is time, outside any transaction, and return how many are done."""
        judged: dict[Entries, Judgement] = {}

        def ask(pairs: Sequence[Entries]) -> bool:
            """Judge these pairs, and tell whether that was possible."""
            left = [pair for pair in pairs if pair not in judged]
            batches = [[pair] for pair in left] if pair_by_pair else [left]
            for batch in filter(None, batches):
                judge = self._loaded() if has_time() else None
                if judge is None:
                    return False
                found = judge.judge([planned.sentences(pair) for pair in batch])
                for pair, judgement in zip(batch, found, strict=True):
                    judged[pair] = _minding_case(judgement, planned.sentences(pair))
            return True

        if planned.texts and not self._loaded():
            return 0
        done = []
        screened = []
        for id, wanted in planned.pairs.items():
            passed = planned.passed(id)
            if not ask(passed):
                continue
            # What a reply makes of one finding depends on the claim's other pairs, so then they are judged too.
            if any(judged[pair].label != "both" for pair in passed):
                ask(wanted)
            if all(pair in judged for pair in wanted):
                done.append(id)
            else:
                screened.append(id)
        return self._store(space, planned, [JudgedPair(*pair, found) for pair, found in judged.items()], done, screened)

    def _store(
        self, space: Space, planned: Plan, judged: list[JudgedPair], done: list[str], screened: list[str]
    ) -> int:
        # Not durable: a judgement that a power cut loses is simply made again.
        with space.database.writing(durable=False) as connection:
            view = space.latest(connection)
            self._adopt(space, view.index)
            if not _add(view.index, self.model.fingerprint, planned.epoch, judged):
                return 0
            if view.position != planned.position:  # one of them may have been said again meanwhile
                done = [id for id, left in plan(view, done).pairs.items() if not left]
            view.index.judgements.set_judged(done, is_judged=True)
            view.index.judgements.set_screened(screened)
        return len(done)
