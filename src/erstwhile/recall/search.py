"""`search`: filter, rank, fold, and cut to the budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, takewhile

from erstwhile.model.dates import parse_moment
from erstwhile.model.identity import field_facet, tag_facet
from erstwhile.model.reads import Search
from erstwhile.model.records import REAL
from erstwhile.model.replies import REFERENCE, Reply, filled
from erstwhile.recall import lookalikes
from erstwhile.recall.budget import fit
from erstwhile.recall.excerpts import Excerpts
from erstwhile.recall.folding import Folding, Match, Show, Wanted
from erstwhile.recall.projects import project_name
from erstwhile.recall.question import Question
from erstwhile.recall.space import Space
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


def search(space: Space, request: Search, question: Question, *, project: str, warning: str) -> Reply:
    with space.view(request.known_at) as view:
        result = found(space, view, request, question, project)
        ahead = list(islice(result.hits, request.offset, request.offset + request.limit + 1))
        lookalikes.expect_newer(view, [match.record for match, _ in ahead[: request.limit]])
        hits = [show() for _, show in ahead[: request.limit]]
    is_poor = bool(request.query) and (result.is_weak or not (hits or request.offset))

    def page(count: int) -> Reply:
        return {"results": hits[:count]} | filled(
            next_offset=count < len(ahead) and request.offset + count,
            weak=is_poor and (_WEAK if hits else _NONE),
            warning=warning,
            notice=count > 0 and REFERENCE,
        )

    return fit(page, len(hits), request.max_chars, Excerpts(question.terms).cut)


def found(space: Space, view: View, request: Search, question: Question, project: str) -> Found:
    moment = parse_moment(request.valid_at) if request.valid_at else next(iter(question.moments), None)
    wanted = Wanted(_selection(view, request), request.statuses, moment, bool(request.valid_at))
    if not request.query:
        return Found(Folding(view, wanted, lambda _: 0).hits(_listed(view, wanted.selection)))
    from erstwhile.recall.matching import Matching

    matching = Matching(space, view, wanted.selection, question, project_name(view, project))
    folded = Folding(view, wanted, matching.score_of).hits(matching)
    good = takewhile(lambda pair: round(pair[0].score, 2) >= request.min_score, folded)

    def scored(match: Match, show: Show) -> Reply:
        return show() | filled(score=round(match.score, 2), why=request.explain and match.why())

    return Found(((match, partial(scored, match, show)) for match, show in good), matching.is_weak)


def _selection(view: View, request: Search) -> Selection:
    stored = [status if status in ("archived", "retracted") else "active" for status in request.statuses]
    in_time = bool(request.statuses) and set(request.statuses) <= {"past", "future"}  # which no source ever is
    worlds = request.worlds or [REAL]
    fields = ((name, item) for name, value in request.fields.items() for item in _each(value))
    return Selection(
        kinds=["source" if kind == "passage" else kind for kind in request.kinds] or ["claim", "note"] * in_time,
        types=request.types,
        projects=[project_name(view, project) for project in request.projects],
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
