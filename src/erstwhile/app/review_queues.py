"""What stands in each queue of the owner's review, and which agent and session it came from."""

from collections import Counter, defaultdict
from functools import partial
from typing import Literal

from erstwhile.app.review_replies import Origin, Origins
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Mark, Passage, whole_id
from erstwhile.model.replies import headline
from erstwhile.recall.newest import kept_up
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.state.judges import judge_of, names_of
from erstwhile.recall.view import View, per_position, per_view
from erstwhile.writing.proposals.parts import parts_of

Queue = Literal["waiting", "decided", "unreviewed"]

_SESSIONS_SHOWN = 20


def ids_in(view: View, queue: Queue, by: str = "", session: str = "") -> list[str]:
    """Return what is in a queue: all of it, or what one judge made, or what was made in one session."""
    actors = names_of(view, by) if by else None
    makers = _makers(view, queue)
    ids = list(makers) if actors is None else [id for id, actor in makers.items() if actor in actors]
    if queue == "unreviewed":
        ids.reverse()
    if not session:
        return ids
    source = _session_named(view, session)
    sessions = _sessions(view, queue)
    return [id for id in ids if source in sessions.get(whole_id(id), ())]


def origins(view: View, queue: Queue) -> Origins:
    """Return the agents and the sessions that a queue comes from, those with the most memories first."""
    makers = _makers(view, queue)
    sizes = memories_waiting(view) if queue == "waiting" else {}
    by_actor = Counter(makers.values())
    for id, size in sizes.items():
        by_actor[makers[id]] += size - 1
    agents: Counter[str] = Counter()
    for actor, count in by_actor.items():
        agents[judge_of(view, actor)] += count
    made_in = _sessions(view, queue) if makers else {}
    # Few of the records, which may be very many, were said in a session.
    ids = [id for id in reversed(made_in) if id in makers] if queue == "unreviewed" else list(makers)
    counts: Counter[str] = Counter()
    for id in ids:
        for source in made_in.get(whole_id(id), ()):
            counts[source] += sizes.get(id, 1)
    sessions = [(view.find(source), count) for source, count in counts.most_common(_SESSIONS_SHOWN)]
    return Origins(
        agents=[Origin(name, name, count) for name, count in agents.most_common()],
        sessions=[Origin(source.id, source.title, count) for source, count in sessions if source],
    )


def memories_waiting(view: View) -> dict[str, int]:
    """Return, for each proposal that waits, how many decisions it holds: one for each memory that stands alone."""
    return _sizes(view, tuple(view.tables.activity.waiting_proposals(view.now)))


@per_position
def _sizes(view: View, ids: tuple[str, ...]) -> dict[str, int]:
    proposals = filter(None, map(view.tables.proposals.find, ids))
    return {proposal.id: len(parts_of(proposal)) or 1 for proposal in proposals}


def _makers(view: View, queue: Queue) -> dict[str, str]:
    """Return the ids in a queue, each with its actor: proposals in its order, and records as they were written."""
    if queue == "unreviewed":
        return _unreviewed(view)
    if queue == "waiting":
        return view.tables.activity.waiting_proposals(view.now)
    return view.tables.activity.decided_proposals(view.now)


def _unreviewed(view: View) -> dict[str, str]:
    read = partial(view.tables.activity.unreviewed_records, view.position)

    def catch_up(kept: dict[str, str], earlier: int) -> dict[str, str]:
        authors = kept.copy()
        for id in view.ledger.ids_closed_since(earlier, view.position):
            authors.pop(id, None)
        authors.update(read(after=earlier))
        return authors

    return kept_up(view, _unreviewed, read, catch_up)


def _session_named(view: View, reference: str) -> str:
    try:
        source = view.named(reference)
    except NotFound:
        raise NotFound(
            f'No session has the id or title "{headline(reference)}". `erstwhile review list` names those that wait.'
        ) from None
    if source.kind != "source":
        raise Refused(f"{view.label(source)} is no session. `erstwhile review list` names those that wait.")
    return source.id


def _sessions(view: View, queue: Queue) -> dict[str, set[str]]:
    """Return the sessions in which each record of this queue was said, or each of its proposals made."""
    return _sessions_of_records(view) if queue == "unreviewed" else _sessions_of_calls(view)


@per_view
@per_position
def _sessions_of_calls(view: View) -> dict[str, set[str]]:
    """Return the session of each change and proposal that is tied to a turn which the memory holds."""
    ties = view.ledger.rows(Mark, view.position, kind=TIE)
    turns = {tie.name: tie.value["turn"] for tie in ties if "turn" in tie.value}
    if not turns:
        return {}
    prompts = view.ledger.rows(Passage, view.position, origin=sorted(set(turns.values())))
    sources = {prompt.origin: prompt.record for prompt in prompts}
    return {made: {sources[turn]} for made, turn in turns.items() if turn in sources}


@per_view
@per_position
def _sessions_of_records(view: View) -> dict[str, set[str]]:
    calls = _sessions_of_calls(view)
    if not calls:
        return {}
    sessions: dict[str, set[str]] = defaultdict(set)
    for made, record in view.tables.ties.said_in(view.position, list(calls)):
        sessions[record] |= calls[made]
    return dict(sessions)
