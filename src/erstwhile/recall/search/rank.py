"""The third step of a search: which records and passages of a space may answer, and in what order."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from erstwhile.model.identity import field_facet, tag_facet
from erstwhile.model.records import REAL
from erstwhile.model.requests.reads import Search
from erstwhile.model.requests.types import read_date
from erstwhile.recall.filters import projects_meant
from erstwhile.recall.reach import Reach
from erstwhile.recall.search.fold import Candidate, Wanted
from erstwhile.recall.search.query import Question
from erstwhile.recall.space import Space
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

# A listing looks this far for claims that can be placed before it gives one that can't.
_LOOK_AHEAD = 2_000


class Candidates(Protocol):
    """Candidates in order, the best first."""

    def take(self, count: int) -> list[Candidate]:
        """Return the next few, or none once there are no more."""


@dataclass(frozen=True, slots=True)
class Ranking:
    """What one space offers for a question, before the page's records are read."""

    view: View
    request: Search
    question: Question
    wanted: Wanted
    candidates: Candidates | None = None  # None where only proposals are asked for
    project: str = ""  # the one whose records are preferred
    record_scores: dict[str, float] = field(default_factory=dict)  # that of each record's best entry
    relevance: dict[str, float] = field(default_factory=dict)  # how well each ranked passage matches by itself
    rarities: dict[str, float] = field(default_factory=dict)  # how much each term of the question counts
    entry_keys: dict[str, int] = field(default_factory=dict)  # each ranked passage's, in the index
    count_runs: Callable[[Collection[str]], Counter[str]] = Counter  # how often each command line was run
    is_weak: bool = False


def rank(
    space: Space, view: View, request: Search, questions: Sequence[Question], project: str, reach: Reach | None = None
) -> Ranking:
    """Order a space's candidates: by score, or without a query the newest first.

    `questions` are the wordings of one question, and a candidate has its best score under any of them. `reach` limits
    the candidates to what a brief or a hook may give.
    """
    question = questions[0]
    if request.statuses == ["proposed"]:
        return Ranking(view, request, question, Wanted(Selection()))
    wanted = _wanted(view, request, question, reach)
    if not (request.query or request.paths):
        return Ranking(view, request, question, wanted, _Listing(view, wanted.selection))
    from erstwhile.recall.search.paths import PathFilter  # these load numpy
    from erstwhile.recall.search.scoring import ScoredCandidates, filtered

    if not request.query:
        snapshot, mask = filtered(space, view, wanted.selection, paths=())
        return Ranking(
            view, request, question, wanted, _Listed(PathFilter(view, snapshot, mask, request.paths).story())
        )
    snapshot, mask = filtered(space, view, wanted.selection, request.paths)
    scored = [ScoredCandidates(view, snapshot, mask, wording, explain=request.explain) for wording in questions]
    return Ranking(
        view,
        request,
        question,
        wanted,
        _Merged(scored),
        project=project_name(view, project),
        record_scores=_highest(one.record_scores for one in scored),
        relevance=_highest(one.relevance for one in scored),
        rarities=scored[0].rarities,
        entry_keys={passage: key for one in scored for passage, key in one.entry_keys.items()},
        count_runs=scored[0].count_runs,
        is_weak=all(one.is_weak for one in scored),
    )


def _highest(all_scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    first, *others = all_scores
    highest = dict(first)
    for scores in others:
        for id, score in scores.items():
            highest[id] = max(score, highest.get(id, score))
    return highest


class _Merged:
    """The candidates of several wordings in one order. Folding drops a candidate when it comes again."""

    def __init__(self, wordings: Sequence[Candidates]) -> None:
        self._wordings = wordings
        self._waiting: list[list[Candidate]] = [[] for _ in wordings]

    def take(self, count: int) -> list[Candidate]:
        for wording, waiting in zip(self._wordings, self._waiting, strict=True):
            if len(waiting) < count:
                waiting += wording.take(count - len(waiting))
        taken: list[Candidate] = []
        while len(taken) < count and any(self._waiting):
            best = max(filter(None, self._waiting), key=lambda waiting: waiting[0].score)
            taken.append(best.pop(0))
            if not best:
                break  # that wording may have more, which must be asked for first
        return taken


class _Listed:
    """Candidates whose order is settled."""

    def __init__(self, candidates: list[Candidate]) -> None:
        self._left = candidates

    def take(self, count: int) -> list[Candidate]:
        taken = self._left[:count]
        del self._left[:count]
        return taken


class _Listing:
    """The records of a selection, the most recently written first."""

    def __init__(self, view: View, selection: Selection) -> None:
        self._view = view
        self._selection = selection
        self._taken = 0

    def take(self, count: int) -> list[Candidate]:
        first = self._taken
        records = self._view.ledger.selected(self._view.position, self._selection, limit=count, offset=first)
        self._taken += len(records)
        return [
            Candidate(record.id, _LOOK_AHEAD / (_LOOK_AHEAD + place)) for place, record in enumerate(records, first)
        ]


def _wanted(view: View, request: Search, question: Question, reach: Reach | None) -> Wanted:
    moment = None
    if request.valid_at:
        moment = read_date(request.valid_at)
    elif question.moments:
        moment = question.moments[0]
    selection = _selection(view, request)
    if reach:
        selection = replace(selection, shares=reach.shares)
    # What a brief or a hook gives is for today's work, whatever the prompt mentions.
    folds_older = bool(request.query) and (reach is not None or not question.asks_for_past)
    return Wanted(selection, request.statuses, moment, strict=bool(request.valid_at), folds_older=folds_older)


def _selection(view: View, request: Search) -> Selection:
    """Return the request's filters, as far as the ledger can apply them."""
    kinds: list[str] = ["source" if kind == "passage" else kind for kind in request.kinds]
    if not kinds and request.statuses and set(request.statuses) <= {"past", "future"}:
        kinds = ["claim", "note"]  # no source is ever past or future
    facets = [tag_facet(tag) for tag in request.tags]
    for name, value in request.fields.items():
        items = value if isinstance(value, list) else [value]
        facets += [field_facet(name, item) for item in items]
    stored_statuses = [status if status in ("archived", "retracted") else "active" for status in request.statuses]
    worlds = request.worlds or [REAL]
    return Selection(
        kinds=kinds,
        types=request.types,
        projects=projects_meant(view, request.projects),
        ids=[view.named(source, worlds[0]).id for source in request.sources],
        facets=facets,
        worlds=worlds,
        statuses=stored_statuses or ["active"],
        after=read_date(request.after).earliest if request.after else None,
        before=read_date(request.before).earliest if request.before else None,
    )
