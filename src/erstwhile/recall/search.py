"""`search`: filter, rank, fold, and cut to the budget."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from typing import TYPE_CHECKING

from erstwhile.model.dates import Moment, parse_moment
from erstwhile.model.identity import tag_facet
from erstwhile.model.mentions import dates_in
from erstwhile.model.reads import Search
from erstwhile.model.records import REAL, Record
from erstwhile.model.replies import REFERENCE, Reply, filled
from erstwhile.recall.budget import fit
from erstwhile.recall.folding import Folding, Match, Wanted
from erstwhile.recall.projects import project_name
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

if TYPE_CHECKING:
    from erstwhile.providers.embedder import Vectors
    from erstwhile.recall.ranking import Ranked

_LISTED_AT_ONCE = 50
# A listing looks this far for claims that can be placed before it gives one that can't.
_LOOK_AHEAD = 2_000


def search(space: Space, request: Search, vector: "Vectors | None", warning: str) -> Reply:
    with space.view(request.known_at) as view:
        hits = list(islice(found(space, view, request, vector), request.offset, request.offset + request.limit + 1))

    def page(count: int) -> Reply:
        more = count < len(hits) and request.offset + count
        return {"results": hits[:count], **filled(next_offset=more, warning=warning, notice=count > 0 and REFERENCE)}

    return fit(page, min(len(hits), request.limit), request.max_chars)


def found(space: Space, view: View, request: Search, vector: "Vectors | None") -> Iterator[Reply]:
    wanted = Wanted(_selection(view, request), request.statuses, _moment(view, request), bool(request.valid_at))
    if not request.query:
        return (hit for _, hit in Folding(view, wanted, lambda _: 0).hits(_listed(view, wanted.selection)))
    from erstwhile.recall.ranking import rank

    shelf = space.catalogue.shelf(view.index)
    # The wording of a merged record leads to its survivor.
    mask = shelf.visible(view, replace(wanted.selection, statuses=[*wanted.selection.statuses, "merged"]))
    ranked = rank(view.index, shelf, mask, request.query, vector, request.offset + request.limit + 1)
    scores = dict(zip(ranked.keys.tolist(), ranked.scores.tolist(), strict=True))

    def score_of(record: Record) -> float:
        return max((scores.get(entry.key, 0) for entry in view.index.open_entries(record.id)), default=0)

    return (hit for _, hit in Folding(view, wanted, score_of).hits(_matches(view, ranked)))


def _selection(view: View, request: Search) -> Selection:
    stored = [status if status in ("archived", "retracted") else "active" for status in request.statuses]
    return Selection(
        kinds=["source" if kind == "passage" else kind for kind in request.kinds],
        types=request.types,
        projects=[project_name(view, project) for project in request.projects],
        facets=[tag_facet(tag) for tag in request.tags],
        worlds=request.worlds or [REAL],
        statuses=stored or ["active"],
    )


def _moment(view: View, request: Search) -> Moment | None:
    if request.valid_at:
        return parse_moment(request.valid_at)
    return next((mention.moment for mention in dates_in(request.query, view.now)), None)


def _listed(view: View, selection: Selection) -> Iterator[Match]:
    for offset in count(0, _LISTED_AT_ONCE):
        records = view.ledger.selected(view.position, selection, limit=_LISTED_AT_ONCE, offset=offset)
        for place, record in enumerate(records, offset):
            yield Match(record, _LOOK_AHEAD / (_LOOK_AHEAD + place))
        if len(records) < _LISTED_AT_ONCE:
            return


def _matches(view: View, ranked: "Ranked") -> Iterator[Match]:
    for start in range(0, len(ranked.keys), 16):
        keys = ranked.keys[start : start + 16].tolist()
        entries = view.index.entries(keys)
        for key, score in zip(keys, ranked.scores[start : start + 16].tolist(), strict=True):
            entry = entries[key]
            yield Match(view.record(entry.record), score, view.passage(entry.passage) if entry.passage else None)
