"""What stands in each queue of the owner's review, and which agent and session it came from."""

from collections import Counter, defaultdict
from typing import Literal

from erstwhile.app.review_replies import Origin, Origins
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.records import Mark, Passage, whole_id
from erstwhile.model.replies import headline
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.state.judges import judge_of, names_of
from erstwhile.recall.view import View, per_position, per_view

Queue = Literal["waiting", "decided", "unreviewed"]

_SESSIONS_SHOWN = 20


def ids_in(view: View, queue: Queue, by: str = "", session: str = "") -> list[str]:
    """Return what is in a queue: all of it, or what one judge made, or what was made in one session."""
    ids = list(_makers(view, queue, names_of(view, by) if by else None))
    if not session:
        return ids
    source = _session_named(view, session)
    sessions = _sessions(view, queue)
    return [id for id in ids if source in sessions.get(whole_id(id), ())]


def origins(view: View, queue: Queue) -> Origins:
    """Return the agents and the sessions that a queue comes from, those with the most first."""
    makers = _makers(view, queue, None)
    agents: Counter[str] = Counter()
    for actor, count in Counter(makers.values()).items():
        agents[judge_of(view, actor)] += count
    made_in = _sessions(view, queue) if makers else {}
    counts = Counter(source for id in makers for source in made_in.get(whole_id(id), ()))
    sessions = [(view.find(source), count) for source, count in counts.most_common(_SESSIONS_SHOWN)]
    return Origins(
        agents=[Origin(name, name, count) for name, count in agents.most_common()],
        sessions=[Origin(source.id, source.title, count) for source, count in sessions if source],
    )


def _makers(view: View, queue: Queue, actors: list[str] | None) -> dict[str, str]:
    """Return the ids in a queue, in its order, each with its actor."""
    if queue == "unreviewed":
        return view.tables.activity.unreviewed_records(view.position, actors)
    if queue == "waiting":
        return view.tables.activity.waiting_proposals(view.now, actors)
    return view.tables.activity.decided_proposals(view.now, actors)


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
