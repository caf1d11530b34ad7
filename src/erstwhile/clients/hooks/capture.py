"""Capture: imports a transcript's new turns, or queues them for the server, and ties each `remember` to its turn."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from erstwhile.clients.hooks import activity, progress, transcripts
from erstwhile.clients.hooks.backlog import WATCHED, Backlog, state_of
from erstwhile.clients.hooks.event import Event
from erstwhile.clients.hooks.progress import Progress
from erstwhile.clients.hooks.state import State
from erstwhile.files.importer.find import Routing
from erstwhile.files.importer.run import Import, Targets
from erstwhile.files.readers.chats import claude_code_gain
from erstwhile.files.readers.chats.claude_code import Call, remember_calls
from erstwhile.files.readers.chats.claude_code_gain import Gain, Settled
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
from erstwhile.system.hooks_off import was_off
from erstwhile.system.settings import Settings
from erstwhile.system.settings.remote import RemoteServer
from erstwhile.writing.commit import ChangeContext, commit
from erstwhile.writing.draft import Draft
from erstwhile.writing.spaces import open_space

_LOCK_SECONDS = 4


@dataclass(frozen=True, slots=True)
class Capture:
    """Captures transcripts for one run of a hook, or one round of the pick-up."""

    settings: Settings
    link: RemoteServer | None
    author: Author  # its actor gives way to the client that wrote each transcript
    hook: str
    backlog_name: str = WATCHED

    @property
    def backlog(self) -> Backlog:
        return Backlog(self.settings, self.link, self.backlog_name)

    def turns(self, event: Event) -> None:
        """Capture the event's own transcript. If that fails, it stays noted as unfinished."""
        event = self._listed(event)
        if not self._wants(event):
            return
        state = State(self.settings, event.session_id)
        state.begin_capture()
        transcripts.await_answer(event)
        self._keep(event)
        state.end_capture()

    def rest(self, event: Event) -> None:
        """Capture what the event's own transcript has gained since its last capture."""
        event = self._listed(event)
        self.catch_up(grown for grown in self.backlog.grown() if grown.transcript_path == event.transcript_path)

    def catch_up(self, missed: Iterable[Event]) -> None:
        """Capture what other hooks left. One that fails stays in the backlog."""
        for event in missed:
            self.tries(event)

    def tries(self, event: Event) -> bool:
        """Capture a transcript or pass it over, and say whether that went without a failure."""
        try:
            if self._wants(event) and transcripts.follows_routes(self.settings, event):
                self._keep(event)
            else:
                self.backlog.note_captured(event, _extent(event))
        except (ErstwhileError, OSError):
            return False
        return True

    def _wants(self, event: Event) -> bool:
        if was_off(self.settings.home, Path(event.transcript_path), event.session_id):
            return False
        return transcripts.is_wanted(event)

    def _listed(self, event: Event) -> Event:
        """Return the event with its transcript, which the backlog then lists."""
        event = transcripts.located(event)
        if event.routed == IGNORE:
            self.backlog.pass_over(event)
        else:
            self.backlog.watch(event)
        return event

    def _keep(self, event: Event) -> None:
        client = transcripts.client_of(event)
        if not transcripts.follows_routes(self.settings, event):
            raise Refused("The transcript doesn't name the folder that its route goes by, so nothing was kept.")
        extent = _extent(event)
        if self.link:
            from erstwhile.clients.hooks.remote import queue

            queue(self.settings, self.link, event)
        else:
            author = replace(self.author, actor=client)
            with audit.call(self.settings, author, f"hook {self.hook}", {}):
                self._import(event, author)
        if event.routed != IGNORE:
            self.backlog.note_captured(event, extent)
            activity.note_capture(self.settings, client)

    def _import(self, event: Event, author: Author) -> None:
        settings = self.settings
        path = Path(event.transcript_path)
        context = ChangeContext(author, "import")
        _await_turn(settings, event.routed or next(iter(settings.grants)))
        importing = Import(settings, context, "")
        gain = self._gain(path, importing) if author.actor == "claude-code" else None
        if gain:
            reply, filing = importing.store(path.absolute(), gain.source_text)
        else:
            reply = importing.run([path])
        if reply.failed:
            raise Refused(reply.failed[0].error)
        routing = Routing(settings)
        calls = _first_calls(path, gain.calls, routing) if gain else calls_in(path, routing)
        if calls:
            routed = {routing.space(path, call.directory) for call in calls.values()}
            names = routed.union(settings.grants).intersection(storage_of(settings).names())
            _tie_in_spaces(settings, names, replace(context, verb="tie"), calls)
        if gain and gain.settled.spans:
            progress.save(settings.home, path, Progress(gain.settled, filing))

    def _gain(self, path: Path, importing: Import) -> Gain | None:
        """Read what a transcript of Claude Code's has gained since it was last stored."""
        earlier = progress.load(self.settings.home, path)
        settled = earlier.settled if earlier and importing.still_holds(earlier.filing) else Settled()
        return claude_code_gain.read(File(path.resolve()), settled)


def calls_in(transcript: Path, routing: Routing) -> dict[str, Call]:
    """Return the first `remember` call that names each change or proposal, by the id that it names."""
    if not transcript.is_file():  # a session in a database
        return {}
    return _first_calls(transcript, remember_calls(File(transcript)), routing)


def _first_calls(transcript: Path, calls: list[Call], routing: Routing) -> dict[str, Call]:
    return {call.made: call for call in reversed(calls) if routing.space(transcript, call.directory) != IGNORE}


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


def _extent(event: Event) -> int:
    state = state_of(event.transcript_path)
    return state.extent if state else 0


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
