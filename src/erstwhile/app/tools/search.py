"""The tools that rank: `search`, and `brief` with a topic."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from erstwhile.app.api import Arguments
from erstwhile.app.session import Session
from erstwhile.model.replies import Reply, compact, without_empty
from erstwhile.model.requests import reads
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.traces import stage
from erstwhile.recall.brief import brief
from erstwhile.recall.reach import Reach
from erstwhile.recall.search import found, search
from erstwhile.recall.search.query import Question, understand
from erstwhile.recall.space import Space


def answer_search(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Search, arguments)
    spaces = [session.space(name) for name in [*filter(None, [request.space]), *request.spaces] or session.grants]
    asked = {space: ask(session, space, request.query, request.known_at) for space in spaces}
    reply = search(
        {space: question for space, (question, _) in asked.items()},
        request,
        project=session.project,
        actor=session.author.actor,
        warning=" ".join(dict.fromkeys(warning for _, warning in asked.values() if warning)),
    )
    for space in asked:
        session.usage.retrieved(space, reply)
        if not (request.offset or request.known_at):
            session.usage.searched(space, request.query, missed="weak" in reply)
    return reply


def answer_brief(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Brief, arguments)
    space = session.space(request.space)
    question, warning = ask(session, space, request.query, request.known_at)
    project, enclosing = session.project, session.enclosing
    with stage("compose"), space.view(request.known_at) as view:

        def find(reach: Reach | None = None, **more: Any) -> Iterator[Reply]:
            asked = validate_request(reads.Search, {"query": request.query, "worlds": request.worlds} | more)
            here = reach.project if reach else project
            return (show() for _, show in found(space, view, asked, question, here, reach).hits)

        extra = without_empty(warning=warning)
        within = request.model_copy(update={"max_chars": request.max_chars - len(compact(extra)) * bool(extra)})
        reply = brief(view, within, project=project, enclosing=enclosing, find=find, vector=question.vector)
        return session.usage.retrieved(space, reply) | extra


def ask(session: Session, space: Space, query: str, known_at: str) -> tuple[Question, str]:
    if not query:
        return Question(), ""
    with stage("understand") as understanding, space.view(known_at) as view:
        question = understand(view, query)
        understanding.count(terms=len(question.terms))
    # Outside the snapshot, since the model may be slow or far away.
    with stage("embed") as embedding:
        vector, warning = session.embeddings.query(space, question.text)
        embedding.count(texts=vector is not None)
    return replace(question, vector=vector), warning
