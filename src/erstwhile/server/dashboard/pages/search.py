"""Search, with its filters and the reasons for each rank.

The parts of a hit's score, gathered under plain words and sized as bars.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from starlette.responses import Response

from erstwhile.app.tools.search import ask
from erstwhile.model.errors import Refused
from erstwhile.model.replies import Reply, shorten
from erstwhile.model.requests.reads import Search
from erstwhile.model.requests.validation import validate_request
from erstwhile.recall.budget import Excerpts
from erstwhile.recall.search import search as ranked
from erstwhile.recall.state.vocabulary import vocabulary
from erstwhile.server.dashboard.formatting import matched
from erstwhile.server.dashboard.request import Shown, Visit, page
from erstwhile.server.dashboard.templating import html

_GROUPS = {
    "Has the exact phrase or name": ("exact",),
    "Has your words": ("keywords", "coverage"),
    "Close in meaning": ("meaning",),
    "Its context matches": ("source_keywords", "source_meaning", "answers", "prompts"),
    "By or about who you named": ("speaker",),
    "Fits the time you asked about": ("date", "mentions_date", "says_when"),
    "A direct statement": ("own_words", "opening", "stated"),
    "Linked to a better match": ("linked",),
    "Only a name": ("bare_name",),
    "Its source has better hits": ("same_source",),
    "Project, pin and strength": ("project", "pinned", "strength", "importance"),
    "Its place in time": ("time",),
}
_WORDS = {part: words for words, parts in _GROUPS.items() for part in parts}


class Reason(NamedTuple):
    words: str
    points: float
    width: float  # in percent


def reasons(whys: Sequence[Mapping[str, float]]) -> list[list[Reason]]:
    """For each hit, the weightiest first. All share one scale, so that bars can be compared down the page."""
    gathered = list(map(_gathered, whys))
    longest = max((abs(points) for hit in gathered for _, points in hit), default=1)
    return [[Reason(words, points, round(100 * abs(points) / longest, 1)) for words, points in hit] for hit in gathered]


def _gathered(why: Mapping[str, float]) -> list[tuple[str, float]]:
    sums: dict[str, float] = defaultdict(float)
    for part, points in why.items():
        sums[_WORDS.get(part, part)] += points
    return sorted(((words, points) for words, points in sums.items() if round(points, 1)), key=lambda pair: -pair[1])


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


@page("/search", section="search", timed=True)
def search(visit: Visit) -> Shown | Response:
    values = {"filters": visit.arguments(*_FILTERS), "choices": _choices(visit)}
    try:
        return Shown("search.html", "Search", values | _found(visit))
    except Refused as problem:  # the form stays, so that a mistyped filter can be mended
        return html("search.html", "Search", 400, visit=visit, problem=str(problem), **values)


def _found(visit: Visit) -> Reply:
    """Not through `Memory.search`: looking, and each refresh of the page, must not count as an agent's use."""
    request, session = _request(visit), visit.session
    question, warning = ask(visit.session, session.space(), request.query, request.known_at)
    reply = ranked({session.space(): question}, request, project=session.project, actor="", warning=warning)
    hits, wanted = reply["results"], {*question.terms, *question.names}
    cut = Excerpts(wanted).cut if wanted else shorten
    shown = [
        hit | {"runs": matched(cut(hit["text"], _EXCERPT), wanted), "named": matched(hit["title"], wanted), "why": why}
        for hit, why in zip(hits, reasons([hit.get("why", {}) for hit in hits]), strict=True)
    ]
    return {"hits": shown, "reply": reply}


def _request(visit: Visit) -> Search:
    arguments: dict[str, Any] = {argument: visit.texts(name) for name, argument in _LISTS.items()}
    arguments["statuses"] = [status for status in arguments["statuses"] if status.lower() != "proposed"]
    arguments |= visit.times | visit.arguments("query", "after", "before")
    return validate_request(
        Search, arguments | {"offset": visit.number("offset"), "limit": _HITS, "explain": True, "max_chars": 100_000}
    )


def _choices(visit: Visit) -> Reply:
    with visit.view() as view:
        projects = view.ledger.ever_used("project", 200) if visit.is_owner else []
        return {"type": sorted(vocabulary(view).types), "project": projects}
