"""The search page: its filters, its hits, and the reasons for each rank as bars under plain words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from erstwhile.app.tools.search import search
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, shorten
from erstwhile.model.requests.reads import Search
from erstwhile.model.requests.types import read_date
from erstwhile.model.requests.validation import validate_request
from erstwhile.recall.budget import Excerpts
from erstwhile.recall.hits import Hit, ProposalHit, RecordHit
from erstwhile.recall.search.present import SearchResult
from erstwhile.recall.search.query import parse
from erstwhile.recall.state.status import family_of, members, periods_of
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.server.dashboard.filters import require_used, window
from erstwhile.server.dashboard.formatting import matched
from erstwhile.server.dashboard.pages.pairs import undecided
from erstwhile.server.dashboard.request import Shown, Visit, page

_GROUPS = {
    "Has the exact phrase or name": ("exact",),
    "Has your words": ("keywords", "coverage"),
    "Close in meaning": ("meaning",),
    "Its context matches": ("source_keywords", "source_meaning", "answers", "prompts"),
    "By or about who you named": ("speaker",),
    "Fits the time you asked about": ("date", "mentions_date", "says_when"),
    "A direct statement": ("own_words", "opening", "stated"),
    "Its turn matches": ("turn", "conclusion"),
    "The kind of step you asked for": ("asked_for", "habit"),
    "Linked to a better match": ("linked",),
    "Only a name": ("bare_name",),
    "Its source has better hits": ("same_source",),
    "Project, pin and strength": ("project", "pinned", "strength", "importance"),
    "Its place in time": ("time",),
    "Its code has changed": ("code",),
}
_WORDS = {part: words for words, parts in _GROUPS.items() for part in parts}
_LISTS = {
    "kind": "kinds",
    "type": "types",
    "tag": "tags",
    "project": "projects",
    "world": "worlds",
    "status": "statuses",
    "source": "sources",
}
_FILTERS = (*_LISTS, "after", "before")
_HITS = 15
_EXCERPT = 360


class Reason(NamedTuple):
    """One bar in the table that says why a hit ranks where it does."""

    words: str
    points: float
    width: float  # in percent


@page("/search", section="search", timed=True)
def search_page(visit: Visit) -> Shown:
    values = {"filters": visit.arguments(*_FILTERS), "choices": _choices(visit)}
    try:
        return Shown("search.html", "Search", values | _found(visit))
    except Refused as refusal:
        return Shown("search.html", "Search", values, visit.mistake(refusal))


def _found(visit: Visit) -> Reply:
    """Return the template's values for the results.

    It doesn't go through `Memory.search`: looking, and each refresh of the page, must not count as an agent's use.
    """
    window(visit, "after", "before")
    request = _request(visit)
    space = visit.session.space()
    result = search(visit.session, [space], request)
    if not result.results:
        with space.view() as view:
            require_used(visit, view, "type", "tag", "project", "world")
    question = parse(space, request.query, request.known_at).question
    wanted = {*question.terms, *question.names}
    cut = Excerpts(wanted, question.forms).cut if wanted else shorten
    shown = []
    for hit, why in zip(result.results, reasons([_why(hit) for hit in result.results]), strict=True):
        marked = {
            "runs": matched(cut(hit.text, _EXCERPT), wanted, question.forms),
            "named": matched(hit.title, wanted, question.forms),
        }
        shown.append(hit.as_reply() | marked | {"why": why})
    can_act = visit.is_owner and not visit.times
    with space.view() as view:
        pairs = undecided(view, shown) if can_act else set()
    return {
        "hits": shown,
        "reply": result.as_reply(),
        "not_then": _best_that_did_not_hold(visit, request, result),
        "can_act": can_act,
        "undecided": pairs,
    }


def _best_that_did_not_hold(visit: Visit, request: Search, then: SearchResult) -> Reply:
    """Return the best match of any time, if True on left it out and found no other version or value in its place."""
    if not (request.valid_at and request.query) or request.offset:
        return {}
    timeless = request.model_copy(update={"valid_at": "", "limit": 1, "explain": False})
    found = search(visit.session, [visit.session.space()], timeless)
    best = next(iter(found.results), None)
    if found.is_weak or not isinstance(best, RecordHit):
        return {}
    shown = {hit.id for hit in then.results}
    versions = {best.id, *(hit.id for hit in (*best.history, *best.older))}
    with visit.view() as view:
        if periods_of(view, best.id).holds(read_date(request.valid_at)) != "no":
            return {}
        family = family_of(view, best.id)
        if family:
            versions.update(members(view, family))
    return {} if versions & shown else best.as_reply()


def _why(hit: Hit) -> Mapping[str, float]:
    if isinstance(hit, ProposalHit):
        return {}
    return hit.why or {}


def _request(visit: Visit) -> Search:
    arguments: dict[str, Any] = {argument: visit.texts(name) for name, argument in _LISTS.items()}
    arguments["statuses"] = [status for status in arguments["statuses"] if status.lower() != "proposed"]
    arguments |= visit.times | visit.arguments("query", "after", "before")
    arguments |= {"offset": visit.number("offset"), "limit": _HITS, "explain": True, "max_chars": 100_000}
    return validate_request(Search, arguments)


def _choices(visit: Visit) -> Reply:
    """Return the values that the filters' fields suggest."""
    with visit.view() as view:
        projects = view.ledger.ever_used("project", 200) if visit.is_owner else []
        return {"type": sorted(vocabulary(view).types), "project": projects}


def reasons(whys: Sequence[Mapping[str, float]]) -> list[list[Reason]]:
    """Return each hit's reasons, the weightiest first. All share one scale, so that bars can be compared."""
    gathered = list(map(_gathered, whys))
    longest = max((abs(points) for hit in gathered for _, points in hit), default=1)
    return [[Reason(words, points, round(100 * abs(points) / longest, 1)) for words, points in hit] for hit in gathered]


def _gathered(why: Mapping[str, float]) -> list[tuple[str, float]]:
    """Return a score's parts summed under their plain words, without those too small to show."""
    sums: dict[str, float] = defaultdict(float)
    for part, points in why.items():
        sums[_WORDS.get(part, part)] += points
    return sorted(((words, points) for words, points in sums.items() if round(points, 1)), key=lambda pair: -pair[1])
