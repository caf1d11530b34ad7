"""The tools that read without ranking."""

import re

from erstwhile import __version__
from erstwhile.app.api import Arguments
from erstwhile.app.reflect.queue import reflect
from erstwhile.app.session import Session
from erstwhile.model.errors import NotFound
from erstwhile.model.replies import Reply, without_empty
from erstwhile.model.requests import reads
from erstwhile.model.requests.validation import validate_request
from erstwhile.model.traces import stage
from erstwhile.recall.explore import explore
from erstwhile.recall.fetch import fetch
from erstwhile.recall.log import log
from erstwhile.recall.state import vocabulary
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.timeline import timeline
from erstwhile.system import dashboard_address


def answer_fetch(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Fetch, arguments)
    misses = []
    in_url = re.match(r"erstwhile://([^/]+)/", request.id)
    named = request.space or (in_url[1] if in_url and in_url[1] in session.grants else "")
    for name in [named] if named else session.grants:
        with session.space(name).view(request.known_at) as view, stage("read"):
            try:
                reply = session.usage.retrieved(session.space(name), fetch(view, request, session.author.actor))
                return reply | without_empty(space=len(session.grants) > 1 and name)
            except NotFound as miss:
                misses.append(miss)
    raise misses[0]


def answer_explore(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Explore, arguments)
    space = session.space(request.space)
    with stage("walk"), space.view(request.known_at) as view:
        return session.usage.retrieved(space, explore(view, request))


def answer_timeline(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Timeline, arguments)
    space = session.space(request.space)
    with stage("read"), space.view(request.known_at) as view:
        return session.usage.retrieved(space, timeline(view, request))


def answer_reflect(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Reflect, arguments)
    space = session.space(request.space)
    session.usage.usage_writer.flush()
    with stage("reflect"), space.view() as view:
        session.usage.reflected(space, view.position)
        return reflect(view, request)


def answer_status(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Status, arguments)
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
            proposals=sum(view.tables.proposals.count_waiting(view.now).values()) or None,
            dashboard=session.runtime.dashboard or dashboard_address.of_dashboard(session.settings),
            pending_embeddings=view.index.backlog(),
            model={"name": session.embeddings.model.name, "state": session.embeddings.model.state},
        )
    session.embeddings.wake()
    return reply


def answer_log(session: Session, arguments: Arguments) -> Reply:
    request = validate_request(reads.Log, arguments)
    with session.space(request.space).view(request.known_at) as view:
        return log(view, request)
