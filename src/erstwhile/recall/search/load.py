"""The fourth step of a search: read the best candidates' records together, and fold them into one page."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from erstwhile.model.records import GLOBAL, Passage, Proposal, Record
from erstwhile.model.replies import compact
from erstwhile.model.requests.reads import Search
from erstwhile.model.steps import Command
from erstwhile.model.text.terms import query_terms
from erstwhile.model.text.word_forms import QueryForms
from erstwhile.model.traces import stage
from erstwhile.recall.filters import misnamed
from erstwhile.recall.reach import Reach
from erstwhile.recall.search.fold import LEADING_CANDIDATES, Candidate, Fold, Match, has_history
from erstwhile.recall.search.overturns import REORDERED_HITS, Overturn, Overturns
from erstwhile.recall.search.query import Question
from erstwhile.recall.search.rank import Ranking, rank
from erstwhile.recall.search.sentence_judge import SentenceJudge
from erstwhile.recall.search.sequels import Sequel, SessionTurns
from erstwhile.recall.space import Space
from erstwhile.recall.state import merges, similar
from erstwhile.recall.state.citations import claims_from, ids_from
from erstwhile.recall.state.code_changes import is_checked, preload_code
from erstwhile.recall.state.labels import BASE_STRENGTH, strength
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.view import View

# Folding joins some candidates and reorders others, so more are read than the page has room for.
_CANDIDATES_A_HIT = 2
_SPARE_CANDIDATES = 10
_LARGEST_BATCH = 1_000

# Small preferences among matches that are otherwise equal. Each is a share of the score, so none can hide a match.
_OTHER_PROJECT = 0.92
_GLOBAL_PROJECT = 0.98
_UNPINNED = 0.96
_STRENGTH = 0.04
_IMPORTANCE = 0.02

_UNCHECKED = "Some hits are still being checked against the code. `fetch` waits for that."


@dataclass(frozen=True, slots=True)
class Found:
    """The best matches of one space, in order."""

    ranking: Ranking
    matches: list[Match]


@dataclass(frozen=True, slots=True)
class PageItem:
    """A match or one of the caller's own proposals, with the ranking of its space."""

    ranking: Ranking
    match: Match | Proposal


@dataclass(frozen=True, slots=True)
class Page:
    """What a reply will show, with its records read."""

    items: list[PageItem]
    sequels: dict[str, Sequel]  # by the id of the passage that they are shown under
    overturns: dict[str, Overturn]  # likewise
    has_more: bool
    is_weak: bool
    names_spaces: bool
    terms: tuple[str, ...]  # those around which long texts are cut
    forms: QueryForms
    warnings: list[str]


def load_page(rankings: Sequence[Ranking], request: Search, actor: str, judge: SentenceJudge) -> Page:
    """Return the page that the request asks for. The matches of several spaces share one order."""
    asks_for_proposals = "proposed" in request.statuses
    end = request.offset + request.limit
    with stage("fold") as folding:
        items = []
        if asks_for_proposals:
            items = [PageItem(ranking, proposal) for ranking in rankings for proposal in _proposals(ranking, actor)]
        by_space = []
        overturns: dict[str, Overturn] = {}
        for ranking in rankings:
            finder = Overturns(ranking, judge)
            matches = finder.reordered(_best_matches(ranking, max(end + 1, REORDERED_HITS)))
            by_space.append([(ranking, match) for match in matches])
            overturns |= finder.found
        items += [PageItem(*pair) for pair in heapq.merge(*by_space, key=lambda pair: -pair[1].score)]
        shown = items[request.offset : end]
        folding.count(hits=len(shown))
        sequels: dict[str, Sequel] = {}
        for ranking in rankings:
            own = [item.match for item in shown if item.ranking is ranking and isinstance(item.match, Match)]
            _preload_similar(ranking.view, own)
            own_sequels = _sequels(ranking, own)
            _check_page(ranking.view, own, own_sequels)
            sequels |= own_sequels
    return Page(
        items=shown,
        sequels=sequels,
        overturns=overturns,
        has_more=len(items) > end,
        is_weak=all(ranking.is_weak for ranking in rankings) and not asks_for_proposals,
        names_spaces=len(rankings) > 1,
        terms=rankings[0].question.terms or tuple(query_terms(" ".join(request.paths))),
        forms=rankings[0].question.forms,
        warnings=[*_warnings(rankings, request), *_unchecked_warning(shown)],
    )


def find(
    space: Space,
    view: View,
    request: Search,
    question: Question,
    project: str,
    *,
    count: int,
    reach: Reach | None = None,
) -> Found:
    """Return a space's first `count` matches, for a brief or a hook that presents them in its own way."""
    ranking = rank(space, view, request, [question], project, reach)
    return Found(ranking, _best_matches(ranking, count))


def _best_matches(ranking: Ranking, count: int) -> list[Match]:
    """Return the first `count` matches. One batch of candidates is usually enough, and each further one is larger."""
    if ranking.candidates is None:
        return []
    min_score = ranking.request.min_score if ranking.request.query else 0
    fold = Fold(ranking.view, ranking.wanted, ranking.record_scores, count=count, min_score=min_score)
    size = count * _CANDIDATES_A_HIT + _SPARE_CANDIDATES
    taken = 0
    while not fold.is_complete:
        batch = ranking.candidates.take(min(size, _LARGEST_BATCH))
        if not batch:
            fold.finish()
            break
        _preload(ranking, batch)
        _check_code(ranking, batch, leading=max(LEADING_CANDIDATES - taken, 0))
        taken += len(batch)
        fold.add([_as_match(ranking, candidate) for candidate in batch])
        size *= 2
    return fold.matches


