"""The facade: one method for each tool. The MCP server and the CLI are both thin layers over it."""

import os
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from types import TracebackType
from typing import Any, Self

from erstwhile import __version__
from erstwhile.model import reads, writes
from erstwhile.model.changes import Author
from erstwhile.model.identity import slug
from erstwhile.model.intake import admit
from erstwhile.model.replies import Reply, filled
from erstwhile.recall.fetch import fetch
from erstwhile.recall.hits import locator, status_of
from erstwhile.recall.log import log
from erstwhile.session import Session
from erstwhile.settings import load_settings
from erstwhile.writing.commit import commit, each, refuse_secrets
from erstwhile.writing.draft import Draft
from erstwhile.writing.ingest import as_material, ingest, redact
from erstwhile.writing.remember import remember
from erstwhile.writing.revise import revise

_EMBEDDED_AT_ONCE = 200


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

        def plan(draft: Draft) -> list[Reply]:
            stored = each("memories", request.memories, writes.NewMemory, partial(remember, draft))
            return [
                filled(id=one.id, citation=draft.view.record(one.id).citation, outcome=one.outcome, note=one.note)
                for one in stored
            ]

        done = commit(space, session.intent("remember", request), plan)
        ready = session.meaning.embed_now(space, list(done.entries[:_EMBEDDED_AT_ONCE]))
        session.meaning.wake()
        change = done.change and done.change.id
        return filled(change=change, memories=done.result, warning=not ready and session.meaning.warning())

    def ingest(self, **arguments: Any) -> Reply:
        """Keep a document or a conversation verbatim, or append to one."""
        request = admit(writes.Ingest, arguments)
        refuse_secrets(request.model_dump(include={"type", "world", "project", "source"}))
        material, redacted = redact(as_material(request))
        plan = partial(ingest, request=request, material=material)
        done = commit(self._session.space(request.space), self._session.intent("ingest"), plan)
        self._session.meaning.wake()
        return filled(
            change=done.change and done.change.id,
            source=done.result.source,
            passages=[{"id": passage.id, "locator": locator(passage)} for passage in done.result.passages],
            redacted=redacted or None,
        )

    def revise(self, revisions: Sequence[Mapping[str, Any]], **arguments: Any) -> Reply:
        """Change records or undo changes, all in one change or none."""
        request = admit(writes.Revise, {"revisions": revisions, **arguments})

        def plan(draft: Draft) -> list[Reply]:
            results = []
            for one in each("revisions", request.revisions, writes.Revision, partial(revise, draft)):
                record = draft.view.find(one.id)
                standing = {"citation": record.citation, "status": status_of(draft.view, record)} if record else {}
                results.append(filled(id=one.id, action=one.action, **standing, note=one.note))
            return results

        intent = self._session.intent(_verb(request), request)
        done = commit(self._session.space(request.space), intent, plan)
        self._session.meaning.wake()
        return filled(change=done.change and done.change.id, revisions=done.result)

    def search(self, query: str = "", **arguments: Any) -> Reply:
        """Rank by keywords and meaning, or list the newest records when there is no query."""
        from erstwhile.recall.search import search

        request = admit(reads.Search, {"query": query, **arguments})
        space = self._session.space(request.space)
        vector, warning = self._session.meaning.query(space, request.query) if request.query else (None, "")
        return search(space, request, vector, warning)

    def fetch(self, id: str, **arguments: Any) -> Reply:
        """One record or passage by id, citation or name, with its history, evidence and links."""
        request = admit(reads.Fetch, {"id": id, **arguments})
        with self._session.space(request.space).view(request.known_at) as view:
            return fetch(view, request)

    def status(self, **arguments: Any) -> Reply:
        """Counts, and the state of the index."""
        request = admit(reads.Status, arguments)
        session = self._session
        with session.space(request.space).view() as view:
            kinds = view.ledger.counts("kind")
            counts = {kind: kinds.get(kind, 0) for kind in ("claim", "entity", "note", "source")}
            reply = filled(
                version=__version__,
                space=view.space,
                mode=session.settings.mode,
                actor=session.author.actor,
                project=session.project,
                counts=counts | {"passage": view.ledger.passage_count(), "change": view.position},
                worlds=list(view.ledger.counts("world"))[:50],
                projects=list(view.ledger.counts("project"))[:50],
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


def _verb(request: writes.Revise) -> str:
    """The action, where all revisions share one."""
    actions = {slug(str(item.get("action"))) if isinstance(item, Mapping) else "revise" for item in request.revisions}
    return actions.pop() if len(actions) == 1 else "revise"
