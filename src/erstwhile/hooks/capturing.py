"""Imports a transcript's new turns, or queues them for the server, and ties each `remember` to its turn."""

from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from erstwhile import audit
from erstwhile.hooks import transcripts
from erstwhile.hooks.backlog import Backlog
from erstwhile.hooks.event import Event
from erstwhile.hooks.state import State
from erstwhile.hooks.tying import calls_in, tie_in, tie_of
from erstwhile.importing.routing import Routing
from erstwhile.importing.run import Import
from erstwhile.importing.targets import Targets
from erstwhile.link import Link
from erstwhile.model.changes import Author
from erstwhile.model.errors import ErstwhileError, Refused, Unavailable
from erstwhile.providers.waiting import in_time
from erstwhile.readers.claude_code.calls import Call
from erstwhile.recall import ties
from erstwhile.routes import IGNORE
from erstwhile.settings import Settings
from erstwhile.spaces import open_space
from erstwhile.store.storage import storage_of
from erstwhile.writing.commit import Intent

_LOCK_SECONDS = 4


@dataclass(frozen=True, slots=True)
class Capture:
    settings: Settings
    link: Link | None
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
            from erstwhile.hooks.queueing import queue

            queue(self.settings, self.link, event)
        else:
            with audit.call(self.settings, self.author, f"hook {self.hook}", {}):
                self._import(event)
        if event.routed != IGNORE:
            Backlog(self.settings, self.link).note_captured(event, size)

    def _import(self, event: Event) -> None:
        settings, path, intent = self.settings, Path(event.transcript_path), Intent(self.author, "import")
        _await_turn(settings, event.routed or next(iter(settings.grants)))
        reply = Import(settings, intent, "").run([path])
        if "failed" in reply:
            raise Refused(reply["failed"][0]["error"])
        routing = Routing(settings)
        calls = calls_in(path, routing)
        if calls:
            routed = {routing.space(path, call.directory) for call in calls.values()}
            names = routed.union(settings.grants).intersection(storage_of(settings).names())
            _tie_in(settings, names, replace(intent, verb="tie"), calls)


def _size(event: Event) -> int:
    return Path(event.transcript_path).stat().st_size


def _await_turn(settings: Settings, name: str) -> None:
    """An erasure or a restore may hold the space for minutes, and the user would wait that out at every turn."""

    def take() -> None:
        if name in storage_of(settings).names():
            with closing(open_space(settings, name).database) as database, database.writing(durable=False):
                pass

    try:
        in_time(take, _LOCK_SECONDS)
    except TimeoutError:
        raise Unavailable(f"The space {name} is busy. The next capture keeps these turns too.") from None


def _tie_in(settings: Settings, names: set[str], intent: Intent, calls: Mapping[str, Call]) -> None:
    with Targets(settings, dry_run=False) as targets:
        for space in map(targets.space, sorted(names)):
            with space.view() as view:
                untied = [call for call in calls.values() if ties.is_untied(view, call.made)]
            tie_in(space, intent, {call.made: tie_of(call) for call in untied})
