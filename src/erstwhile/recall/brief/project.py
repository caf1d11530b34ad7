"""A project's brief: where work stopped, and the records in its reach. It needs no index and no model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from erstwhile.model.records import GLOBAL, REAL, Link, Record
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.reads import Brief
from erstwhile.model.time.dates import DAY
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.sections import BY_TYPE, Sections, Sorter, freshness, passage_item, title_of, weight
from erstwhile.recall.reach import Reach
from erstwhile.recall.state import merges
from erstwhile.recall.state.history import predecessors
from erstwhile.recall.state.merges import mentioned
from erstwhile.recall.state.trust import ASSISTANTS, MACHINERY, is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection

_CONVERSATIONS = 3
_MESSAGES = 50
_READ = 500  # of each section, in case most have ended or been answered
_NEWS_EVERY = 5
_RECENT = 30 * DAY
_TRACED = 50
_CHANGES = 2_000  # that are looked through for triples


def for_project(audience: Audience, request: Brief, most: int) -> Sections:
    view, reach = audience.view, audience.reach
    scope = Selection(shares=reach.shares, worlds=request.worlds or [REAL])
    sorter = Sorter(audience, worlds=scope.worlds, most=most)
    sorter.place([*_candidates(view, reach, scope, sorter, most), *_contradicted(view)])
    for record in list(sorter.placed.values()):
        for entity in mentioned(view, record):
            if entity.kind == "entity" and entity.text and sorter.holds(entity):
                sorter.add("related", entity)
    sorter.add_ended(_lately_touched(view, scope))
    conversations = replace(scope, kinds=["source"], types=["conversation"], projects=[reach.project])
    latest = view.tables.brief.last_spoken_in(view.position, conversations, limit=_CONVERSATIONS)
    stops = (_where_it_stopped(audience, source) for source in latest if audience.may_see(source))
    return sorter.sections | {"conversations": [stop for stop in stops if stop]}


def _candidates(view: View, reach: Reach, scope: Selection, sorter: Sorter, most: int) -> Iterator[Record]:
    """Each section's, in their order. What was settled long ago must outlast any amount of later detail."""
    queries = view.tables.brief
    project = reach.project

    def holding(records: list[Record], count: int) -> list[Record]:
        view.preload(record.id for record in records[:count])
        return list(islice(filter(sorter.holds, records), count))

    for section in dict.fromkeys(BY_TYPE.values()):
        typed = replace(scope, types=[type for type in BY_TYPE if BY_TYPE[type] == section])
        found = holding(queries.best_backed(view.position, typed, limit=_READ), most * 2)
        has_backing = queries.backed(view.position, [record.id for record in found])
        found.sort(key=lambda r: (weight(r), r.id not in has_backing, r.project != project, freshness(view, r)))
        yield from _with_news(
            view, found, holding(queries.newest(view.position, typed, other_than=[], limit=most), most // _NEWS_EVERY)
        )
    for kind in ("claim", "note"):
        # Global facts are about anything at all, so the project's own come first.
        found, others = holding(_triples(view, scope, project), most) if kind == "claim" else [], [*BY_TYPE, "journal"]
        for name in dict.fromkeys([project, *reach.enclosing, GLOBAL]):
            within = replace(scope, kinds=[kind], projects=[name])
            found += holding(queries.foremost(view.position, within, other_than=others, limit=_READ), most * 2)
        found.sort(key=lambda r: (not r.pinned, r.project != project, weight(r), not r.relation, freshness(view, r)))
        own = queries.newest(
            view.position, replace(scope, kinds=[kind], projects=[project]), other_than=others, limit=most
        )
        yield from _with_news(view, found, holding(own, most // _NEWS_EVERY))


def _triples(view: View, scope: Selection, project: str) -> list[Record]:
    """What was given a subject and a relation was meant to last, unlike most that is noted in passing."""
    own = replace(scope, kinds=["claim"], types=["fact"], projects=[project])
    after = max(view.position - _CHANGES, 0)
    ids = view.tables.brief.lately_asserted(view.position, own, after=after, limit=_TRACED)
    view.preload(ids)
    return [record for record in map(view.record, ids) if record.relation]


def _with_news(view: View, ranked: list[Record], latest: list[Record]) -> list[Record]:
    """After the pinned, every few places go to the latest, or a full section would never change again.

    What rests on text from outside comes last.
    """
    ranked, first = list(ranked), sum(record.pinned for record in ranked)
    for number, record in enumerate(latest, 1):
        place = first + number * _NEWS_EVERY - 1
        if record not in ranked[:place]:
            ranked.insert(place, record)
    return sorted({record.id: record for record in ranked}.values(), key=partial(is_untrusted, view))


def _contradicted(view: View) -> list[Record]:
    links = view.ledger.rows(Link, view.position, kind="contradicts")[-_TRACED:]
    return merges.roots(view, [link.source for link in links])


def _lately_touched(view: View, scope: Selection) -> list[Record]:
    after = view.ledger.position_at(view.now - _RECENT)
    touched = merges.roots(view, view.tables.brief.lately_asserted(view.position, scope, after=after, limit=_TRACED))
    return [*touched, *(earlier for record in touched for earlier in predecessors(view, record.id)[:1])]


def _where_it_stopped(audience: Audience, source: Record) -> Reply:
    view = audience.view
    messages = view.tables.brief.last_messages(view.position, source.id, limit=_MESSAGES)
    said = [message for message in messages if message.speaker.lower() not in MACHINERY]
    if not said:
        return {}
    request = next((message for message in said if message.speaker.lower() not in ASSISTANTS), None)
    turn = {"request": request, "answer": said[0] if said[0] is not request else None}
    told = {role: message for role, message in turn.items() if message}
    if not all(map(audience.is_told_passage, told.values())):
        return {}
    items = {role: passage_item(audience, message) for role, message in told.items()}
    labels = (label for item in items.values() for label in item.get("labels", ()))
    newer = {new["citation"]: new for item in items.values() for new in item.get("newer", ())}
    is_titled_by_request = request and headline(request.text) == headline(source.title)
    return without_empty(
        id=source.id,
        citation=source.citation,
        title=not is_titled_by_request and title_of(audience, source),
        at=max(item["at"] for item in items.values()),
        branch=headline(str(source.fields.get("branch") or ""), 100),
        labels=list(dict.fromkeys(labels)),
        **{role: {"citation": item["citation"], "text": item["text"]} for role, item in items.items()},
        newer=list(newer.values()),
        caution=max(item.get("caution", "") for item in items.values()),
    )
