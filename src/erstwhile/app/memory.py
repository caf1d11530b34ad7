"""The facade, which answers each tool. The MCP server and the CLI are both thin layers over it."""

import os
import re
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

from erstwhile import __version__
from erstwhile.app.api import TOOL_NAMES, MemoryAPI
from erstwhile.app.reflect.queue import reflect, resolve
from erstwhile.app.session import Session
from erstwhile.model.errors import ErstwhileError, NotFound, Refused
from erstwhile.model.identity import slug
from erstwhile.model.records import GLOBAL, OFFERED, Author, Change, Record
from erstwhile.model.replies import REFERENCE, Reply, compact, headline, without_empty
from erstwhile.model.requests import reads, writes
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.traces import recording, stage
from erstwhile.recall.brief import brief
from erstwhile.recall.explore import explore
from erstwhile.recall.fetch import fetch
from erstwhile.recall.index.embedding import EMBEDDED_AT_ONCE
from erstwhile.recall.log import log
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.recall.reach import Reach
from erstwhile.recall.search import found, search
from erstwhile.recall.search.query import Question, understand
from erstwhile.recall.space import Space
from erstwhile.recall.state import similar as state_similar
from erstwhile.recall.state import vocabulary
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.state.trust import taint
from erstwhile.recall.timeline import timeline
from erstwhile.recall.traces import Call
from erstwhile.recall.usage import UsageRecorder, report_use
from erstwhile.store.proposals import Proposals
from erstwhile.store.storage import storage_of
from erstwhile.system import audit, dashboard_address
from erstwhile.system.settings import load_settings
from erstwhile.system.settings.remote import require_local
from erstwhile.writing.commit import refuse_secrets
from erstwhile.writing.ingest import as_material, as_redacted, ingest_all, redact
from erstwhile.writing.submit import submit

Arguments = Mapping[str, Any]

_SETTLE = (
    'If a `similar` claim no longer holds, call revise now with {"id": ITS_ID, "action": "end", "others": [NEW_ID]}. '
    f"If it says the same, merge them; if both hold, do nothing. {REFERENCE}"
)
_SUGGESTION = "Much was stored since anyone reflected. At a natural pause, `reflect` lists what may need tending."


