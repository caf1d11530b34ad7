"""The matches of a question, best first, read from the ledger only as far as they are asked for."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from erstwhile.model.records import Record
from erstwhile.model.stages import stage
from erstwhile.model.terms import is_stop_term, query_terms
from erstwhile.recall import merges
from erstwhile.recall.citing import preload_ties
from erstwhile.recall.folding import Match
from erstwhile.recall.leanings import leanings
from erstwhile.recall.question import Question
from erstwhile.recall.ranking import Ranking
from erstwhile.recall.space import Space
from erstwhile.recall.standing import status_of
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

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
            shelf = space.catalogue.shelf(view.index)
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
