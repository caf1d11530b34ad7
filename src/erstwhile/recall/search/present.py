"""The last step of a search: write the page's matches out as hits, within the caller's budget."""

from dataclasses import dataclass, field, replace

from erstwhile.model.records import Proposal
from erstwhile.model.replies import ALWAYS_SHOWN, REFERENCE, ReplyRecord
from erstwhile.model.requests.reads import Search
from erstwhile.model.traces import stage
from erstwhile.recall.budget import Excerpts, fit_reply
from erstwhile.recall.hits import (
    MAX_FOLDED,
    Hit,
    MatchedPassage,
    PassageHit,
    ProposalHit,
    RecordHit,
    ShortHit,
    ShortPassage,
    newer_beside,
)
from erstwhile.recall.search.concise import best_hits
from erstwhile.recall.search.fold import Match, has_history
from erstwhile.recall.search.load import Page, PageItem
from erstwhile.recall.search.overturns import Overturn
from erstwhile.recall.search.rank import Ranking
from erstwhile.recall.search.sequels import Sequel
from erstwhile.recall.state.labels import disputes
from erstwhile.recall.state.updates import LIKELY_OUTDATED
from erstwhile.recall.view import View

_MOST_FILES = 8
_WEAK = "Nothing matches well. These are only the nearest; the memory may not hold the answer."
_NONE = "Nothing matches. Try other words, or fewer filters."


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchResult(ReplyRecord):
    """The reply to `search`."""

    results: tuple[Hit, ...] = field(metadata=ALWAYS_SHOWN)
    next_offset: int | None = None
    weak: str = ""
    warning: str = ""
    notice: str = ""
    truncated: bool = False

    @property
    def is_weak(self) -> bool:
        return bool(self.weak)


def present(page: Page, request: Search) -> SearchResult:
    """Return the page as a reply of at most `max_chars`."""
    with stage("describe"):
        hits = tuple(_hit_of_item(item, page) for item in page.items)
    places = {hit.id: place for place, hit in enumerate(hits, 1)}
    cut = Excerpts(page.terms, page.forms).cut
    if request.detail == "concise":
        hits = best_hits(hits, request, cut, is_weak=page.is_weak)
    weak = ""
    if request.query and (page.is_weak or not (hits or request.offset)):
        weak = _WEAK if hits else _NONE

    def with_first(count: int) -> SearchResult:
        passed = places[hits[count - 1].id] if count else 0
        has_more = page.has_more or passed < len(page.items)
        return SearchResult(
            results=hits[:count],
            next_offset=request.offset + passed if has_more else None,
            weak=weak,
            warning=" ".join(page.warnings),
            notice=REFERENCE if count else "",
        )

    with stage("fit") as fitting:
        result = fit_reply(with_first, len(hits), request.max_chars, cut, _thinned, request.detail)
        fitting.count(hits=len(result.results))
    return result


def hit_of(ranking: Ranking, match: Match) -> RecordHit | PassageHit:
    """Return a match as a reply shows it, with its score if it answers a query."""
    score = round(match.score, 2) if ranking.request.query else None
    why = None
    if ranking.request.query and ranking.request.explain:
        why = match.why() or {"keywords": 0.0}  # an empty member would be left out of the reply
    if match.passage and match.record.kind == "source":
        return replace(PassageHit.of(ranking.view, match.passage), score=score, why=why)
    return _record_hit(ranking, match, score, why)


def _hit_of_item(item: PageItem, page: Page) -> Hit:
    view = item.ranking.view
    hit: Hit = (
        ProposalHit.of(view, item.match) if isinstance(item.match, Proposal) else hit_of(item.ranking, item.match)
    )
    if isinstance(hit, PassageHit) and hit.id in page.sequels:
        hit = _with_sequel(view, hit, page.sequels[hit.id])
    if isinstance(hit, PassageHit) and hit.id in page.overturns:
        hit = _with_overturn(view, hit, page.overturns[hit.id])
    return replace(hit, space=view.space) if page.names_spaces else hit


def _with_sequel(view: View, hit: PassageHit, sequel: Sequel) -> PassageHit:
    files_left_out = len(sequel.files) - _MOST_FILES
    return replace(
        hit,
        runs=sequel.runs if sequel.runs > 1 else None,
        continued=tuple(ShortPassage.of(view, passage) for passage in sequel.continued),
        before=tuple(ShortPassage.of(view, passage) for passage in sequel.before),
        then=tuple(ShortPassage.of(view, passage) for passage in sequel.then),
        files=tuple(sequel.files[:_MOST_FILES]),
        more_files=files_left_out if files_left_out > 0 else None,
        later=tuple(ShortPassage.of(view, passage) for passage in sequel.later),
    )


def _with_overturn(view: View, hit: PassageHit, overturn: Overturn) -> PassageHit:
    """Put the sentence that overturns a hit under it, so that no budget or end of a page can part the two."""
    update = replace(ShortPassage.of(view, overturn.passage), text=overturn.excerpt)
    others = [passage for passage in hit.later if passage.id != update.id]
    labels = (LIKELY_OUTDATED, *hit.labels) if overturn.leads else hit.labels
    return replace(hit, later=(update, *others), labels=tuple(dict.fromkeys(labels)))


def _record_hit(ranking: Ranking, match: Match, score: float | None, why: dict[str, float] | None) -> RecordHit:
    view = ranking.view
    record = match.record
    text = match.passage.text.strip() if match.passage else None
    hit = RecordHit.of(view, record, text=text, moment=ranking.wanted.moment, labelled_for=ranking.wanted.strict)
    if match.passage:
        hit = replace(hit, locator=match.passage.locator)
    if not has_history(record):
        return replace(hit, score=score, why=why)
    left_out = len(match.history) - MAX_FOLDED
    older_left_out = len(match.older) - MAX_FOLDED
    # These are still current, and have no hit of their own. So they come whole, for the budget to cut.
    older = [replace(ShortHit.beside(view, record, old), text=old.text) for old in match.older[:MAX_FOLDED]]
    return replace(
        hit,
        history=tuple(ShortHit.beside(view, record, old) for old in match.history[:MAX_FOLDED]),
        more_history=left_out if left_out > 0 else None,
        older=tuple(older),
        more_older=older_left_out if older_left_out > 0 else None,
        newer=newer_beside(view, record),
        disputed_by=tuple(ShortHit.beside(view, record, rival) for rival in disputes(view, record)[:MAX_FOLDED]),
        evidence=(MatchedPassage.of(view, match.evidence),) if match.evidence else (),
        score=score,
        why=why,
    )


def _thinned(result: SearchResult) -> SearchResult:
    return replace(result, results=tuple(hit.thinned() for hit in result.results))
