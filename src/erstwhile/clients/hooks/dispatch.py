"""Hands an event to its hook. No `Session` is opened, since that would also back up, embed and follow the vault."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from erstwhile.clients.hooks.backlog import Backlog
from erstwhile.clients.hooks.event import Event
from erstwhile.model.errors import ErstwhileError, Unavailable
from erstwhile.model.records import Author
from erstwhile.recall.projects.routes import IGNORE
from erstwhile.system import audit
from erstwhile.system.background import Task
from erstwhile.system.deadline import in_time
from erstwhile.system.settings import Settings, load_settings
from erstwhile.system.settings.remote import RemoteServer, link_of

if TYPE_CHECKING:
    from erstwhile.clients.hooks.context import HookContext
    from erstwhile.recall.traces import Call

_AUTHOR = Author("claude-code", "hook", "import")
_EVENT_NAMES = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}
_PATIENCE_SECONDS = 0.1
_NAMING_SECONDS = 4
_CATCH_UP_SECONDS = 1.5  # before a brief, which the user waits for
_IDLE_SECONDS = 600  # until then, another session's turn may still be under way


def answer(name: str, given: Mapping[str, object], space: str | None) -> None:
    """Run the hook `name` on a client's input. Any failure is one line on stderr."""
    try:
        settings = load_settings(space=space)
        event = _event(settings, given)
        link = link_of(settings)
        if event.routed != IGNORE:
            Backlog(settings, link).watch(event)
        if name not in _EVENT_NAMES:
            _capture(name, settings, link, event)
        elif event.routed != IGNORE:
            _recall(name, settings, link, event)
    except Exception as error:  # noqa: BLE001 - a hook never fails its host
        print(f"erstwhile hook {name}: {_cause(error)}", file=sys.stderr)


def _event(settings: Settings, given: Mapping[str, object]) -> Event:
    """Return the event, in good time.

    Naming a folder for the first time reads the spaces, which an erasure or a restore may hold for minutes.
    """
    try:
        return in_time(partial(Event.of, settings, given), _NAMING_SECONDS)
    except TimeoutError:
        raise Unavailable("The memory is busy. The next capture keeps this session's turns too.") from None


def _cause(error: Exception) -> str:
    """Return an error in words. Another library's message is left out, since it may quote the conversation."""
    if isinstance(error, ErstwhileError):
        return str(error)
    return f"It failed ({getattr(error, 'strerror', '') or type(error).__name__})."


def _capture(name: str, settings: Settings, link: RemoteServer | None, event: Event) -> None:
    from erstwhile.clients.hooks.capture import Capture

    capture = Capture(settings, link, _AUTHOR, name)
    backlog = Backlog(settings, link)
    try:
        if name == "session-end":
            capture.catch_up([grown for grown in backlog.grown() if grown.transcript_path == event.transcript_path])
        else:
            capture.turns(event)
            capture.catch_up(backlog.grown(_IDLE_SECONDS))
    finally:  # also when the outbox is full
        if link:
            from erstwhile.clients.hooks import remote

            remote.send(settings, link)


def _recall(name: str, settings: Settings, link: RemoteServer | None, event: Event) -> None:
    if name == "session-start":
        _catch_up(settings, link)
    if link:
        from erstwhile.clients.hooks import remote

        _say(name, remote.context(name, settings, link, event))
    else:
        _recall_here(name, settings, event)


def _catch_up(settings: Settings, link: RemoteServer | None) -> None:
    """Capture what earlier sessions left, so that the brief has it. What takes too long waits for a `stop`."""
    missed = Backlog(settings, link).grown()
    if missed:
        from erstwhile.clients.hooks.capture import Capture

        with suppress(TimeoutError):
            in_time(partial(Capture(settings, link, _AUTHOR, "session-start").catch_up, missed), _CATCH_UP_SECONDS)


def _say(name: str, context: str) -> None:
    """Print the context in the form in which Claude Code adds it to the conversation."""
    if context:
        output = {"hookSpecificOutput": {"hookEventName": _EVENT_NAMES[name], "additionalContext": context}}
        print(json.dumps(output), flush=True)


def _recall_here(name: str, settings: Settings, event: Event) -> None:
    from erstwhile.recall import traces

    call = traces.Call(settings.traces, _AUTHOR, f"hook {name}", {"prompt": event.prompt} if name == "prompt" else {})
    with audit.call(settings, _AUTHOR, f"hook {name}", {}), call.running():
        context = _context(name, settings, event)
        call.reply = context.text
        call.shown = context.items
    _say(name, context.text)
    # A trace holds the prompt, which mustn't stay in another space than its folder's.
    if context.text and event.routed in ("", event.space(settings)):
        Task("traces", partial(_leave_trace, settings, call)).wait(_PATIENCE_SECONDS)


def _leave_trace(settings: Settings, call: "Call") -> None:
    from erstwhile.recall import traces
    from erstwhile.writing.spaces import open_space

    for name, pending in call.pending().items():
        if settings.grants.get(name, settings.mode) != "read-only":
            space = open_space(settings, name)
            with closing(space.database):
                traces.keep(space, settings.traces, [pending])


def _context(name: str, settings: Settings, event: Event) -> "HookContext":
    if name == "session-start":
        from erstwhile.clients.hooks.session_start import opening

        return opening(settings, event)
    from erstwhile.clients.hooks.prompt import remind

    return remind(settings, event)
