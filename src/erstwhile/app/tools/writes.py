"""The tools that change the memory."""

from collections.abc import Mapping
from functools import partial

from erstwhile.app.api import Arguments
from erstwhile.app.reflect.queue import resolve
from erstwhile.app.session import Session
from erstwhile.model.identity import slug
from erstwhile.model.records import GLOBAL, OFFERED, Change, Record
from erstwhile.model.replies import REFERENCE, Reply, headline, without_empty
from erstwhile.model.requests import writes
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.traces import stage
from erstwhile.recall.index.embedding import EMBEDDED_AT_ONCE
from erstwhile.recall.space import Space
from erstwhile.recall.state import similar as state_similar
from erstwhile.recall.state.trust import taint
from erstwhile.recall.usage import report_use
from erstwhile.writing.commit import refuse_secrets
from erstwhile.writing.ingest import as_material, as_redacted, ingest_all, redact
from erstwhile.writing.submit import submit

_SETTLE = (
    'If a `similar` claim no longer holds, call revise now with {"id": ITS_ID, "action": "end", "others": [NEW_ID]}. '
    f"If it says the same, merge them; if both hold, do nothing. {REFERENCE}"
)
_SUGGESTION = "Much was stored since anyone reflected. At a natural pause, `reflect` lists what may need tending."


def answer_remember(session: Session, arguments: Arguments) -> Reply:
    with stage("check"):
        request = validate_request(writes.Remember, arguments)
    space = session.for_writing("remember", request)
    done = submit(space, session.change_context("remember", request), "remember", request)
    if not done.change:
        return done.result
    with stage("embed") as embedding:
        ready = session.embeddings.embed_now(space, done.entries)
        embedding.count(texts=min(len(done.entries), EMBEDDED_AT_ONCE) * ready)
    session.embeddings.wake()
    with stage("compare") as comparing:
        memories = _with_similar(space, done.result["memories"])
        comparing.count(similar_claims=sum(len(memory.get("similar", ())) for memory in memories))
    return done.result | without_empty(
        memories=memories,
        next=any("similar" in memory for memory in memories) and _SETTLE,
        warning=not ready and session.embeddings.warning(),
        suggestion=_should_reflect(session, space, done.change) and _SUGGESTION,
    )


def answer_ingest(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(writes.Ingest, arguments)
    if not request.path:
        return _keep(session, request)
    from erstwhile.files.importer.agent_paths import requests_for

    found = requests_for(session.settings, request)
    for one in found.requests:
        session.for_writing("ingest", one)  # refuses before anything is kept
    return found.reply([_keep(session, one) for one in found.requests])


def answer_revise(session: Session, arguments: Arguments) -> Reply:
    with stage("check"):
        request = validate_request(writes.Revise, arguments)
    done = submit(
        session.for_writing("revise", request), session.change_context(_verb(request), request), "revise", request
    )
    session.embeddings.wake()
    return done.result


def answer_resolve(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(writes.Resolve, arguments)
    space = session.for_writing("resolve", request)
    done = resolve(space, session.change_context("resolve", request), request)
    session.usage.reflected(space, done.change.position if done.change else 0)
    session.embeddings.wake()
    return done.result


def answer_report_use(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(writes.ReportUse, arguments)
    return report_use(session.for_writing("report_use", request), request)


def _should_reflect(session: Session, space: Space, change: Change) -> bool:
    can_resolve = change.authority == "owner" or "resolve" in OFFERED[session.grants[space.name]]
    return can_resolve and session.usage.usage_writer.is_time_to_reflect(space, change)


def _keep(session: Session, request: writes.Ingest) -> Reply:
    space = session.for_writing("ingest", request)
    refuse_secrets(request.model_dump(include={"type", "world", "project", "source"}))
    with stage("redact") as redacting:
        material, redacted = redact(as_material(request))
        redacting.count(secrets=redacted)
    request = as_redacted(request, material)
    material, warning = (material, "") if request.messages else session.embeddings.cut(material)
    done = submit(
        space, session.change_context("ingest", request), "ingest", request, partial(ingest_all, material=material)
    )
    session.embeddings.wake()
    return done.result | without_empty(redacted=redacted or None, warning=bool(done.change) and warning)


def _with_similar(space: Space, memories: list[Reply]) -> list[Reply]:
    with space.view() as view:

        def similar(id: str) -> list[Reply]:
            record = view.find(id)
            if not record or record.kind != "claim":
                return []
            return [shown(old, record.project) for old in state_similar.similar(view, record)]

        def shown(old: Record, project: str) -> Reply:
            item = {"id": old.id, "text": headline(old.text, 400)} | taint(view, old)
            return item if old.project in (project, GLOBAL) else item | {"project": old.project}

        return [memory | without_empty(similar=similar(memory["id"])) for memory in memories]


def _verb(request: writes.Revise) -> str:
    """The action, where all revisions share one."""
    actions = {slug(str(item.get("action"))) if isinstance(item, Mapping) else "revise" for item in request.revisions}
    return actions.pop() if len(actions) == 1 else "revise"
