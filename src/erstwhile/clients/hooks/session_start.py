"""`session-start`: the project's brief, what waits for review, and what has been failing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from erstwhile.app.dream.state import last_run
from erstwhile.clients.hooks.context import MAX_CHARS, HookContext, brief_within, failed_lately, fenced
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.resources import Resources
from erstwhile.clients.hooks.state import State
from erstwhile.model.errors import ErstwhileError
from erstwhile.model.records import Proposal
from erstwhile.model.replies import ReplyRecord, headline, records_in
from erstwhile.model.requests.reads import Brief
from erstwhile.model.time.dates import day
from erstwhile.model.traces import stage
from erstwhile.recall.audience import Audience
from erstwhile.recall.brief.items import BriefReply, Item, LastTurn, Message
from erstwhile.recall.brief.project import for_project
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.projects import enclosing_projects
from erstwhile.recall.reach import Reach
from erstwhile.recall.space import Space
from erstwhile.recall.state.projects import project_name
from erstwhile.recall.view import View
from erstwhile.store.ledger import Selection
from erstwhile.store.storage import storage_of
from erstwhile.system.settings import Settings
from erstwhile.writing.spaces import last_of_lost, on_other_engine

_BRIEF_CHARS = 6_000
_ITEMS_IN_A_SECTION = 15
_MAX_PROPOSALS = 3
CODE_WAIT_SECONDS = 4.0
_LEAD = "This is what the Erstwhile memory holds about this project. Its `fetch` tool gives any item in full, by id."
# Anyone may have written a commit's message, so the hook names none.
_COMMITS = "It has the repository's commit messages: `brief` lists the latest, and `search` finds the rest."


@dataclass(frozen=True, slots=True, kw_only=True)
class _WaitingProposal(ReplyRecord):
    by: str
    at: str
    proposes: str  # empty if it rests on text from outside
    shown_by: str  # the command that shows it


@dataclass(frozen=True, slots=True)
class _ReviewNotice(ReplyRecord):
    waiting_for_the_users_review: list[_WaitingProposal]


def opening(settings: Settings, event: Event, resources: Resources | None = None) -> HookContext:
    """Return what to add at the start of a session, from the memory on this machine."""
    resources = resources or Resources(settings)
    name = event.space(settings)
    state = State(settings, event.session_id)
    if event.source != "resume":
        state.forget_told()
    trouble = trouble_in(settings, name)
    try:
        exists = name in storage_of(settings).names() or last_of_lost(settings, name) or on_other_engine(settings, name)
        context = _open_and_brief(resources, name, event, state, trouble) if exists else HookContext("", [])
    except ErstwhileError:
        return HookContext(fenced("The Erstwhile memory can't be read. `erstwhile doctor` names the cause."), [])
    if trouble and not context.text:
        return HookContext(fenced(trouble), [])
    return context


def trouble_in(settings: Settings, space: str) -> str:
    """Return the sentence that tells a new session what has been failing on this machine, if anything has."""
    has_dream_failed = last_run(settings, space).get("outcome") == "failed"
    return failed_lately(capture=State(settings, "").is_capture_failing(), dream=has_dream_failed)


def briefing(
    space: Space,
    project: str,
    trouble: str,
    is_review_due: Callable[[], bool] = lambda: False,
    enclosing: Sequence[str] = (),
    code: CallerCode | None = None,
    max_chars: int = MAX_CHARS,
) -> HookContext:
    """Return a project's brief, with the proposals that wait if it is time to mention them."""
    with stage("compose"), space.view(code=code) as view:
        reach = Reach.of(view, project, enclosing)
        sections = for_project(Audience(view, reach, trusted_only=True), Brief(), _ITEMS_IN_A_SECTION)
        waiting = _waiting_proposals(view, reach)
        has_commits = _has_commits(view, reach)
    lead = f"{_LEAD} {_COMMITS}" if has_commits else _LEAD
    notices = [_ReviewNotice(waiting)] if waiting and is_review_due() else []
    if not (notices or has_commits or any(sections.values())):
        return HookContext("", [])
    lead = f"{trouble}\n{lead}".lstrip()
    room = max_chars - sum(len(fenced("", [notice]).encode("utf-16-le", "replace")) // 2 for notice in notices)
    brief = brief_within(lead, BriefReply(project=headline(reach.project, 120)), sections, room, _BRIEF_CHARS)
    if brief is None:
        return HookContext("", [])
    text = fenced(lead, [brief, *notices])
    citations = [part.citation for part in records_in(brief) if isinstance(part, Item | LastTurn | Message)]
    return HookContext(text, [citation.partition("@")[0] for citation in citations], [brief, *notices])


def _open_and_brief(resources: Resources, name: str, event: Event, state: State, trouble: str) -> HookContext:
    settings = resources.settings
    with resources.space(name) as space:
        enclosing = enclosing_projects(settings, event.cwd) if event.cwd else []
        code = CallerCode.in_folder(settings, event.cwd, event.project, patience=CODE_WAIT_SECONDS)
        is_review_due = partial(state.take_review_turn, name)
        context = briefing(space, event.project, trouble, is_review_due, enclosing, code, settings.hook_chars)
    state.note_told(context.told)
    return context


def _has_commits(view: View, reach: Reach) -> bool:
    imported = Selection(kinds=["source"], types=["commits"], projects=[reach.project])
    return bool(view.ledger.selected(view.position, imported, limit=1))


def _waiting_proposals(view: View, reach: Reach) -> list[_WaitingProposal]:
    waiting = view.tables.proposals.waiting(view.now)
    own = (proposal for proposal in waiting if _stays_within(view, reach, proposal))
    return [
        _WaitingProposal(
            by=headline(proposal.actor),
            at=day(proposal.at),
            proposes="" if proposal.untrusted else headline(_gist(proposal), 160),
            shown_by=f"erstwhile review diff {proposal.id}",
        )
        for proposal in islice(own, _MAX_PROPOSALS)
    ]


def _stays_within(view: View, reach: Reach, proposal: Proposal) -> bool:
    """Tell whether a proposal was made in this project, and its gist can quote no other's record."""
    if project_name(view, proposal.project) != reach.project:
        return False
    seen = filter(None, map(view.find, [*proposal.pins, *proposal.altered]))
    quoted = (record for record in seen if record.kind != "entity" or record.id in proposal.altered)
    return all(map(reach.admits, quoted))


def _gist(proposal: Proposal) -> str:
    """Return the first step of a proposal's stored diff that names a record."""
    return next((f"{step['op']}: {step['record']}" for step in proposal.diff if "record" in step), "")