class Memory(MemoryAPI):
    """An agent's memory. Methods take the arguments of the tool of the same name, and return its reply.

    Whatever is not given here comes from the environment, then from `config.toml`. Safe to share between threads.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        actor: str | None = None,
        mode: str | None = None,
        space: str | Sequence[str] | None = None,
        project: str | None = None,
        vault: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = load_settings(home, actor=actor, mode=mode, space=space, vault=vault)
        require_local(settings, "`Memory`")
        author = Author(settings.actor or "python", "python", "agent")
        self._attach(Session(settings, author, project=project, background=True))

    @classmethod
    def _over(cls, session: Session) -> Self:
        memory = cls.__new__(cls)
        memory._attach(session)
        return memory

    def _attach(self, session: Session) -> None:
        self._session = session
        self._close = weakref.finalize(self, session.close)

    @property
    def _trail(self) -> UsageRecorder:
        """What a call leaves behind. From an ignored folder, it leaves nothing."""
        session = self._session
        is_owner = session.author.authority == "owner"
        writable = {name for name, mode in session.grants.items() if is_owner or mode != "read-only"}
        return UsageRecorder(session.host.scribe, () if session.route == IGNORE else writable)

    def _call(self, tool: str, arguments: Arguments, *, offered: Collection[str] = TOOL_NAMES) -> Reply:
        """Every call comes through here, to be audited and traced. The method `_TOOL` answers it."""
        session = self._session
        name = tool if tool in TOOL_NAMES else "unknown"  # anything else is the caller's text, which no log may hold
        with audit.call(session.settings, session.author, name, arguments):
            routed = copy(self)  # other threads' calls may go to other spaces
            routed._session = session.for_call(tool, arguments)
            return routed._answer(tool, name, arguments, offered)

    def _answer(self, tool: str, name: str, arguments: Arguments, offered: Collection[str]) -> Reply:
        with self._tracing(name, arguments) as call:
            if tool not in offered:
                why = " in this mode" * (tool in OFFERED["direct"])
                raise Refused(f'There is no tool "{headline(tool)}"{why}. The tools are {", ".join(offered)}.')
            reply: Reply = getattr(self, f"_{tool}")(arguments)
            if tool in ("remember", "ingest", "revise") and self._session.route:
                reply = {"space": self._session.route} | reply
            call.reply = reply
            audit.note(reply)
            return reply

    @contextmanager
    def _tracing(self, tool: str, arguments: Arguments) -> Iterator[Call]:
        """The owner's own calls leave no trace."""
        session = self._session
        call = Call(session.settings.traces, session.author, tool, arguments)
        call.is_traced &= session.author.authority == "agent" and session.author.channel != "dashboard"
        try:
            with call.running():
                yield call
        finally:
            if call.is_traced:
                with suppress(ErstwhileError):
                    self._leave_trace(call)

    def _leave_trace(self, call: Call) -> None:
        session = self._session
        if not call.pipeline.visits:  # it was refused before it read anything
            name = session.granted(str(call.arguments.get("space") or ""))
            if name in storage_of(session.settings).names():
                with recording(call.pipeline), session.space(name).view():
                    pass
        for name, pending in call.pending().items():
            if name in session.grants:
                self._trail.traced(session.space(name), pending)

    def close(self) -> None:
        """Finish what runs in the background, and let go of the store. A `with` block does this."""
        self._close()

    def _remember(self, arguments: Arguments) -> Reply:
        with stage("check"):
            request = validate_request(writes.Remember, arguments)
        session = self._session
        space = session.for_writing("remember", request)
        done = submit(space, session.intent("remember", request), "remember", request)
        if not done.change:
            return done.result
        with stage("embed") as embedding:
            ready = session.meaning.embed_now(space, done.entries)
            embedding.count(texts=min(len(done.entries), EMBEDDED_AT_ONCE) * ready)
        session.meaning.wake()
        with stage("compare") as comparing:
            memories = _with_similar(space, done.result["memories"])
            comparing.count(similar_claims=sum(len(memory.get("similar", ())) for memory in memories))
        return done.result | without_empty(
            memories=memories,
            next=any("similar" in memory for memory in memories) and _SETTLE,
            warning=not ready and session.meaning.warning(),
            suggestion=self._should_reflect(space, done.change) and _SUGGESTION,
        )

    def _should_reflect(self, space: Space, change: Change) -> bool:
        can_resolve = change.authority == "owner" or "resolve" in OFFERED[self._session.grants[space.name]]
        return can_resolve and self._trail.scribe.is_time_to_reflect(space, change)

    def _ingest(self, arguments: Arguments) -> Reply:
        request = validate_request(writes.Ingest, arguments)
        if not request.path:
            return self._keep(request)
        from erstwhile.files.importer.agent_paths import requests_for

        found = requests_for(self._session.settings, request)
        for one in found.requests:
            self._session.for_writing("ingest", one)  # refuses before anything is kept
        return found.reply([self._keep(one) for one in found.requests])

    def _keep(self, request: writes.Ingest) -> Reply:
        session = self._session
        space = session.for_writing("ingest", request)
        refuse_secrets(request.model_dump(include={"type", "world", "project", "source"}))
        with stage("redact") as redacting:
            material, redacted = redact(as_material(request))
            redacting.count(secrets=redacted)
        request = as_redacted(request, material)
        material, warning = (material, "") if request.messages else session.meaning.cut(material)
        done = submit(
            space, session.intent("ingest", request), "ingest", request, partial(ingest_all, material=material)
        )
        session.meaning.wake()
        return done.result | without_empty(redacted=redacted or None, warning=bool(done.change) and warning)

    def _revise(self, arguments: Arguments) -> Reply:
        with stage("check"):
            request = validate_request(writes.Revise, arguments)
        session = self._session
        done = submit(
            session.for_writing("revise", request), session.intent(_verb(request), request), "revise", request
        )
        session.meaning.wake()
        return done.result

    def _resolve(self, arguments: Arguments) -> Reply:
        request, session = validate_request(writes.Resolve, arguments), self._session
        space = session.for_writing("resolve", request)
        done = resolve(space, session.intent("resolve", request), request)
        self._trail.reflected(space, done.change.position if done.change else 0)
        session.meaning.wake()
        return done.result

    def _reflect(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Reflect, arguments)
        space = self._session.space(request.space)
        self._trail.scribe.flush()
        with stage("reflect"), space.view() as view:
            self._trail.reflected(space, view.position)
            return reflect(view, request)

    def _search(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Search, arguments)
        session = self._session
        spaces = [session.space(name) for name in [*filter(None, [request.space]), *request.spaces] or session.grants]
        asked = {space: self._ask(space, request.query, request.known_at) for space in spaces}
        reply = search(
            {space: question for space, (question, _) in asked.items()},
            request,
            project=session.project,
            actor=session.author.actor,
            warning=" ".join(dict.fromkeys(warning for _, warning in asked.values() if warning)),
        )
        for space in asked:
            self._trail.retrieved(space, reply)
            if not (request.offset or request.known_at):
                self._trail.searched(space, request.query, missed="weak" in reply)
        return reply

    def _ask(self, space: Space, query: str, known_at: str) -> tuple[Question, str]:
        if not query:
            return Question(), ""
        with stage("understand") as understanding, space.view(known_at) as view:
            question = understand(view, query)
            understanding.count(terms=len(question.terms))
        # Outside the snapshot, since the model may be slow or far away.
        with stage("embed") as embedding:
            vector, warning = self._session.meaning.query(space, question.text)
            embedding.count(texts=vector is not None)
        return replace(question, vector=vector), warning

    def _fetch(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Fetch, arguments)
        session, misses = self._session, []
        in_url = re.match(r"erstwhile://([^/]+)/", request.id)
        named = request.space or (in_url[1] if in_url and in_url[1] in session.grants else "")
        for name in [named] if named else session.grants:
            with session.space(name).view(request.known_at) as view, stage("read"):
                try:
                    reply = self._trail.retrieved(session.space(name), fetch(view, request, session.author.actor))
                    return reply | without_empty(space=len(session.grants) > 1 and name)
                except NotFound as miss:
                    misses.append(miss)
        raise misses[0]

    def _brief(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Brief, arguments)
        space = self._session.space(request.space)
        question, warning = self._ask(space, request.query, request.known_at)
        project, enclosing = self._session.project, self._session.enclosing
        with stage("compose"), space.view(request.known_at) as view:

            def find(reach: Reach | None = None, **more: Any) -> Iterator[Reply]:
                asked = validate_request(reads.Search, {"query": request.query, "worlds": request.worlds} | more)
                here = reach.project if reach else project
                return (show() for _, show in found(space, view, asked, question, here, reach).hits)

            extra = without_empty(warning=warning)
            within = request.model_copy(update={"max_chars": request.max_chars - len(compact(extra)) * bool(extra)})
            reply = brief(view, within, project=project, enclosing=enclosing, find=find, vector=question.vector)
            return self._trail.retrieved(space, reply) | extra

    def _explore(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Explore, arguments)
        space = self._session.space(request.space)
        with stage("walk"), space.view(request.known_at) as view:
            return self._trail.retrieved(space, explore(view, request))

    def _timeline(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Timeline, arguments)
        space = self._session.space(request.space)
        with stage("read"), space.view(request.known_at) as view:
            return self._trail.retrieved(space, timeline(view, request))

    def _report_use(self, arguments: Arguments) -> Reply:
        request = validate_request(writes.ReportUse, arguments)
        return report_use(self._session.for_writing("report_use", request), request)

    def _status(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Status, arguments)
        session = self._session
        with session.space(request.space).view() as view, stage("read"):
            if request.vocabulary:
                return vocabulary.describe(view, request.vocabulary)
            kinds = view.ledger.counts("kind")
            counts = {kind: kinds.get(kind, 0) for kind in ("claim", "entity", "note", "source")}
            reply = without_empty(
                version=__version__,
                space=view.space,
                mode=session.grants[view.space],
                spaces=[{"name": name, "mode": mode} for name, mode in session.grants.items()],
                actor=session.author.actor,
                project=project_name(view, session.project),
                counts=counts | {"passage": view.ledger.passage_count(), "change": view.position},
                worlds=list(view.ledger.counts("world"))[:50],
                projects=list(view.ledger.counts("project"))[:50],
                vocabulary=vocabulary.describe(view),
                proposals=sum(Proposals(view.ledger.connection).count_waiting(view.now).values()) or None,
                dashboard=session.host.dashboard or dashboard_address.of_dashboard(session.settings),
                pending_embeddings=view.index.backlog(),
                model={"name": session.meaning.model.name, "state": session.meaning.model.state},
            )
        session.meaning.wake()
        return reply

    def _log(self, arguments: Arguments) -> Reply:
        request = validate_request(reads.Log, arguments)
        with self._session.space(request.space).view(request.known_at) as view:
            return log(view, request)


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
