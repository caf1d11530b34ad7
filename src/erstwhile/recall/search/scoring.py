"""Draws a question's candidates from the index by keywords, meaning, speaker and date, and scores them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from erstwhile.model.text.terms import is_stop_term, query_terms
from erstwhile.model.traces import stage
from erstwhile.recall.index.arrays import OPEN, IndexSnapshot, Keys, Mask, Scan, best_of, said_from, united
from erstwhile.recall.index.entries import BARE, CLAIM, COMMAND, DATED, FILES, LINGERS, MESSAGE, REJECTION, STATED
from erstwhile.recall.search.commands import Commands
from erstwhile.recall.search.features import WEIGHTS, Features
from erstwhile.recall.search.fold import Candidate
from erstwhile.recall.search.keywords import Keywords, Scores
from erstwhile.recall.search.paths import PathFilter
from erstwhile.recall.search.query import Question
from erstwhile.recall.search.turns import sessions_with_steps, turn_numbers
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.state.status import status_of
from erstwhile.recall.view import View, per_position
from erstwhile.store.ledger import Selection

# How many candidates each way of finding them brings. Later rounds are for deep pages, and for filters such as
# `statuses` that only the ledger can apply.
_DEPTHS = (100, 1_000, 10_000)
_WITH_NEIGHBOURS = 40
_BARE_NAME = 0.25
_RUNS_A_COMMAND = 10  # commands repeat, so this many times as many are looked at

# One source has a few hits at full score. Each further one counts for less than the last.
_FULL_HITS_OF_A_SOURCE = 4
_FURTHER_HIT = 0.96
_MOST_HITS_OF_A_SOURCE = 7
_REMAINING_HIT = 0.55

# A hop leads from one of the best claims, a seed, to the claims about something that it names.
_SEEDS = 3
_SEED_SHARE = 0.7  # of the best score
_NAMES_A_SEED = 4
_HOPS_COMPARED = 5_000
_HOPS_SEEN = 100
_HOPS_KEPT = 2
_HOP_SHARE = 0.5
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][\w-]+(?: [A-Z][\w-]+)*")

_WEAK_COSINE = 0.36
_WEAK_COSINE_OF_A_WORD = 0.46  # a word alone is loosely near to much, and above all to other short texts
_WEAK_COVERAGE = 0.6
_WEAK_COVERAGE_ALONE = 0.4  # in a language that the model doesn't know, so that no meaning can make up for words

_terms_of = lru_cache(maxsize=1024)(query_terms)


@dataclass(frozen=True, slots=True)
class Ranked:
    """Index entries with their scores, the best first."""

    keys: Keys
    scores: Scores
    parts: dict[str, Scores]  # they add up to the scores
    is_weak: bool = False

    def why(self, place: int) -> dict[str, float]:
        """Return the parts of one score that are not zero."""
        rounded = {name: round(float(part[place]), 2) for name, part in self.parts.items()}
        return {name: part for name, part in rounded.items() if part}


@dataclass(frozen=True, slots=True)
class _Hop:
    seed_score: float
    reached: Keys


class ScoredCandidates:
    """A question's candidates, the best first. Once those of one depth are all taken, it looks deeper."""

    def __init__(self, view: View, snapshot: IndexSnapshot, mask: Mask, question: Question, *, explain: bool) -> None:
        if question.embedder and snapshot.embedder not in ("", question.embedder):
            question = replace(question, vector=None)  # another process changed the model since it was embedded
        self._scorer = Scorer(view, snapshot, mask, question)
        self._index = view.index
        self._snapshot = snapshot
        self._with_steps = set(self._scorer.sessions.tolist())
        self._explain = explain
        self._round = 0
        self._ranked = self._scorer.rank(_DEPTHS[0])
        self._places = list(range(len(self._ranked.keys)))  # those in `_ranked` that are yet to be taken
        self._seen: set[int] = set()
        self._ceiling = float("inf")
        self.is_weak = self._ranked.is_weak
        self.rarities = self._scorer.rarities
        keys = self._ranked.keys.tolist()
        origins = snapshot.origins(view.index, keys)
        passages = [origin.passage for origin in origins]
        self.record_scores = self._best_by_record([origin.record for origin in origins])
        self.relevance = dict(zip(passages, self._own_matches(), strict=True))
        self.entry_keys = dict(zip(passages, keys, strict=True))

    def take(self, count: int) -> list[Candidate]:
        """Return the next few. Scores never rise, although a deeper round scores on a scale of its own."""
        while not self._places and self._can_look_deeper():
            self._look_deeper()
        places = self._places[:count]
        del self._places[:count]
        keys = self._ranked.keys[places]
        origins = self._snapshot.origins(self._index, keys.tolist())
        scores = self._ranked.scores[places].tolist()
        records = self._snapshot["record"][keys].tolist()
        candidates = []
        for place, origin, score, record in zip(places, origins, scores, records, strict=True):
            self._ceiling = min(self._ceiling, score)
            parts = self._ranked.why(place) if self._explain else {}
            has_steps = record in self._with_steps
            candidates.append(Candidate(origin.record, self._ceiling, origin.passage, parts, has_steps))
        return candidates

    def count_runs(self, lines: Collection[str]) -> Counter[str]:
        """Return how often each of these command lines was run, within the search's filters."""
        return self._scorer.commands.count_runs(lines)

    def _own_matches(self) -> list[float]:
        """Return how well each ranked entry matches by its own words and meaning, whatever its source holds."""
        parts = self._ranked.parts
        if not parts:
            return []
        matches: list[float] = (parts["keywords"] + parts["coverage"] + parts["meaning"]).tolist()
        return matches

    def _can_look_deeper(self) -> bool:
        return self._round + 1 < len(_DEPTHS) and self._scorer.found_count >= _DEPTHS[self._round]

    def _look_deeper(self) -> None:
        self._seen.update(self._ranked.keys.tolist())
        self._round += 1
        self._ranked = self._scorer.rank(_DEPTHS[self._round])
        self._places = [place for place, key in enumerate(self._ranked.keys.tolist()) if key not in self._seen]

    def _best_by_record(self, records: list[str]) -> dict[str, float]:
        """Return the score of each record's best entry, among those that still stand."""
        are_open = (self._snapshot["until"][self._ranked.keys] == OPEN).tolist()
        best: dict[str, float] = {}
        for record, score, is_open in zip(records, self._ranked.scores.tolist(), are_open, strict=True):
            if is_open and record not in best:
                best[record] = score
        return best


