"""The Sessions section: the latest sessions by day, and each project's page, with what its agents are told."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from erstwhile.app import mutes
from erstwhile.app.session import Session
from erstwhile.clients.hooks.context import HookContext
from erstwhile.clients.hooks.session_start import CODE_WAIT_SECONDS, briefing, trouble_in
from erstwhile.model.records import GLOBAL
from erstwhile.model.steps import open_entries
from erstwhile.model.time.dates import date_of, is_date_only, local
from erstwhile.recall.brief.items import BriefReply, Item, LastTurn
from erstwhile.recall.caller_code import CallerCode
from erstwhile.recall.projects import enclosing_projects
from erstwhile.recall.reach import Reach
from erstwhile.recall.sessions import Digest, digests_of
from erstwhile.recall.state.mutes import Target
from erstwhile.recall.view import View, per_position
from erstwhile.server.dashboard.formatting import calendar_words
from erstwhile.server.dashboard.mistakes import Mistake
from erstwhile.server.dashboard.pages.files import ChangedFile, changed_files
from erstwhile.server.dashboard.request import Done, Shown, Visit, action, page
from erstwhile.store.ledger import Selection

_SESSIONS = 25
_FILES = 3
_HEADINGS = {"open": "Still open", "conversations": "Where work stopped", "recent_changes": "Lately ended"}


@dataclass(frozen=True, slots=True)
class ListedProject:
    """A project in the list of them. Addresses hold no remembered text, so one of its records stands for it."""

    name: str
    record: str
    sessions: int
    memories: int


@dataclass(frozen=True, slots=True)
class ListedSession:
    """A session under the day on which it was last at work."""

    digest: Digest
    clock: str
    files: list[ChangedFile]  # the most often changed


@dataclass(frozen=True, slots=True)
class Days:
    """One page of sessions, by day."""

    days: list[tuple[str, list[ListedSession]]]
    next_offset: int


@dataclass(frozen=True, slots=True)
class ToldItem:
    """An item of the brief, and what muting it would mute."""

    item: Item | LastTurn
    target: Target

    @property
    def is_conversation(self) -> bool:
        return isinstance(self.item, LastTurn)


@page("/sessions", section="sessions")
def sessions(visit: Visit) -> Shown:
    with visit.session.space().view() as view:
        projects = _projects(view)
    return Shown("sessions.html", "Sessions", {"projects": projects, "sessions": _days(visit, [])})


@page("/projects/{id}", section="sessions")
def project(visit: Visit) -> Shown:
    """Show the project of a record: what the hook tells a session that starts there, and the sessions so far."""
    reach = _reach(visit)
    told = _briefing(visit, reach)
    with visit.session.space().view() as view:
        values = {
            "project": reach.project,
            "others": [name for name in view.tables.sessions.project_names() if name not in (reach.project, GLOBAL)],
            "is_global": reach.project == GLOBAL,
            "place": visit.checkouts.place(reach.project) if visit.checkouts else None,
            "told": told.text,
            "sections": _sections(view, told),
            "is_truncated": any(isinstance(part, BriefReply) and part.truncated for part in told.items),
            "muted": mutes.muted_in(view, reach).muted,
        }
    values["sessions"] = _days(visit, [reach.project])
    return Shown("project.html", "Project", values)


@action("/projects/{id}/mute")
def mute(visit: Visit) -> Done:
    return _change(visit, mutes.mute, "Muted. Agents here are no longer told it, and search still finds it.")


@action("/projects/{id}/unmute")
def unmute(visit: Visit) -> Done:
    return _change(visit, mutes.unmute, "Unmuted. Agents here may be told it again.")


@action("/projects/{id}/rename")
def rename(visit: Visit) -> Done:
    """Give the project that the form showed another name. If a project has that name, the two become one."""
    old, new = visit.text("name_was"), visit.text("name")
    if new in ("", old):
        raise Mistake("Type a new name, or that of the project to merge it into.", "name")
    reply = visit.memory.write("revise", revisions=[{"id": old, "action": "rename_project", "project": new}])
    return Done(reply.revisions[0].note or "Renamed.", undo=visit.url("/undo", change=reply.change))


def _change(visit: Visit, make: Callable[[Session, Reach, Target], str], message: str) -> Done:
    change = make(visit.session, _reach(visit), Target(visit.text("item"), visit.number("entry")))
    return Done(message, undo=visit.url("/undo", change=change) if change else "")


def _reach(visit: Visit) -> Reach:
    """Return the reach of an agent in the folder of the project that the address stands for."""
    with visit.session.space().view() as view:
        name = view.record(visit.parts["id"]).project
        folder = _folder_of(visit, name)
        return Reach.of(view, name, enclosing_projects(visit.session.settings, folder) if folder else [])


def _folder_of(visit: Visit, project: str) -> str:
    return visit.checkouts.working_folder(project) if visit.checkouts else ""


def _briefing(visit: Visit, reach: Reach) -> HookContext:
    """Return what the hook would add, without using up its daily mention of the proposals that wait."""
    settings = visit.session.settings
    folder = _folder_of(visit, reach.project)
    return briefing(
        visit.session.space(),
        reach.project,
        trouble_in(settings, visit.space) if visit.checkouts else "",
        enclosing=reach.enclosing,
        code=CallerCode.in_folder(settings, folder, reach.project, patience=CODE_WAIT_SECONDS),
        max_chars=settings.hook_chars,
    )


def _sections(view: View, told: HookContext) -> dict[str, list[ToldItem]]:
    """Return the brief's items under their headings."""
    sections = {}
    for part in told.items:
        if isinstance(part, BriefReply):
            for name, items in part.sections.items():
                heading = _HEADINGS.get(name, name.capitalize())
                sections[heading] = [ToldItem(item, _target(view, item)) for item in items]
    return sections


def _target(view: View, item: Item | LastTurn) -> Target:
    """Return what stands for an item. An entry of a to-do list has no id, and may have been cut to fit."""
    if item.id or isinstance(item, LastTurn):
        return Target(item.id)
    id = item.citation.partition("@")[0]
    checklist = view.passage(id)
    entries = open_entries(checklist.text) if checklist else []
    if item.text in entries:
        return Target(id, entries.index(item.text) + 1)
    opening = item.text.removesuffix("…")
    return Target(id, next((number for number, text in enumerate(entries, 1) if text.startswith(opening)), 0))


@per_position
def _projects(view: View) -> list[ListedProject]:
    """Return the projects, the one that was last added to first."""
    rows = view.tables.sessions.projects()
    return [ListedProject(name, record, sessions, memories) for name, record, sessions, memories, _ in rows]


def _days(visit: Visit, projects: list[str]) -> Days:
    """Return a page of the sessions that were known at the visit's time, at which their links open them."""
    offset = visit.number("offset")
    conversations = Selection(kinds=["source"], types=["conversation"], projects=projects)
    end = offset + _SESSIONS
    with visit.view() as view:
        sources = view.tables.brief.last_spoken_in(view.position, conversations, limit=end + 1)
        digests = sorted(digests_of(view, sources[offset:end]).values(), key=lambda digest: -digest.ended_at)
    days = [
        (f"{day:%A}, {calendar_words(day)}", list(map(_listed, of_day)))
        for day, of_day in groupby(digests, key=lambda digest: date_of(digest.ended_at))
    ]
    return Days(days, end if len(sources) > end else 0)


def _listed(digest: Digest) -> ListedSession:
    clock = "" if is_date_only(digest.ended_at) else f"{local(digest.ended_at):%H:%M}"
    return ListedSession(digest, clock, changed_files(digest, _FILES))
