"""A project's brief: where work stopped, and its own and the global records. It needs no index and no model."""

from dataclasses import replace
from functools import partial
from itertools import islice

from erstwhile.model.dates import DAY
from erstwhile.model.identity import name_key
from erstwhile.model.reads import Brief
from erstwhile.model.records import GLOBAL, REAL, Link, Record
from erstwhile.model.replies import Reply, filled, headline
from erstwhile.recall import merges
from erstwhile.recall.brief.sections import BY_TYPE, Sorter, cited, precedence
from erstwhile.recall.brief.sharing import Sections
from erstwhile.recall.concerns import mentioned
from erstwhile.recall.hits import passage_hit
from erstwhile.recall.lineage import predecessors
from erstwhile.recall.trust import is_untrusted
from erstwhile.recall.view import View
from erstwhile.store.brief import foremost, last_messages, last_spoken_in, lately_asserted
from erstwhile.store.ledger import Selection

_CONVERSATIONS = 3
_MESSAGES = 50
_READ = 500  # of each section, in case most have ended or been answered
_RECENT = 30 * DAY
_TRACED = 50
_ASSISTANTS = {"assistant", "model", "claude", "chatgpt"}
_MACHINERY = {"system", "tool", "developer"}


def for_project(view: View, request: Brief, project: str, most: int) -> Sections:
    scope = Selection(projects=[project, GLOBAL], worlds=request.worlds or [REAL])
    sorter = Sorter(view, project=project, projects=scope.projects, worlds=scope.worlds, most=most)
    candidates = [*_candidates(view, scope, sorter, most), *_contradicted(view)]
    sorter.place(sorted(candidates, key=partial(precedence, view)))
    for record in list(sorter.placed.values()):
        for entity in mentioned(view, record):
            if entity.kind == "entity" and entity.text and sorter.holds(entity):
                sorter.add("related", entity)
    sorter.add_ended(_lately_touched(view, scope))
    own = replace(scope, kinds=["source"], types=["conversation"], projects=[project])
    latest = last_spoken_in(view.ledger.connection, view.position, own, limit=_CONVERSATIONS)
    return sorter.sections | {"conversations": [item for source in latest if (item := _where_it_stopped(view, source))]}


def _candidates(view: View, scope: Selection, sorter: Sorter, most: int) -> list[Record]:
    wanted: list[tuple[Selection, list[str]]] = [(replace(scope, types=[type]), []) for type in BY_TYPE]
    wanted += [(replace(scope, kinds=[kind]), [*BY_TYPE, "journal"]) for kind in ("claim", "note")]
    found: list[Record] = []
    for selection, other_than in wanted:
        records = foremost(view.ledger.connection, view.position, selection, other_than=other_than, limit=_READ)
        found += islice(filter(sorter.holds, records), most * 2)
    return found


def _contradicted(view: View) -> list[Record]:
    links = view.ledger.rows(Link, view.position, kind="contradicts")[-_TRACED:]
    return merges.roots(view, [link.source for link in links])


def _lately_touched(view: View, scope: Selection) -> list[Record]:
    after = view.ledger.position_at(view.now - _RECENT)
    touched = merges.roots(
        view, lately_asserted(view.ledger.connection, view.position, scope, after=after, limit=_TRACED)
    )
    return [*touched, *(earlier for record in touched for earlier in predecessors(view, record.id)[:1])]


def _where_it_stopped(view: View, source: Record) -> Reply:
    messages = last_messages(view.ledger.connection, view.position, source.id, limit=_MESSAGES)
    said = [message for message in messages if message.speaker.lower() not in _MACHINERY]
    if not said:
        return {}
    request = next((message for message in said if message.speaker.lower() not in _ASSISTANTS), None)
    turn = {"request": request, "answer": said[0] if said[0] is not request else None}
    hits = {role: cited(passage_hit(view, message)) for role, message in turn.items() if message}
    return filled(
        id=source.id,
        citation=source.citation,
        title=headline(source.title),
        at=max(hit["at"] for hit in hits.values()),
        branch=headline(str(source.fields.get("branch") or ""), 100),
        labels=["untrusted"] * is_untrusted(view, source),
        **{role: {"citation": hit["citation"], "text": hit["text"]} for role, hit in hits.items()},
    )


def project_meant(view: View, name: str) -> str:
    """`erstwhile` will do for `github.com/ana/erstwhile`, if no other project ends that way."""
    if name.lower() == GLOBAL:
        return GLOBAL
    if view.records(project=name, limit=1):
        return name
    ending = "/" + name_key(name)
    found = [known for known in view.ledger.counts("project") if f"/{name_key(known)}".endswith(ending)]
    return found[0] if len(found) == 1 else name


def nothing_for(view: View, project: str) -> str:
    if not view.position:
        return "The memory is empty. Store things with `remember`, or run `erstwhile import` on past conversations."
    others = [headline(known, 120) for known in view.ledger.counts("project") if known not in (project, GLOBAL)]
    elsewhere = f" Pass `project` for one of: {', '.join(others[:10])}." if others else " Give a topic, or `search`."
    return f"Nothing to tell about this project yet.{elsewhere}"
