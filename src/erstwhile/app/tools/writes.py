"""The tools that change the memory."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from erstwhile.app.reflect.queue import resolve
from erstwhile.app.session import Session
from erstwhile.app.tools import TOOLS
from erstwhile.app.tools.code_state import with_code_state
from erstwhile.model.identity import slug
from erstwhile.model.records import GLOBAL, Change, Record
from erstwhile.model.replies import REFERENCE, headline
from erstwhile.model.requests import writes
from erstwhile.model.traces import stage
from erstwhile.recall.hits import code_of, quoted_labels, trust_labels
from erstwhile.recall.index import judging
from erstwhile.recall.index.embedding import EMBEDDED_AT_ONCE
from erstwhile.recall.index.vectors import EmbeddedTexts, VectorsNotStored
from erstwhile.recall.space import Space
from erstwhile.recall.state.code_changes import preload_code
from erstwhile.recall.state.preload import preload_state
from erstwhile.recall.state.similar import preload_newer, similar
from erstwhile.recall.state.updates import update_labels
from erstwhile.recall.usage import UseReport, report_use
from erstwhile.recall.view import View
from erstwhile.writing.commit import ChangeContext, Committed, refuse_secrets, refuse_secrets_in, transaction, write
from erstwhile.writing.expected_texts import expected_texts
from erstwhile.writing.ingest import as_redacted, as_source_text, ingest_all, redact
from erstwhile.writing.replies import (
    IngestedFile,
    IngestPathReply,
    IngestReply,
    RememberReply,
    SimilarClaim,
    StoredPassages,
    WriteReply,
)
from erstwhile.writing.submit import plan_request, submit

_SETTLE = (
    'If a `similar` claim no longer holds, call revise now with {"id": ITS_ID, "action": "end", "others": [NEW_ID]}. '
    "If it says the same, merge them. If both hold but it is `likely_outdated`, give the action coexist instead. "
    f"{REFERENCE}"
)
_SUGGESTION = "Much was stored since anyone reflected. At a natural pause, `reflect` lists what may need tending."


def answer_remember(session: Session, request: writes.Remember) -> RememberReply:
    """Embed the memories' texts, then commit them with their vectors, and name the claims that they may outdate.

    That is one transaction, unless a close pair passes the screen and is judged, after the lock is released.
    """
    space = session.for_writing("remember", request)
    context = _context(session, space, "remember", request)
    embedded = _embed_ahead(session, space, context, request)
    try:
        done, planned = _remember(session, space, context, request, embedded)
    except VectorsNotStored as failure:
        session.embeddings.note_failure(failure.cause)
        embedded = None
        done, planned = _remember(session, space, context, request, None)
    if not done.change:
        return done.result
    written = done.result.written
    is_embedded = False
    if embedded:
        is_embedded = session.embeddings.embed_rest(embedded, done.entries)
        if done.entries:
            with space.view() as view:
                planned = _to_judge(session, view, written)
                if not planned:
                    written = _with_similar(view, written)
    if planned:
        with stage("judge"):
            session.embeddings.judging.judge_write(space, planned)
        with space.view() as view:
            preload_newer(view, view.preload(planned.pairs, with_values=True))
            written = _with_similar(view, written)
    written = _with_code_changes(session, space, written)
    session.embeddings.wake()
    return replace(
        done.result,
        written=written,
        next=_SETTLE if any(memory.similar for memory in written.memories) else "",
        warning="" if is_embedded else session.embeddings.warning(),
    )


def answer_ingest(session: Session, request: writes.Ingest) -> IngestReply | IngestPathReply:
    """Store a text or a conversation, or the files that `path` names."""
    if not request.path:
        return _ingest(session, request)
    from erstwhile.files.importer.agent_paths import PASSAGES_SHOWN, requests_for

    found = requests_for(session.settings, request)
    for for_file in found.requests:
        session.for_writing("ingest", for_file)  # refuses before anything is kept
    replies = [_ingest(session, for_file) for for_file in found.requests]
    reply = found.left_out()
    if len(replies) > 1:
        sources = map(IngestedFile, [_with_passages(kept, None) for kept in replies], found.titles())
        return replace(reply, sources=tuple(sources))
    (single,) = replies
    passages = single.written.stored.passages if single.written.stored else ()
    if len(passages) <= PASSAGES_SHOWN:
        return replace(reply, single=single)
    shown = StoredPassages(passages[:PASSAGES_SHOWN])
    return replace(reply, single=_with_passages(single, shown), more_passages=len(passages) - PASSAGES_SHOWN)


def answer_revise(session: Session, request: writes.Revise) -> WriteReply:
    space = session.for_writing("revise", request)
    done = submit(space, _context(session, space, _verb(request), request), "revise", request)
    session.embeddings.wake()
    return done.result


def answer_resolve(session: Session, request: writes.Resolve) -> WriteReply:
    space = session.for_writing("resolve", request)
    done = resolve(space, _context(session, space, "resolve", request), request, session.code())
    session.usage.reflected(space, done.change.position if done.change else 0)
    session.embeddings.wake()
    return done.result


def answer_report_use(session: Session, request: writes.ReportUse) -> UseReport:
    return report_use(session.for_writing("report_use", request), request)


def _context(session: Session, space: Space, verb: str, request: writes.Write) -> ChangeContext:
    return with_code_state(session, space, session.change_context(verb, request), request)


def _embed_ahead(
    session: Session, space: Space, context: ChangeContext, request: writes.Remember
) -> EmbeddedTexts | None:
    """Embed what a `remember` will index. A proposal indexes nothing until it is accepted."""
    if context.binding_mode == "inbox":
        return None
    refuse_secrets_in(context)
    with stage("embed") as embedding:
        texts = expected_texts(request, EMBEDDED_AT_ONCE, as_notes=context.binding_mode == "journal")
        if texts is None:  # the plan will refuse it, and name every problem
            return None
        embedded = session.embeddings.embed_ahead(space, texts)
        embedding.count(texts=len(embedded.vectors) if embedded else 0)
    return embedded


def _remember(
    session: Session, space: Space, context: ChangeContext, request: writes.Remember, embedded: EmbeddedTexts | None
) -> tuple[Committed[RememberReply], judging.Plan | None]:
    """Run the transaction of a `remember`. Similar claims are left for later if vectors or judgements are to come."""
    planned = None
    with transaction(space, context) as draft:
        done = write(draft, context, partial(plan_request, context=context, tool="remember", request=request), embedded)
        written = done.result
        suggestion = ""
        if done.change:
            judging.tie_values(draft.view, _claim_ids(draft.view, written))
            if not (embedded and done.entries):
                planned = _screen(session, draft.view, written)
                if not planned:
                    written = _with_similar(draft.view, written)
            if _should_reflect(session, space, draft.view, done.change):
                suggestion = _SUGGESTION
    return Committed(done.change, RememberReply(written, suggestion=suggestion), done.entries), planned


def _claim_ids(view: View, written: WriteReply) -> list[str]:
    records = (view.find(memory.id) for memory in written.memories)
    return [record.id for record in records if record and record.kind == "claim"]


def _screen(session: Session, view: View, written: WriteReply) -> judging.Plan | None:
    """Return the pairs that a write should wait for: None if none passes the screen, or there is no pair judge."""
    if not session.embeddings.judging.is_available:
        return None
    return session.embeddings.judging.screen_write(view, _claim_ids(view, written))


def _to_judge(session: Session, view: View, written: WriteReply) -> judging.Plan | None:
    """Return the plan for a write that got vectors after its commit: None without a close pair or a pair judge."""
    if not session.embeddings.judging.is_available:
        return None
    planned = session.embeddings.judging.plan_write(view, _claim_ids(view, written))
    return planned if any(planned.pairs.values()) else None


def _with_similar(view: View, written: WriteReply) -> WriteReply:
    """Add to each stored claim the older ones that it may outdate."""
    memories = []
    with stage("compare") as comparing:
        for memory in written.memories:
            record = view.find(memory.id)
            older = similar(view, record) if record and record.kind == "claim" else []
            memories.append(replace(memory, similar=tuple(_shown(view, old, memory.project) for old in older)))
            comparing.count(similar_claims=len(older))
    return replace(written, memories=tuple(memories))


def _shown(view: View, old: Record, project: str) -> SimilarClaim:
    other_project = "" if old.project in (project, GLOBAL) else old.project
    labels = (*update_labels(view, old), *trust_labels(view, old))
    return SimilarClaim(old.id, headline(old.text, 400), labels, other_project)


def _with_code_changes(session: Session, space: Space, written: WriteReply) -> WriteReply:
    """Say which similar claims name code that has changed. That waits until the write no longer holds the lock."""
    ids = [old.id for memory in written.memories for old in memory.similar]
    code = session.code(waits=False) if ids else None
    if code is None or code.checkout is None:
        return written
    with space.view(code=code) as view:
        preload_state(view, ids)
        preload_code(view, filter(None, map(view.find, ids)))
        memories = [
            replace(memory, similar=tuple(_checked(view, old) for old in memory.similar)) for memory in written.memories
        ]
    return replace(written, memories=tuple(memories))


def _checked(view: View, old: SimilarClaim) -> SimilarClaim:
    record = view.find(old.id)
    if record is None:
        return old
    return replace(old, labels=(*update_labels(view, record), *quoted_labels(view, record)), code=code_of(view, record))


def _should_reflect(session: Session, space: Space, view: View, change: Change) -> bool:
    can_resolve = change.authority == "owner" or session.grants[space.name] in TOOLS["resolve"].modes
    return can_resolve and session.usage.is_time_to_reflect(space, view, change)


def _ingest(session: Session, request: writes.Ingest) -> IngestReply:
    """Redact and cut one source outside the lock, then commit it."""
    space = session.for_writing("ingest", request)
    refuse_secrets(request.model_dump(include={"type", "world", "project", "source"}))
    with stage("redact") as redacting:
        text, secrets = redact(as_source_text(request))
        redacting.count(secrets=secrets)
    request = as_redacted(request, text)
    warning = ""
    if not request.messages:
        text, warning = session.embeddings.cut(text)
    done = submit(space, _context(session, space, "ingest", request), "ingest", request, partial(ingest_all, text=text))
    session.embeddings.wake()
    return IngestReply(done.result, redacted=secrets or None, warning=warning if done.change else "")


def _with_passages(reply: IngestReply, passages: StoredPassages | None) -> IngestReply:
    return replace(reply, written=replace(reply.written, stored=passages))


def _verb(request: writes.Revise) -> str:
    """Return the change's verb: the action, where all revisions share one."""
    actions = {slug(str(item.get("action"))) if isinstance(item, Mapping) else "revise" for item in request.revisions}
    return actions.pop() if len(actions) == 1 else "revise"
