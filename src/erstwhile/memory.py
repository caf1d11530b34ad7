"""The facade: one method for each tool. The MCP server and the CLI are both thin layers over it."""

import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import TracebackType
from typing import Any, Self

from erstwhile import __version__
from erstwhile.model import reads, writes
from erstwhile.model.changes import Author
from erstwhile.model.identity import slug
from erstwhile.model.intake import admit
from erstwhile.model.replies import REFERENCE, Reply, compact, filled, headline
from erstwhile.recall import lookalikes, vocabulary
from erstwhile.recall.brief import brief
from erstwhile.recall.explore import explore
from erstwhile.recall.fetch import fetch
from erstwhile.recall.hits import locator
from erstwhile.recall.log import log
from erstwhile.recall.projects import project_name
from erstwhile.recall.question import Question, understand
from erstwhile.recall.search import found, search
from erstwhile.recall.space import Space
from erstwhile.recall.timeline import timeline
from erstwhile.recall.usage import report_use
from erstwhile.session import Session
from erstwhile.settings import load_settings
from erstwhile.writing.commit import commit, refuse_secrets
from erstwhile.writing.ingest import as_material, ingest, redact
from erstwhile.writing.outcomes import remember_all
from erstwhile.writing.revise import revise

_EMBEDDED_AT_ONCE = 200
_SETTLE = (
    'If a `similar` claim no longer holds, call revise now with {"id": ITS_ID, "action": "end", "others": [NEW_ID]}. '
    f"If it says the same, merge them; if both hold, do nothing. {REFERENCE}"
)


