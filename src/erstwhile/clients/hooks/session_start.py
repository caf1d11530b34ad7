"""`session-start`: the project's brief, what waits for review, and what has been failing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice

from erstwhile.app.dream.state import last_run
from erstwhile.clients.hooks.event import Event, State, failed_lately, fenced
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.records import Proposal
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.requests.reads import Brief
from erstwhile.model.time.dates import day
from erstwhile.model.traces import stage
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.project import for_project
from erstwhile.recall.brief.sections import share
from erstwhile.recall.projects import enclosing_projects
from erstwhile.recall.reach import Reach
from erstwhile.recall.space import Space
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings
from erstwhile.writing.spaces import last_of_lost, on_other_engine, open_space

_CAP = 10_000  # Claude Code's, in UTF-16 units
# The smaller one is for text that doubles when it is escaped and counted that way.
_BUDGETS = (6_000, 3_000)
_OF_A_SECTION = 15
_TO_REVIEW = 3
_LEAD = "This is what the Erstwhile memory holds about this project. Its `fetch` tool gives any item in full, by id."


def opening(settings: Settings, event: Event) -> str:
    name, state = event.space(settings), State(settings, event.session_id)
    if event.source != "resume":
        state.forget_told()
    trouble = failed_lately(
        capture=state.is_capture_failing(), dream=last_run(settings, name).get("outcome") == "failed"
    )
    try:
        exists = name in storage_of(settings).names() or last_of_lost(settings, name) or on_other_engine(settings, name)
        context = _briefing(settings, name, event, state, trouble) if exists else ""
    except ErstwhileError:
        return fenced("The Erstwhile memory can't be read. `erstwhile doctor` names the cause.", [])
    return context or (trouble and fenced(trouble, []))


def _briefing(settings: Settings, name: str, event: Event, state: State, trouble: str) -> str:
    space = open_space(settings, name)
    with closing(space.database):
        enclosing = enclosing_projects(settings, event.cwd) if event.cwd else []
        context, told = briefing(space, event.project, trouble, lambda: state.take_review_turn(name), enclosing)
    state.note_told(told)
    return context


def briefing(
    space: Space,
    project: str,
    trouble: str,
    is_review_due: Callable[[], bool] = lambda: False,
    enclosing: Sequence[str] = (),
) -> tuple[str, list[str]]:
    """The context, and the ids of what it tells."""
    with stage("compose"), space.view() as view:
        reach = Reach.of(view, project, enclosing)
        sections = for_project(Audience(view, reach, trusted_only=True), Brief(), _OF_A_SECTION)
        waiting = _to_review(view, reach)
    review = [{"waiting_for_the_users_review": waiting}] if waiting and is_review_due() else []
    if not (review or any(sections.values())):
        return "", []
    for budget in _BUDGETS:
        brief = share({"project": headline(reach.project, 120)}, sections, budget)
        context = fenced(f"{trouble}\n{_LEAD}".lstrip(), [brief, *review])
        if len(context.encode("utf-16-le", "replace")) <= 2 * _CAP:
            break
    return context, list(_ids(brief))


def _ids(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from [value["citation"].partition("@")[0]] if "citation" in value else ()
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _ids(item)


def _to_review(view: View, reach: Reach) -> list[Reply]:
    waiting = view.tables.proposals.waiting(view.now)
    own = (proposal for proposal in waiting if _stays_within(view, reach, proposal))
    return [
        without_empty(
            by=headline(proposal.actor),
            at=day(proposal.at),
            proposes=not proposal.untrusted and headline(_gist(proposal.diff), 160),
            shown_by=f"erstwhile review diff {proposal.id}",
        )
        for proposal in islice(own, _TO_REVIEW)
    ]


def _stays_within(view: View, reach: Reach, proposal: Proposal) -> bool:
    """Whether it was made in this project, and its gist can quote no other's record."""
    if project_name(view, proposal.project) != reach.project:
        return False
    seen = filter(None, map(view.find, [*proposal.pins, *proposal.altered]))
    quoted = (record for record in seen if record.kind != "entity" or record.id in proposal.altered)
    return all(map(reach.admits, quoted))


def _gist(diff: list[Reply]) -> str:
    return next((f"{step['op']}: {step['record']}" for step in diff if "record" in step), "")
