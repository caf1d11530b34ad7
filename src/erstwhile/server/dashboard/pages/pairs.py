"""How two records stand to each other: one click on an older and a newer claim, or on a record found by its text."""

from collections.abc import Iterable

from erstwhile.app.reflect.pairs import survivor_first
from erstwhile.app.tools.search import search
from erstwhile.model.errors import Refused
from erstwhile.model.records import Record
from erstwhile.model.replies import Reply, headline
from erstwhile.model.requests.reads import Search
from erstwhile.model.requests.validation import validate_request
from erstwhile.recall.hits import ShortHit
from erstwhile.recall.state import history
from erstwhile.recall.view import View
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page

VERDICTS = {
    "end": "Ended. It stays findable as something that once held.",
    "coexist": "Both hold. Neither is taken for an update of the other.",
    "merge": "Merged. One record now stands for both.",
}
# The action of `revise`, the argument that takes the other record, and what the owner is told.
_RELATIONS = {
    "merge": ("merge", "others", VERDICTS["merge"]),
    "end": ("end", "others", "Ended, and replaced by the other."),
    "contradict": ("contradict", "others", "Both are marked as disputed."),
    "coexist": ("coexist", "others", VERDICTS["coexist"]),
    "variant": ("variant", "others", "Linked as variants."),
    "premise": ("amend", "premises", "It now rests on the other."),
    "about": ("amend", "about", "It is now about the other."),
}
_CANDIDATES = 8


def undecided(view: View, hits: Iterable[Reply]) -> set[tuple[str, str]]:
    """Return the ids of each claim and an older or newer one under it, where it is only guessed how the two stand."""
    pairs = set()
    for hit in hits:
        if hit.get("kind", "claim") != "claim" or hit.get("status") != "current":
            continue
        for other in (*hit.get("older", []), *hit.get("newer", [])):
            record = view.find(other["id"])
            if record and record.kind == "claim" and not history.related(view, hit["id"], record.id):
                pairs.add((hit["id"], record.id))
    return pairs


def revision_for(visit: Visit, verdict: str, older: str, newer: str) -> Reply:
    """Return the item of `revise` that gives a verdict on two cited claims."""
    if verdict not in VERDICTS:
        raise Refused("Choose whether the older ends, both hold, or they say the same.")
    with visit.session.space().view() as view:
        first, second = _as_cited(view, older), _as_cited(view, newer)
        if verdict == "merge":
            first, second = survivor_first(view, [first, second])
    return {"id": first.citation, "action": verdict, "others": [second.citation]}


def _as_cited(view: View, citation: str) -> Record:
    record = view.named(citation)
    if citation not in (record.id, record.citation):
        raise Refused("One of the two was reworded since this page was shown. Read them again.")
    return record


@action("/pair")
def settle(visit: Visit) -> Done:
    """Give a verdict on an older and a newer claim, and stay on the page that showed them."""
    verdict = visit.text("verdict")
    revision = revision_for(visit, verdict, visit.text("older"), visit.text("newer"))
    reply = visit.memory.write("revise", revisions=[revision])
    return Done(VERDICTS[verdict], undo=visit.url("/undo", change=reply.change) if reply.change else "")


@page("/records/{id}/relate", section="search", for_owner=True)
def relate_page(visit: Visit) -> Shown:
    """List the records that match some words, or else that are most like this one, to merge or link with it."""
    with visit.session.space().view() as view:
        record = view.record(visit.parts["id"].partition("@")[0])
        values = {"record": record, "hit": ShortHit.of(view, record).as_reply(), "others": []}
    try:
        return Shown("relate.html", "Merge or link", values | {"others": _candidates(visit, record)})
    except Refused as refusal:
        return Shown("relate.html", "Merge or link", values, mistake=visit.mistake(refusal))


def _candidates(visit: Visit, record: Record) -> list[Reply]:
    arguments = {
        "query": visit.text("query") or headline(record.title or record.text, 300),
        "kinds": ["claim", "note", "entity"] if visit.text("query") else [record.kind],
        "worlds": [visit.text("world") or record.world],
        "limit": _CANDIDATES,
        "max_chars": 100_000,
    }
    space = visit.session.space()
    hits = [hit.as_reply() for hit in search(visit.session, [space], validate_request(Search, arguments)).results]
    ids = [shown["id"] for hit in hits for shown in (hit, *hit.get("older", []), *hit.get("history", []))]
    with space.view() as view:
        found = filter(None, map(view.find, dict.fromkeys(ids)))
        return [
            ShortHit.beside(view, record, other).as_reply() | {"kind": other.kind, "world": other.world}
            for other in found
            if other.id != record.id and other.status == "active"
        ]


@action("/records/{id}/relate")
def relate(visit: Visit) -> Done:
    """Merge the record with another, or link the two."""
    if visit.text("as") not in _RELATIONS:
        raise Refused("Choose how the two stand to each other.")
    verb, argument, message = _RELATIONS[visit.text("as")]
    with visit.session.space().view() as view:
        record, other = _as_cited(view, visit.parts["id"]), _as_cited(view, visit.text("other"))
    reply = visit.memory.write("revise", revisions=[{"id": record.citation, "action": verb, argument: [other.id]}])
    return Done(message, go=visit.link(record.id), undo=visit.url("/undo", change=reply.change) if reply.change else "")
