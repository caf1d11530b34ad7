"""Draws candidates by keywords, meaning, speaker and date, and orders them by their features.

The matches of a question, best first, read from the ledger only as far as they are asked for.

Small preferences among matches that are otherwise equal. Each is a share of the score, so none can hide a match.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from erstwhile.model.records import GLOBAL, Record
from erstwhile.model.replies import Reply
from erstwhile.model.text.terms import is_stop_term, query_terms
from erstwhile.model.traces import stage
from erstwhile.recall.index.arrays import IndexSnapshot, Keys, Mask, best_of
from erstwhile.recall.index.entries import BARE, CLAIM, DATED, LINGERS, MESSAGE, STATED
from erstwhile.recall.search.features import WEIGHTS, Features, Keywords, Scores
from erstwhile.recall.search.fold import Match
from erstwhile.recall.search.query import Question
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.citations import preload_ties
from erstwhile.recall.state.labels import BASE, strength
from erstwhile.recall.state.status import status_of
from erstwhile.recall.view import View
from erstwhile.store.index import Index
from erstwhile.store.ledger import Selection

_WITH_NEIGHBOURS = 40
_BARE_NAME = 0.25
# One source has this many hits at full score. Each further one counts for less than the last.
_OF_ONE_SOURCE, _FURTHER = 4, 0.96
_MOST_OF_A_PAGE, _THE_REST = 7, 0.55
_SEEDS, _HOPS_SEEN, _HOPS_KEPT, _HOP = 3, 100, 2, 0.5
_WEAK_COSINE, _WEAK_COVERAGE = 0.36, 0.6
_WEAK_COSINE_OF_A_WORD = 0.46  # a word alone is loosely near to much, and above all to other short texts


@dataclass(frozen=True, slots=True)
class Ranked:
    """Best first."""

    keys: Keys
    scores: Scores
    parts: dict[str, Scores]  # they add up to the scores
    is_weak: bool = False

    def why(self, place: int) -> Reply:
        return {name: found for name, part in self.parts.items() if (found := round(float(part[place]), 2))}


class Ranking:
    """`leads_to` gives the names by which a claim's entry leads on to other claims, each as its terms."""

    def __init__(
        self,
        index: Index,
        shelf: IndexSnapshot,
        mask: Mask,
        question: Question,
        leads_to: Callable[[int], list[list[str]]],
    ) -> None:
        self._shelf = shelf
        self._mask = mask
        self._question = question
        self._leads_to = leads_to
        with stage("keywords"):
            self._keywords = Keywords(index, shelf, question)
            self._exact = [self._keywords.holding(literal, mask) for literal in question.literals]
        self._features = Features(index, shelf, question, self._keywords)

    def rank(self, depth: int) -> Ranked:
        """Each way of finding candidates brings up to `depth` of them."""
        arms = self._arms(depth)
        with stage("rank") as ranking:
            ranked = self._ranked(self._candidates(arms))
            ranking.count(candidates=len(ranked.keys))
        return ranked

    def _ranked(self, keys: Keys) -> Ranked:
        if not len(keys):
            return Ranked(keys, np.zeros(0, np.float32), {})
        parts = self._parts(keys)
        if hops := self._hops(keys, sum(parts.values(), np.zeros(len(keys), np.float32))):
            keys, before = np.union1d(keys, np.concatenate([reached for _, reached in hops])), keys
            parts = self._parts(keys) if len(keys) > len(before) else parts
            parts["linked"] = self._linked(keys, parts, hops)
        scores = sum(parts.values(), np.zeros(len(keys), np.float32))
        parts["bare_name"] = scores * np.float32(_BARE_NAME - 1) * (self._shelf["flags"][keys] & BARE > 0)
        scores += parts["bare_name"]
        parts["same_source"] = scores * (self._crowding(keys, scores) - 1) * (parts["exact"] == 0)
        scores += parts["same_source"]
        order = np.lexsort((-keys, -scores))
        return Ranked(keys[order], scores[order], {name: part[order] for name, part in parts.items()}, self._is_weak())

    def _parts(self, keys: Keys) -> dict[str, Scores]:
        return {
            name: values * np.float32(WEIGHTS[name]) for name, values in self._features.of(keys, self._exact).items()
        }

    def _is_weak(self) -> bool:
        if any(len(holders) and share >= _WEAK_COVERAGE / 2 for holders, share in self._exact):
            return False
        is_one_word = len(self._question.terms) == 1
        bar = _WEAK_COSINE_OF_A_WORD if is_one_word else _WEAK_COSINE
        return self._features.best_cosine < bar and self._features.best_coverage < _WEAK_COVERAGE

    def _arms(self, depth: int) -> list[Keys]:
        shelf, question, features = self._shelf, self._question, self._features
        with stage("keywords") as finding:
            matching, scores = self._keywords.own(self._mask)
            finding.count(matches=len(matching))
        scores /= scores.max(initial=1e-6)
        if question.speakers:
            scores += 0.4 * (features.said_by(matching) | (shelf["flags"][matching] & MESSAGE == 0))
        arms = [best_of(matching, scores, depth)]
        if question.moments:
            then = np.zeros(shelf.size, np.bool_)
            for moment in question.moments:
                then |= (shelf["at"] >= moment.earliest) & (shelf["at"] <= moment.latest + LINGERS * 2)
            then &= self._mask & (shelf["flags"] & DATED > 0)
            arms.append(best_of(matching[then[matching]], scores[then[matching]], depth // 2))
        # Claims are few beside messages, and have arms of their own so that chatter can't crowd them out.
        is_stated = shelf["flags"][matching] & STATED > 0
        arms.append(best_of(matching[is_stated], scores[is_stated], depth // 4))
        if question.vector is not None:
            with stage("vectors") as finding:
                near = shelf.nearness(question.vector, self._mask)
                arms += [nearest := near.best(depth), near.best(depth // 4, shelf["flags"] & STATED > 0)]
                arms += [near.best(depth // 2, then)] if question.moments else []
                finding.count(neighbours=len(nearest))
        return arms

    def _candidates(self, arms: list[Keys]) -> Keys:
        shelf = self._shelf
        leading = np.concatenate([arm[:_WITH_NEIGHBOURS] for arm in arms])
        first = leading - shelf["piece"][leading]
        before = shelf["previous"][first].astype(np.int64)
        around = [self._keywords.around(leading)[0].ravel(), before - shelf["piece"][before], shelf["next"][leading]]
        keys: Keys = np.unique(
            np.concatenate([*arms, *(holders for holders, _ in self._exact), *self._messages(around)])
        )
        return keys[self._mask[keys]]

    def _messages(self, keys: list[Keys]) -> list[Keys]:
        return [some[self._shelf["flags"][some] & MESSAGE > 0] for some in keys]

    def _hops(self, keys: Keys, scores: Scores) -> list[tuple[float, Keys]]:
        """From the best claims to those about what they name: from Ana's employer to what it sells."""
        is_claim = self._shelf["flags"][keys] & CLAIM > 0
        leading = is_claim & (scores >= 0.7 * scores.max())
        if not leading.any():
            return []
        claims, hops = self._mask & (self._shelf["flags"] & CLAIM > 0), []
        for seed in best_of(keys[leading], scores[leading], _SEEDS).tolist():
            for name in self._leads_to(seed):
                reached = self._keywords.with_all(name, claims)
                reached = reached[self._shelf["record"][reached] != self._shelf["record"][seed]]
                if len(reached) > _HOPS_SEEN:
                    reached = best_of(reached[-5_000:], self._keywords.in_context(reached[-5_000:])[0], _HOPS_SEEN)
                hops += [(float(scores[np.searchsorted(keys, seed)]), reached)] * (len(reached) > 0)
        return hops

    def _linked(self, keys: Keys, parts: dict[str, Scores], hops: list[tuple[float, Keys]]) -> Scores:
        """The few that match best by themselves rise towards the claim that led to them, and never past it."""
        scores = sum(parts.values(), np.zeros(len(keys), np.float32))
        linked = np.zeros(len(keys), np.float32)
        for lead, reached in hops:
            places = np.searchsorted(keys, reached)
            places = best_of(places, scores[places], _HOPS_KEPT)
            linked[places] = np.maximum(linked[places], np.minimum(_HOP * lead, 0.9 * lead - scores[places]))
        return linked

    def _crowding(self, keys: Keys, scores: Scores) -> Scores:
        """What is left of each score, given how many better messages or passages its source has."""
        shelf = self._shelf
        order = np.lexsort((-scores, shelf["record"][keys]))
        records, units = shelf["record"][keys][order], (keys - shelf["piece"][keys])[order]
        is_new = np.zeros(len(keys), np.bool_)
        is_new[np.unique(units, return_index=True)[1]] = True
        counted = np.cumsum(is_new)
        place: Keys = counted - counted[np.searchsorted(records, records)]
        left = np.ones(len(keys), np.float32)
        left[order] = np.where(place < _MOST_OF_A_PAGE, _FURTHER ** (place - _OF_ONE_SOURCE + 1).clip(0), _THE_REST)
        return left


_ELSEWHERE, _GLOBAL = 0.92, 0.98
_UNPINNED = 0.96
_STRENGTH, _IMPORTANCE = 0.04, 0.02


def leanings(view: View, record: Record, project: str) -> dict[str, float]:
    held = BASE if record.kind == "source" else strength(view, record)
    return {
        "project": 1 if record.project == project else _GLOBAL if record.project == GLOBAL else _ELSEWHERE,
        "strength": 1 - _STRENGTH * (1 - held),
        "pinned": 1 if record.pinned else _UNPINNED,
        "importance": 1 - _IMPORTANCE * (1 - (0.5 if record.importance is None else record.importance)),
    }


# Later rounds are for deep pages, and for filters such as `statuses` that only the ledger can apply.
_DEPTHS = (100, 1_000, 10_000)
_READ_AT_ONCE = 16
_NAMES = 4
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][\w-]+(?: [A-Z][\w-]+)*")
_terms_of = lru_cache(maxsize=1024)(query_terms)


class Matching:
    def __init__(self, space: Space, view: View, selection: Selection, question: Question, project: str) -> None:
        self._project = project
        self._view = view
        with stage("filter") as filtering:
            shelf = space.index_arrays.shelf(view.index)
            # The wording of a merged record leads to its survivor.
            mask = shelf.visible(
                view, replace(selection, statuses=[*selection.statuses, "merged"], after=None, before=None)
            )
            # A message has a time of its own, so dates apply to entries and not to their records.
            if selection.after is not None:
                mask &= shelf["at"] >= selection.after
            if selection.before is not None:
                mask &= shelf["at"] < selection.before
            filtering.count(entries=int(np.count_nonzero(mask)))
        self._ranking = Ranking(view.index, shelf, mask, question, partial(_leads_to, view, question))
        self._first = self._ranking.rank(_DEPTHS[0])
        self._scores: dict[int, float] = {}
        self.is_weak = self._first.is_weak

    def __iter__(self) -> Iterator[Match]:
        seen: set[int] = set()
        ceiling = float("inf")
        for depth in _DEPTHS:
            ranked = self._first if depth == _DEPTHS[0] else self._ranking.rank(depth)
            places = [place for place, key in enumerate(ranked.keys.tolist()) if key not in seen]
            for start in range(0, len(places), _READ_AT_ONCE):
                some = places[start : start + _READ_AT_ONCE]
                entries = self._view.index.entries(ranked.keys[some].tolist(), texts=False)
                self._view.preload(entry.record for entry in entries.values() if not entry.passage)
                passages = [entry.passage for entry in entries.values() if entry.passage]
                self._view.preload_passages(passages)
                preload_ties(self._view, passages)
                for place in some:
                    entry, ceiling = entries[int(ranked.keys[place])], min(ceiling, float(ranked.scores[place]))
                    passage = self._view.passage(entry.passage) if entry.passage else None
                    record = self._view.record(entry.record)
                    shares = leanings(self._view, merges.root(self._view, record.id), self._project)
                    yield Match(record, ceiling, passage, shares=shares, parts=partial(ranked.why, place))
            if len(ranked.keys) < depth:
                return
            seen.update(ranked.keys.tolist())

    def score_of(self, record: Record) -> float:
        self._scores = self._scores or dict(zip(self._first.keys.tolist(), self._first.scores.tolist(), strict=True))
        return max((self._scores.get(entry.key, 0) for entry in self._view.index.open_entries(record.id)), default=0)


def _leads_to(view: View, question: Question, key: int) -> list[list[str]]:
    """What a claim names and the question doesn't: its entities, or in a plain sentence its capitalised words."""
    asked = {*question.terms, *question.names}
    claim = merges.root(view, view.index.entries([key], texts=False)[key].record)
    if not question.moments and status_of(view, claim) != "current":
        return []
    ends = [member for end in (claim.subject, claim.object) if end for member in merges.group(view, end)]
    names = [name for end in ends for name in (end.title, *end.aliases)] or _CAPITALISED.findall(claim.text)
    found = map(_terms_of, names)
    return [terms for terms in found if terms and asked.isdisjoint(terms) and not all(map(is_stop_term, terms))][
        :_NAMES
    ]