def filtered(space: Space, view: View, selection: Selection, paths: Sequence[str]) -> tuple[IndexSnapshot, Mask]:
    """Return the index's arrays, and which of their entries pass the filters."""
    with stage("filter") as filtering:
        snapshot = space.index_arrays.snapshot(view)
        mask = _selected_entries(view, snapshot, selection)
        if paths:
            mask = mask & PathFilter(view, snapshot, mask, paths).selected()
        filtering.count(entries=int(np.count_nonzero(mask)))
    return snapshot, mask


@per_position
def _selected_entries(view: View, snapshot: IndexSnapshot, selection: Selection) -> Mask:
    # The wording of a merged record leads to its survivor.
    mask = snapshot.visible(view, replace(selection, statuses=[*selection.statuses, "merged"], after=None, before=None))
    # A message has a time of its own, so dates apply to entries and not to their records.
    if selection.after is not None:
        mask &= said_from(snapshot["at"], selection.after)
    if selection.before is not None:
        mask &= ~said_from(snapshot["at"], selection.before)
    mask.flags.writeable = False
    return mask


class Scorer:
    """Scores the entries in `mask` for one question."""

    def __init__(self, view: View, snapshot: IndexSnapshot, mask: Mask, question: Question) -> None:
        self._view = view
        self._snapshot = snapshot
        self._mask = mask
        self._question = question
        self._scan = None if question.vector is None else Scan(snapshot, question.vector)
        with stage("keywords"):
            self._keywords = Keywords(view.index, snapshot, question)
            self.commands = Commands(view.index, snapshot, self._keywords, mask)
            self._is_routine = snapshot.flagged(COMMAND | FILES)
            self._exact = [self._holding(literal) for literal in question.literals]
        self.rarities = {term: self._keywords.rarity(term) for term in question.terms}
        self.sessions = sessions_with_steps(snapshot)
        self.found_count = 0  # how many entries the last round drew, with each run of a command
        self._features = Features(view.index, snapshot, question, self._keywords)

    def rank(self, depth: int) -> Ranked:
        """Return the scored candidates, of which each way of finding them brings up to `depth`."""
        found = self._find(depth)
        with stage("rank") as ranking:
            keys = self._with_context(found)
            self.found_count = len(keys)
            ranked = self._score(self._without_repeats(keys))
            ranking.count(candidates=len(ranked.keys))
        return ranked

    def _holding(self, literal: str) -> tuple[Keys, float]:
        """Return the entries that hold a literal, and its share of the question. Routine steps are sought apart."""
        if not self._snapshot.has_any(COMMAND | FILES):
            return self._keywords.holding(literal, self._mask)
        said, share = self._keywords.holding(literal, self._mask & ~self._is_routine)
        done, _ = self._keywords.holding(literal, self._mask & self._is_routine)
        return np.concatenate([said, done]), share

    def _without_repeats(self, keys: Keys) -> Keys:
        """Keep of each command's runs the one that matches best, and of equals the newest."""
        is_command = self.commands.mask[keys]
        if not is_command.any():
            return keys
        commands = keys[is_command]
        scores = self._keywords.in_context(commands)[0]
        for holders, share in self._exact:
            scores += share * self._keywords.whole * np.isin(commands, holders)
        return united(keys[~is_command], self.commands.first_runs(best_of(commands, scores, len(commands))))

    def _find(self, depth: int) -> list[Keys]:
        """Return the best entries by keywords and by meaning: of all, of the time asked about, and of the stated."""
        then = self._said_then() if self._question.moments else None
        found = self._by_keywords(depth, then)
        if self._scan is None:
            return found
        with stage("vectors") as finding:
            near = self._scan.nearness(self._mask)
            nearest = near.best(depth)
            found.append(nearest)
            found.append(near.best(depth // 4, self._snapshot.flagged(STATED)))
            if then is not None:
                found.append(near.best(depth // 2, then))
            finding.count(neighbours=len(nearest))
        return found

    def _by_keywords(self, depth: int, then: Mask | None) -> list[Keys]:
        snapshot = self._snapshot
        with stage("keywords") as finding:
            matching, scores = self._keywords.own(self._mask)
            finding.count(matches=len(matching))
        scores /= scores.max(initial=1e-6)
        if self._question.speakers:
            is_favoured = self._features.said_by(matching) | ~snapshot.flagged(MESSAGE).take(matching)
            scores += 0.4 * is_favoured
        found = []
        # Commands and edits are many, and are sought apart so that they can't crowd out what was said.
        if snapshot.has_any(COMMAND | FILES):
            is_routine = self._is_routine.take(matching)
            found.append(best_of(matching[is_routine], scores[is_routine], depth * _RUNS_A_COMMAND))
            matching = matching[~is_routine]
            scores = scores[~is_routine]
        found.append(best_of(matching, scores, depth))
        if then is not None:
            places = then.take(matching).nonzero()[0]
            found.append(best_of(matching[places], scores[places], depth // 2))
        # Claims are few beside messages, and are sought apart so that chatter can't crowd them out.
        places = snapshot.flagged(STATED).take(matching).nonzero()[0]
        found.append(best_of(matching[places], scores[places], depth // 4))
        return found

    def _said_then(self) -> Mask:
        """Return which entries were said at a time that the question names, or soon after."""
        snapshot = self._snapshot
        then = np.zeros(snapshot.size, np.bool_)
        afterwards = 0 if self._question.is_of_late else 2 * LINGERS
        for moment in self._question.moments:
            then |= said_from(snapshot["at"], moment.earliest) & (snapshot["at"] <= moment.latest + afterwards)
        then &= self._mask & snapshot.flagged(DATED)
        return then

    def _with_context(self, found: list[Keys]) -> Keys:
        """Return all that was found, the exact matches, and the messages and rejections around the best, by key."""
        snapshot = self._snapshot
        leading = np.concatenate([keys[:_WITH_NEIGHBOURS] for keys in found])
        parts = [*found, *(holders for holders, _ in self._exact)]
        if snapshot.has_any(MESSAGE):
            first_pieces = leading - snapshot["piece"][leading]
            before = snapshot["previous"][first_pieces].astype(np.int64)
            neighbours, _ = self._keywords.around(leading)
            around = np.concatenate([neighbours.ravel(), before - snapshot["piece"][before], snapshot["next"][leading]])
            parts.append(around[snapshot["flags"][around] & MESSAGE > 0])
        if snapshot.has_any(REJECTION):
            rejections = np.flatnonzero(snapshot.flagged(REJECTION))
            parts.append(rejections[np.isin(snapshot["record"][rejections], snapshot["record"][leading])])
        candidates = united(*parts)
        return candidates[self._mask[candidates]]

    def _score(self, keys: Keys) -> Ranked:
        if not len(keys):
            return Ranked(keys, np.zeros(0, np.float32), {})
        parts = self._parts(keys)
        hops = self._hops(keys, _total(parts))
        if hops:
            with_reached = united(keys, *(hop.reached for hop in hops))
            if len(with_reached) > len(keys):
                keys = with_reached
                parts = self._parts(keys)
            parts["linked"] = _linked(keys, _total(parts), hops)
        scores = _total(parts)
        parts["bare_name"] = scores * np.float32(_BARE_NAME - 1) * (self._snapshot["flags"][keys] & BARE > 0)
        scores += parts["bare_name"]
        parts["same_source"] = scores * (self._crowding(keys, scores) - 1) * (parts["exact"] == 0)
        scores += parts["same_source"]
        order = np.lexsort((-keys, -scores))
        return Ranked(keys[order], scores[order], {name: part[order] for name, part in parts.items()}, self._is_weak())

    def _parts(self, keys: Keys) -> dict[str, Scores]:
        turns = np.zeros(len(keys), np.int64)
        if len(self.sessions):
            sessions = np.intersect1d(self.sessions, self._snapshot["record"][keys])
            turns = turn_numbers(self._snapshot, self._mask, sessions)[keys]
        features = self._features.of(keys, self._exact, turns, self.commands.successes(keys))
        weighted = np.array(list(features.values()), np.float32)
        weighted *= np.array([WEIGHTS[name] for name in features], np.float32)[:, None]
        return dict(zip(features, weighted, strict=True))

    def _is_weak(self) -> bool:
        """Tell whether even the best candidate is far in meaning, and lacks much of the question."""
        if any(len(holders) and share >= _WEAK_COVERAGE / 2 for holders, share in self._exact):
            return False
        if self._features.is_misread:
            return self._features.best_coverage < _WEAK_COVERAGE_ALONE
        is_one_word = len(self._question.terms) == 1
        least_cosine = _WEAK_COSINE_OF_A_WORD if is_one_word else _WEAK_COSINE
        return self._features.best_cosine < least_cosine and self._features.best_coverage < _WEAK_COVERAGE

    def _hops(self, keys: Keys, scores: Scores) -> list[_Hop]:
        """Return the hops from the best claims to those about what they name: from Ana's employer to what it sells."""
        snapshot = self._snapshot
        leading = (snapshot["flags"][keys] & CLAIM > 0) & (scores >= _SEED_SHARE * scores.max())
        if not leading.any():
            return []
        # The first round needs every origin, and one statement does for both.
        origins = snapshot.origins(self._view.index, keys.tolist())
        seed_keys = best_of(keys[leading], scores[leading], _SEEDS)
        seeds = {int(keys[place]): origins[place].record for place in keys.searchsorted(seed_keys)}
        preload_state(self._view, seeds.values())
        names = [(key, name) for key, record in seeds.items() for name in self._names_in(record)]
        self._keywords.read([term for _, name in names for term in name])
        claims = self._mask & snapshot.flagged(CLAIM)
        hops = []
        # Seeds often share a name, such as that of their speaker.
        having = {name: self._keywords.with_all(name, claims) for name in {name for _, name in names}}
        for seed_key, name in names:
            reached = having[name][snapshot["record"][having[name]] != snapshot["record"][seed_key]]
            if len(reached) > _HOPS_SEEN:
                newest = reached[-_HOPS_COMPARED:]
                reached = best_of(newest, self._keywords.in_context(newest)[0], _HOPS_SEEN)
            if len(reached):
                hops.append(_Hop(float(scores[keys.searchsorted(seed_key)]), reached))
        return hops

    def _names_in(self, id: str) -> list[tuple[str, ...]]:
        """Return the terms of each name that a claim has and the question hasn't.

        The names are those of its entities, or in a plain sentence its capitalised words.
        """
        view = self._view
        claim = merges.root(view, id)
        if not self._question.moments and status_of(view, claim) != "current":
            return []
        entities = [member for end in (claim.subject, claim.object) if end for member in merges.group(view, end)]
        names = [name for entity in entities for name in (entity.title, *entity.aliases)]
        asked = {*self._question.terms, *self._question.names}
        new_names = []
        for name in names or _CAPITALISED.findall(claim.text):
            terms = _terms_of(name)
            if asked.isdisjoint(terms) and not all(map(is_stop_term, terms)):
                new_names.append(tuple(terms))
        return new_names[:_NAMES_A_SEED]

    def _crowding(self, keys: Keys, scores: Scores) -> Scores:
        """Return what is left of each score, given how many better messages or passages its source has.

        A session's commands and edits count apart from what was said in it.
        """
        snapshot = self._snapshot
        groups = 2 * snapshot["record"][keys].astype(np.int64) + self._is_routine[keys]
        order = np.lexsort((-scores, groups))
        records = groups[order]
        messages = (keys - snapshot["piece"][keys])[order]
        is_new = np.zeros(len(keys), np.bool_)
        is_new[np.unique(messages, return_index=True)[1]] = True
        counted = np.cumsum(is_new)
        place: Keys = counted - counted[np.searchsorted(records, records)]
        fading = _FURTHER_HIT ** (place - _FULL_HITS_OF_A_SOURCE + 1).clip(0)
        left = np.ones(len(keys), np.float32)
        left[order] = np.where(place < _MOST_HITS_OF_A_SOURCE, fading, _REMAINING_HIT)
        return left


def _total(parts: dict[str, Scores]) -> Scores:
    total: Scores = np.array(list(parts.values())).sum(0)
    return total


def _linked(keys: Keys, scores: Scores, hops: list[_Hop]) -> Scores:
    """Return what hops add: the few that match best by themselves rise towards their seed, and never past it."""
    linked = np.zeros(len(keys), np.float32)
    for hop in hops:
        places = keys.searchsorted(hop.reached)
        places = best_of(places, scores[places], _HOPS_KEPT)
        rise = np.minimum(_HOP_SHARE * hop.seed_score, 0.9 * hop.seed_score - scores[places])
        linked[places] = np.maximum(linked[places], rise)
    return linked
