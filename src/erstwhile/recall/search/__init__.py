"""`search`: filter, rank, fold, and cut to the budget."""

import heapq
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice, repeat, takewhile

from erstwhile.model.identity import field_facet, tag_facet
from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import REFERENCE, Reply, compact, without_empty
from erstwhile.model.requests.reads import Search
from erstwhile.model.text.terms import query_terms, terms
from erstwhile.model.time.dates import parse_moment
from erstwhile.model.traces import stage
from erstwhile.recall.budget import Excerpts, fit
from erstwhile.recall.filters import misnamed, projects_meant
from erstwhile.recall.hits import proposal_hit
from erstwhile.recall.reach import Reach
from erstwhile.recall.search.fold import Folding, Match, Show, Wanted
from erstwhile.recall.search.query import Question
from erstwhile.recall.space import Space
from erstwhile.recall.state import similar
from erstwhile.recall.state.citations import claims_from
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_LISTED_AT_ONCE = 50
# A listing looks this far for claims that can be placed before it gives one that can't.
_LOOK_AHEAD = 2_000
_WEAK = "Nothing matches well. These are only the nearest; the memory may not hold the answer."
_NONE = "Nothing matches. Try other words, or fewer filters."


@dataclass(frozen=True, slots=True)
class Found:
    hits: Iterator[tuple[Match, Show]]
    is_weak: bool = False


def search(asked: Mapping[Space, Question], request: Search, *, project: str, actor: str, warning: str) -> Reply:
    """Where several spaces are asked, their hits share one list, and each names its space."""
    with ExitStack() as open_views:
        views: dict[Space, View] = {}
        for space in asked:
            first = next(iter(views.values()), None)
            views[space] = open_views.enter_context(space.view(request.known_at, beside=first))
        results = {view: found(space, view, request, asked[space], project) for space, view in views.items()}
        doubts = [misnamed(one, project=request.projects, world=request.worlds, type=request.types) for one in results]
        streams = [zip(repeat(view), result.hits, strict=False) for view, result in results.items()]
        own = [_own_proposals(view, request, actor) for view in results if "proposed" in request.statuses]
        merged = heapq.merge(*own, *streams, key=lambda pair: -pair[1][0].score)
        with stage("fold") as folding:
            ahead = list(islice(merged, request.offset, request.offset + request.limit + 1))
            shown = ahead[: request.limit]
            folding.count(hits=len(shown))
        with stage("describe"):
            for view in results:
                matches = [match for its, (match, _) in shown if its is view]
                behind = [claim for match in matches if match.passage for claim in claims_from(view, match.passage)]
                similar.expect_newer(view, [*(match.record for match in matches), *behind])
            hits = [show() | without_empty(space=len(views) > 1 and view.space) for view, (_, show) in shown]
    is_weak = all(result.is_weak for result in results.values()) and not own
    is_poor = bool(request.query) and (is_weak or not (hits or request.offset))

    def page(count: int) -> Reply:
        return {"results": hits[:count]} | without_empty(
            next_offset=count < len(ahead) and request.offset + count,
            weak=is_poor and (_WEAK if hits else _NONE),
            warning=f"{doubts[0] if all(doubts) else ''} {warning}".strip(),
            notice=count > 0 and REFERENCE,
        )

    with stage("fit") as fitting:
        reply = fit(page, len(hits), request.max_chars, Excerpts(next(iter(asked.values())).terms).cut)
        fitting.count(hits=len(reply["results"]))
    return reply


def _own_proposals(view: View, request: Search, actor: str) -> Iterator[tuple[View, tuple[Match, Show]]]:
    """They are listed, not ranked: what is only proposed is in no index."""
    wanted = set(query_terms(request.query))
    for proposal in reversed(view.tables.proposals.waiting(view.now, actor=actor)):
        if not wanted or wanted.intersection(terms(compact(proposal.steps))):
            stand_in = Record(id=proposal.id, kind="source", type="proposal")
            yield view, (Match(stand_in, math.inf), partial(proposal_hit, view, proposal))


def found(
    space: Space, view: View, request: Search, question: Question, project: str, reach: Reach | None = None
) -> Found:
    """The hits of one space, best first. `reach` limits them to what a brief or a hook may give."""
    if request.statuses == ["proposed"]:
        return Found(iter(()))
    moment = parse_moment(request.valid_at) if request.valid_at else next(iter(question.moments), None)
    selection = replace(_selection(view, request), shares=reach.shares if reach else [])
    wanted = Wanted(selection, request.statuses, moment, bool(request.valid_at))
    if not request.query:
        return Found(Folding(view, wanted, lambda _: 0).hits(_listed(view, wanted.selection)))
    from erstwhile.recall.search.rank import Matching

    matching = Matching(space, view, wanted.selection, question, project_name(view, project))
    folded = Folding(view, wanted, matching.score_of).hits(matching)
    good = takewhile(lambda pair: round(pair[0].score, 2) >= request.min_score, folded)

    def scored(match: Match, show: Show) -> Reply:
        return show() | without_empty(score=round(match.score, 2), why=request.explain and match.why())

    return Found(((match, partial(scored, match, show)) for match, show in good), matching.is_weak)


def _selection(view: View, request: Search) -> Selection:
    stored = [status if status in ("archived", "retracted") else "active" for status in request.statuses]
    in_time = bool(request.statuses) and set(request.statuses) <= {"past", "future"}  # which no source ever is
    worlds = request.worlds or [REAL]
    fields = ((name, item) for name, value in request.fields.items() for item in _each(value))
    return Selection(
        kinds=["source" if kind == "passage" else kind for kind in request.kinds] or ["claim", "note"] * in_time,
        types=request.types,
        projects=projects_meant(view, request.projects),
        ids=[view.named(source, worlds[0]).id for source in request.sources],
        facets=[*map(tag_facet, request.tags), *(field_facet(name, item) for name, item in fields)],
        worlds=worlds,
        statuses=stored or ["active"],
        after=parse_moment(request.after).earliest if request.after else None,
        before=parse_moment(request.before).earliest if request.before else None,
    )


def _each(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _listed(view: View, selection: Selection) -> Iterator[Match]:
    for offset in count(0, _LISTED_AT_ONCE):
        records = view.ledger.selected(view.position, selection, limit=_LISTED_AT_ONCE, offset=offset)
        view.preload(record.id for record in records)
        for place, record in enumerate(records, offset):
            yield Match(record, _LOOK_AHEAD / (_LOOK_AHEAD + place))
        if len(records) < _LISTED_AT_ONCE:
            return