def _preload(ranking: Ranking, batch: list[Candidate]) -> None:
    """Read these candidates' records and passages, and what their status rests on."""
    view = ranking.view
    passages = [candidate.passage for candidate in batch if candidate.passage]
    view.read_passages(passages)
    ids = [candidate.record for candidate in batch]
    preload_state(view, [*ids, *ids_from(view, passages)])


def _check_code(ranking: Ranking, batch: list[Candidate], *, leading: int) -> None:
    """Check the candidates' records, and the passages of the `leading` first, against the checkout at once."""
    view = ranking.view
    if view.code is None or not ranking.request.query:
        return
    passages = view.read_passages(candidate.passage for candidate in batch[:leading] if candidate.passage)
    of_sources = [passage for passage in passages if view.record(passage.record).kind == "source"]
    preload_code(view, [*merges.roots(view, [candidate.record for candidate in batch]), *of_sources])


def _check_page(view: View, matches: list[Match], sequels: dict[str, Sequel]) -> None:
    """Check at once the page's matches, and what is shown under them."""
    if view.code is None:
        return
    newer = [later for match in matches if has_history(match.record) for later in similar.newer(view, match.record)]
    evidence = [match.evidence for match in matches if match.evidence]
    older = [old for match in matches for old in match.older]
    preload_code(view, [*(match.said for match in matches), *older, *newer, *evidence, *_passages_under(sequels)])


def _preload_similar(view: View, matches: list[Match]) -> None:
    """Read the claims that may have outdated these matches, or the claims that were taken from them."""
    records = [match.record for match in matches]
    for match in matches:
        if match.passage:
            records += claims_from(view, match.passage)
    similar.preload_newer(view, records)


def _sequels(ranking: Ranking, matches: list[Match]) -> dict[str, Sequel]:
    """Return what their sessions add to the matches. All the sessions are read in one statement."""
    view = ranking.view
    passages = [match.passage for match in matches if match.passage and match.has_steps]
    if not passages:
        return {}
    by_session: dict[str, list[Passage]] = defaultdict(list)
    for passage in view.ledger.rows(Passage, view.position, record=[passage.record for passage in passages]):
        by_session[passage.record].append(passage)
    sessions = {passage.record: SessionTurns(by_session[passage.record], ranking.relevance) for passage in passages}
    lines = {passage.id: Command.of(passage.text).line for passage in passages if passage.step == "command"}
    runs = ranking.count_runs(lines.values())
    sequels = {
        passage.id: sessions[passage.record].sequel(passage, runs[lines.get(passage.id, "")]) for passage in passages
    }
    under = _passages_under(sequels)
    preload_state(view, ids_from(view, [passage.id for passage in view.read_passages(one.id for one in under)]))
    return sequels


def _passages_under(sequels: dict[str, Sequel]) -> list[Passage]:
    return [
        passage
        for sequel in sequels.values()
        for passage in (*sequel.continued, *sequel.before, *sequel.then, *sequel.later)
    ]


def _as_match(ranking: Ranking, candidate: Candidate) -> Match:
    view = ranking.view
    record = view.record(candidate.record)
    passage = view.passage(candidate.passage) if candidate.passage else None
    if passage is None and record.kind == "source" and ranking.request.query:  # its tags or properties matched
        passage = next(iter(view.passages(record.id)), None)
    boosts = _boosts(view, merges.root(view, record.id), ranking.project) if ranking.request.query else {}
    return Match(record, candidate.score, passage, boosts=boosts, parts=candidate.parts, has_steps=candidate.has_steps)


def _boosts(view: View, record: Record, project: str) -> dict[str, float]:
    """Return the share of its score that a record keeps on each count."""
    if record.project == project:
        for_project = 1.0
    elif record.project == GLOBAL:
        for_project = _GLOBAL_PROJECT
    else:
        for_project = _OTHER_PROJECT
    record_strength = BASE_STRENGTH if record.kind == "source" else strength(view, record)
    importance = 0.5 if record.importance is None else record.importance
    return {
        "project": for_project,
        "strength": 1 - _STRENGTH * (1 - record_strength),
        "pinned": 1 if record.pinned else _UNPINNED,
        "importance": 1 - _IMPORTANCE * (1 - importance),
    }


def _proposals(ranking: Ranking, actor: str) -> list[Proposal]:
    """Return the actor's waiting proposals that have a term of the query, the newest first: they are in no index."""
    view = ranking.view
    wanted = set(query_terms(ranking.request.query))
    waiting = reversed(view.tables.proposals.waiting(view.now, actor=actor))
    forms = QueryForms.of(ranking.request.query, wanted)
    return [proposal for proposal in waiting if not wanted or wanted & forms.terms_in(compact(proposal.steps))]


def _unchecked_warning(shown: list[PageItem]) -> list[str]:
    """Return a warning if the search stopped waiting for the checkout, so that a hit may lack its label."""
    for item in shown:
        if isinstance(item.match, Match) and not is_checked(item.ranking.view, item.match.said):
            return [_UNCHECKED]
    return []


def _warnings(rankings: Sequence[Ranking], request: Search) -> list[str]:
    """Return a warning about a filter that no space can meet, then the model's."""
    about_filters = [
        misnamed(ranking.view, project=request.projects, world=request.worlds, type=request.types)
        for ranking in rankings
    ]
    warnings = [about_filters[0]] if all(about_filters) else []
    warnings += [ranking.question.warning for ranking in rankings if ranking.question.warning]
    return list(dict.fromkeys(warnings))
