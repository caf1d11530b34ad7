"""The tools that read without ranking: fetch, explore, timeline, reflect, status and log."""

import re
from dataclasses import dataclass, replace

from erstwhile import __version__
from erstwhile.app.reflect.queue import ReflectResult, reflect
from erstwhile.app.session import Session
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Mode
from erstwhile.model.replies import ReplyRecord
from erstwhile.model.requests import reads
from erstwhile.model.traces import stage
from erstwhile.recall.declarations import Declaration, VocabularySummary, declaration_of, summarise_vocabulary
from erstwhile.recall.explore import explore
from erstwhile.recall.explore.replies import ExploreResult
from erstwhile.recall.fetch import FetchReply, Missing, SeveralFetched, fetch_item
from erstwhile.recall.log import LogResult, log
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.timeline import ChangesResult, EventsResult, timeline
from erstwhile.recall.view import View
from erstwhile.system import dashboard_address

_MOST_NAMES = 50  # of worlds, and of projects


@dataclass(frozen=True, slots=True)
class GrantedSpace(ReplyRecord):
    """A space that the caller can reach, and how they may write to it."""

    name: str
    mode: Mode


@dataclass(frozen=True, slots=True)
class ModelStatus(ReplyRecord):
    """The embedding model, and whether it is ready."""

    name: str
    state: str


@dataclass(frozen=True, slots=True, kw_only=True)
class StatusResult(ReplyRecord):
    """The reply of `status`."""

    version: str
    space: str
    mode: Mode
    spaces: list[GrantedSpace]
    actor: str
    project: str
    counts: dict[str, int]
    worlds: list[str]
    projects: list[str]
    vocabulary: VocabularySummary
    proposals: int | None  # that wait
    dashboard: str | None
    pending_embeddings: int
    model: ModelStatus


def answer_fetch(session: Session, request: reads.Fetch) -> FetchReply | SeveralFetched:
    """Fetch one id, or several, which share the budget. One of several that leads nowhere doesn't fail the others."""
    if not request.ids:
        if not request.id:
            raise Refused("Give `id`, or several `ids`. `search` finds them.")
        return _fetch_one(session, request)
    ids = list(dict.fromkeys([request.id, *request.ids] if request.id else request.ids))
    results = []
    missing = []
    for id in ids:
        one = request.model_copy(update={"id": id})
        try:
            results.append(replace(_fetch_one(session, one, len(ids)), notice=""))
        except Refused as error:
            missing.append(Missing(id, str(error)))
    return SeveralFetched(results, missing)


def _fetch_one(session: Session, request: reads.Fetch, shares: int = 1) -> FetchReply:
    """Fetch from the space that the request names, or else from the first of the caller's that has the id."""
    misses = []
    for name in _spaces_to_try(session, request):
        space = session.space(name)
        with space.view(request.known_at, code=session.code()) as view, stage("read"):
            try:
                result = fetch_item(view, request, session.author.actor, shares)
            except NotFound as miss:
                misses.append(miss)
                continue
        session.usage.retrieved(space, result)
        return replace(result, space=name) if len(session.grants) > 1 else result
    raise misses[0]


def answer_explore(session: Session, request: reads.Explore) -> ExploreResult:
    space = session.space(request.space)
    with stage("walk"), space.view(request.known_at, code=session.code(request.valid_at)) as view:
        result = explore(view, request)
    session.usage.retrieved(space, result)
    return result


def answer_timeline(session: Session, request: reads.Timeline) -> EventsResult | ChangesResult:
    space = session.space(request.space)
    with stage("read"), space.view(request.known_at, code=session.code()) as view:
        result = timeline(view, request)
    session.usage.retrieved(space, result)
    return result


def answer_reflect(session: Session, request: reads.Reflect) -> ReflectResult:
    space = session.space(request.space)
    session.usage.flush()  # some checks read what was retrieved and searched for
    session.embeddings.judge_now(space)
    with stage("reflect"), space.view(code=session.code()) as view:
        session.usage.reflected(space, view.position)
        return reflect(view, request)


def answer_status(session: Session, request: reads.Status) -> StatusResult | Declaration:
    """Describe the space and the caller's place in it, or the one vocabulary that the request names."""
    with session.space(request.space).view() as view, stage("read"):
        if request.vocabulary:
            return declaration_of(view, request.vocabulary)
        result = _status(session, view)
    session.embeddings.wake()
    return result


def answer_log(session: Session, request: reads.Log) -> LogResult:
    with session.space(request.space).view(request.known_at) as view:
        return log(view, request)


def _spaces_to_try(session: Session, request: reads.Fetch) -> list[str]:
    if request.space:
        return [request.space]
    in_url = re.match(r"erstwhile://([^/]+)/", request.id)
    if in_url and in_url[1] in session.grants:
        return [in_url[1]]
    return list(session.grants)


def _status(session: Session, view: View) -> StatusResult:
    by_kind = view.ledger.counts("kind")
    counts = {kind: by_kind.get(kind, 0) for kind in ("claim", "entity", "note", "source")}
    counts["passage"] = view.ledger.passage_count()
    counts["change"] = view.position
    waiting = sum(view.tables.proposals.count_waiting(view.now).values())
    model = session.embeddings.model
    return StatusResult(
        version=__version__,
        space=view.space,
        mode=session.grants[view.space],
        spaces=[GrantedSpace(name, mode) for name, mode in session.grants.items()],
        actor=session.author.actor,
        project=project_name(view, session.project),
        counts=counts,
        worlds=list(view.ledger.counts("world"))[:_MOST_NAMES],
        projects=list(view.ledger.counts("project"))[:_MOST_NAMES],
        vocabulary=summarise_vocabulary(view),
        proposals=waiting or None,
        dashboard=session.runtime.dashboard or dashboard_address.of_dashboard(session.settings),
        pending_embeddings=view.index.backlog(),
        model=ModelStatus(model.name, model.state),
    )
