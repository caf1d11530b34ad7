"""Capture: imports a transcript's new turns, or queues them for the server, and ties each `remember` to its turn."""

from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from erstwhile.clients.hooks import transcripts
from erstwhile.clients.hooks.backlog import Backlog
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.state import State
from erstwhile.files.importer.find import Routing
from erstwhile.files.importer.run import Import, Targets
from erstwhile.files.readers.chats.claude_code import Call, remember_calls
from erstwhile.files.readers.file import File
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.model.records import Author, Mark
from erstwhile.model.replies import Reply, headline, without_empty
from erstwhile.model.secrets import scrub
from erstwhile.recall import ties
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.recall.space import Space
from erstwhile.recall.state.citations import TIE
from erstwhile.recall.view import View
from erstwhile.store.storage import storage_of
from erstwhile.system import audit
from erstwhile.system.deadline import in_time
from erstwhile.system.git import commit_at
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.spaces import open_space

_LOCK_SECONDS = 4


@dataclass(frozen=True, slots=True)
class Capture:
    """Captures transcripts for one run of a hook."""

    settings: Settings
    link: RemoteServer | None
    author: Author
    hook: str

    def turns(self, event: Event) -> None:
        """Capture the event's own transcript. If that fails, it stays noted as unfinished."""
        if not transcripts.is_wanted(event):
            return
        state = State(self.settings, event.session_id)
        state.begin_capture()
        transcripts.await_answer(event)
        self._keep(event)
        state.end_capture()

    def catch_up(self, missed: Iterable[Event]) -> None:
        """Capture what other hooks left. One that fails stays in the backlog."""
        for event in missed:
            with suppress(ErstwhileError, OSError):
                if transcripts.is_wanted(event):
                    self._keep(event)
                else:
                    Backlog(self.settings, self.link).note_captured(event, _size(event))

    def _keep(self, event: Event) -> None:
        transcripts.require_readable(event)
        size = _size(event)
        if self.link:
            from erstwhile.clients.hooks.remote import queue

            queue(self.settings, self.link, event)
        else:
            with audit.call(self.settings, self.author, f"hook {self.hook}", {}):
                self._import(event)
        if event.routed != IGNORE:
            Backlog(self.settings, self.link).note_captured(event, size)

    def _import(self, event: Event) -> None:
        settings = self.settings
        path = Path(event.transcript_path)
        context = ChangeContext(self.author, "import")
        _await_turn(settings, event.routed or next(iter(settings.grants)))
        reply = Import(settings, context, "").run([path])
        if reply.failed:
            raise Refused(reply.failed[0].error)
        routing = Routing(settings)
        calls = calls_in(path, routing)
        if calls:
            routed = {routing.space(path, call.directory) for call in calls.values()}
            names = routed.union(settings.grants).intersection(storage_of(settings).names())
            _tie_in_spaces(settings, names, replace(context, verb="tie"), calls)


def calls_in(transcript: Path, routing: Routing) -> dict[str, Call]:
    """Return the first `remember` call that names each change or proposal, by the id that it names."""
    calls = [call for call in remember_calls(File(transcript)) if routing.space(transcript, call.directory) != IGNORE]
    return {call.made: call for call in reversed(calls)}


def tie_of(call: Call) -> Reply:
    """Return the value of the mark that ties a call to its session, turn, branch and commit."""
    return without_empty(
        session=scrub(call.session).text,
        turn=scrub(call.turn).text,
        branch=headline(scrub(call.branch).text, 200),
        commit=commit_at(call.directory, call.at),
    )


def tie_in(space: Space, context: ChangeContext, values: Mapping[str, Reply], *, of: str = "") -> None:
    """Store the ties of those changes and proposals that have none. With `of`, only of what that actor made."""

    def untied(view: View) -> list[str]:
        return [id for id in values if ties.is_untied(view, id) and (not of or _maker(view, id) == of)]

    def plan(draft: Draft) -> None:
        for id in untied(draft.view):  # again, since another hook may have come first
            draft.add(Mark(kind=TIE, name=id, value=values[id]))

    with space.view() as view:
        is_due = bool(untied(view))
    if is_due:
        commit(space, context, plan)


def _size(event: Event) -> int:
    return Path(event.transcript_path).stat().st_size


def _maker(view: View, id: str) -> str:
    made = view.ledger.change(id=id) or view.tables.proposals.find(id)
    return made.actor if made else ""


def _await_turn(settings: Settings, name: str) -> None:
    """Wait briefly for the space's write lock, and give up if it is not free by then.

    An erasure or a restore may hold it for minutes, and the user would wait that out at every turn.
    """

    def take() -> None:
        if name in storage_of(settings).names():
            with closing(open_space(settings, name).database) as database, database.writing(durable=False):
                pass

    try:
        in_time(take, _LOCK_SECONDS)
    except TimeoutError:
        raise Unavailable(f"The space {name} is busy. The next capture keeps these turns too.") from None


def _tie_in_spaces(settings: Settings, names: set[str], context: ChangeContext, calls: Mapping[str, Call]) -> None:
    with Targets(settings, dry_run=False) as targets:
        for space in map(targets.space, sorted(names)):
            with space.view() as view:
                untied = [call for call in calls.values() if ties.is_untied(view, call.made)]
            tie_in(space, context, {call.made: tie_of(call) for call in untied})
