"""`search`: filter, rank, fold, and cut to the budget."""

from collections.abc import Iterator
from itertools import islice

from erstwhile.model.identity import tag_facet
from erstwhile.model.reads import Search
from erstwhile.model.records import REAL
from erstwhile.model.replies import REFERENCE, Reply, filled
from erstwhile.providers.embedder import Vectors
from erstwhile.recall.budget import fit
from erstwhile.recall.hits import passage_hit, record_hit
from erstwhile.recall.ranking import Ranked, rank
from erstwhile.recall.space import Space
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection


def search(space: Space, request: Search, vector: Vectors | None, warning: str) -> Reply:
    wanted = request.offset + request.limit + 1
    with space.view(request.known_at) as view:
        selection = _selection(request)
        if request.query:
            shelf = space.catalogue.shelf(view.index)
            ranked = rank(view.index, shelf, shelf.visible(view, selection), request.query, vector, wanted)
            hits = list(islice(_folded(view, ranked), request.offset, wanted))
        else:
            records = view.ledger.selected(view.position, selection, limit=request.limit + 1, offset=request.offset)
            hits = [record_hit(view, record) for record in records]

    def page(count: int) -> Reply:
        more = count < len(hits) and request.offset + count
        return {"results": hits[:count], **filled(next_offset=more, warning=warning, notice=count > 0 and REFERENCE)}

    return fit(page, min(len(hits), request.limit), request.max_chars)


def _selection(request: Search) -> Selection:
    return Selection(
        kinds=["source" if kind == "passage" else kind for kind in request.kinds],
        types=request.types,
        projects=request.projects,
        facets=[tag_facet(tag) for tag in request.tags],
        worlds=request.worlds or [REAL],
    )


def _folded(view: View, ranked: Ranked) -> Iterator[Reply]:
    """One hit for each message, and one for each record that is not a source."""
    seen: set[object] = set()
    for start in range(0, len(ranked.keys), 16):
        keys = ranked.keys[start : start + 16].tolist()
        entries = view.index.entries(keys)
        for entry in (entries[key] for key in keys):
            record = view.record(entry.record)
            passage = view.passage(entry.passage) if entry.passage else None
            unit = (record.id, passage.ordinal - passage.piece) if passage and record.kind == "source" else record.id
            if unit in seen:
                continue
            seen.add(unit)
            if passage is None:
                yield record_hit(view, record)
            elif record.kind == "source":
                yield passage_hit(view, passage)
            else:
                yield record_hit(view, record, text=passage.text.strip()) | filled(locator=passage.locator)