class Memory:
    """An agent's memory. Methods take the arguments of the tool of the same name, and return its reply.

    Whatever is not given here comes from the environment, then from `config.toml`. Safe to share between threads.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        actor: str | None = None,
        mode: str | None = None,
        space: str | None = None,
        project: str | None = None,
    ) -> None:
        settings = load_settings(home, actor=actor, mode=mode, space=space)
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

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()

    def remember(self, memories: Sequence[Mapping[str, Any]], **arguments: Any) -> Reply:
        """Store records, all in one change or none."""
        request = admit(writes.Remember, {"memories": memories, **arguments})
        session = self._session
        space = session.space(request.space)

        done = commit(space, session.intent("remember", request), partial(remember_all, request=request))
        ready = session.meaning.embed_now(space, list(done.entries[:_EMBEDDED_AT_ONCE]))
        session.meaning.wake()
        memories = _with_similar(space, done.result)
        return filled(
            change=done.change and done.change.id,
            memories=memories,
            next=any("similar" in memory for memory in memories) and _SETTLE,
            warning=not ready and session.meaning.warning(),
        )

    def ingest(self, **arguments: Any) -> Reply:
        """Keep a document or a conversation verbatim, or append to one."""
        request = admit(writes.Ingest, arguments)
        refuse_secrets(request.model_dump(include={"type", "world", "project", "source"}))
        material, redacted = redact(as_material(request))
        space = self._session.space(request.space)
        material, warning = (material, "") if request.messages else self._session.meaning.cut(material)
        done = commit(space, self._session.intent("ingest"), partial(ingest, request=request, material=material))
        self._session.meaning.wake()
        return filled(
            change=done.change and done.change.id,
            source=done.result.source,
            passages=[{"id": passage.id, "locator": locator(passage)} for passage in done.result.passages],
            redacted=redacted or None,
            warning=bool(done.change) and warning,
        )

    def revise(self, revisions: Sequence[Mapping[str, Any]], **arguments: Any) -> Reply:
        """Change records or undo changes, all in one change or none."""
        request = admit(writes.Revise, {"revisions": revisions, **arguments})
        intent = self._session.intent(_verb(request), request)
        done = commit(self._session.space(request.space), intent, partial(revise, request=request))
        self._session.meaning.wake()
        return filled(change=done.change and done.change.id, revisions=done.result)

    def search(self, query: str = "", **arguments: Any) -> Reply:
        """Rank by keywords and meaning, or list the newest records when there is no query."""
        request = admit(reads.Search, {"query": query, **arguments})
        space = self._session.space(request.space)
        question, warning = self._ask(space, request.query, request.known_at)
        return search(space, request, question, project=self._session.project, warning=warning)

    def _ask(self, space: Space, query: str, known_at: str) -> tuple[Question, str]:
        if not query:
            return Question(), ""
        with space.view(known_at) as view:
            question = understand(view, query)
        # Outside the snapshot, since the model may be slow or far away.
        vector, warning = self._session.meaning.query(space, question.text)
        return replace(question, vector=vector), warning

    def fetch(self, id: str, **arguments: Any) -> Reply:
        """One record or passage by id, citation or name, with its history, evidence and links."""
        request = admit(reads.Fetch, {"id": id, **arguments})
        with self._session.space(request.space).view(request.known_at) as view:
            return fetch(view, request)

    def brief(self, query: str = "", **arguments: Any) -> Reply:
        """What an agent should know about a topic, an entity or a project, within a budget."""
        request = admit(reads.Brief, {"query": query, **arguments})
        space = self._session.space(request.space)
        question, warning = self._ask(space, request.query, request.known_at)
        with space.view(request.known_at) as view:

            def find(**more: Any) -> Iterator[Reply]:
                asked = admit(reads.Search, {"query": request.query, "worlds": request.worlds} | more)
                return (show() for _, show in found(space, view, asked, question, project).hits)

            project = project_name(view, request.project or self._session.project)
            extra = filled(warning=warning)
            within = request.model_copy(update={"max_chars": request.max_chars - len(compact(extra)) * bool(extra)})
            return brief(view, within, project=project, find=find, vector=question.vector) | extra

    def explore(self, id: str = "", **arguments: Any) -> Reply:
        """Walks, paths, trees, communities and intent frames in the graph."""
        request = admit(reads.Explore, {"id": id, **arguments})
        with self._session.space(request.space).view(request.known_at) as view:
            return explore(view, request)

    def timeline(self, **arguments: Any) -> Reply:
        """Events in content time, or changes in record time."""
        request = admit(reads.Timeline, arguments)
        with self._session.space(request.space).view(request.known_at) as view:
            return timeline(view, request)

    def report_use(self, ids: Sequence[str], **arguments: Any) -> Reply:
        """Say which results helped."""
        request = admit(writes.ReportUse, {"ids": ids, **arguments})
        return report_use(self._session.space(request.space), request)

    def status(self, **arguments: Any) -> Reply:
        """Counts, and the state of the index."""
        request = admit(reads.Status, arguments)
        session = self._session
        with session.space(request.space).view() as view:
            if request.vocabulary:
                return vocabulary.describe(view, request.vocabulary)
            kinds = view.ledger.counts("kind")
            counts = {kind: kinds.get(kind, 0) for kind in ("claim", "entity", "note", "source")}
            reply = filled(
                version=__version__,
                space=view.space,
                mode=session.settings.mode,
                actor=session.author.actor,
                project=project_name(view, session.project),
                counts=counts | {"passage": view.ledger.passage_count(), "change": view.position},
                worlds=list(view.ledger.counts("world"))[:50],
                projects=list(view.ledger.counts("project"))[:50],
                vocabulary=vocabulary.describe(view),
                pending_embeddings=view.index.backlog(),
                model={"name": session.meaning.model.name, "state": session.meaning.model.state},
            )
        session.meaning.wake()
        return reply

    def log(self, id: str = "", **arguments: Any) -> Reply:
        """The latest changes, or those to one record."""
        request = admit(reads.Log, {"id": id, **arguments})
        with self._session.space(request.space).view(request.known_at) as view:
            return log(view, request)


def _with_similar(space: Space, memories: list[Reply]) -> list[Reply]:
    with space.view() as view:

        def similar(id: str) -> list[Reply]:
            record = view.find(id)
            older = lookalikes.similar(view, record) if record and record.kind == "claim" else []
            return [{"id": old.id, "text": headline(old.text, 400)} for old in older]

        return [memory | filled(similar=similar(memory["id"])) for memory in memories]


def _verb(request: writes.Revise) -> str:
    """The action, where all revisions share one."""
    actions = {slug(str(item.get("action"))) if isinstance(item, Mapping) else "revise" for item in request.revisions}
    return actions.pop() if len(actions) == 1 else "revise"
