"""Hands an event to its hook. No `Session` is opened, since that would also back up, embed and follow the vault."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from erstwhile import audit
from erstwhile.hooks.event import Event
from erstwhile.link import link_of
from erstwhile.model.changes import Author
from erstwhile.model.errors import ErstwhileError
from erstwhile.settings import Settings, load_settings

if TYPE_CHECKING:
    from erstwhile.recall.tracing import Call

_NAMES = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}
_PATIENCE_SECONDS = 0.1


def answer(name: str, given: Mapping[str, object], space: str | None) -> None:
    try:
        settings = load_settings(space=space)
        event = Event.of(settings, given)
        if link := link_of(settings):
            from erstwhile.hooks import relaying

            _say(name, relaying.context(name, settings, link, event))
        else:
            _answer_here(name, settings, event)
    except Exception as error:  # noqa: BLE001 - a hook never fails its host
        print(f"erstwhile hook {name}: {_cause(error)}", file=sys.stderr)


def _cause(error: Exception) -> str:
    """Another's message may quote the conversation."""
    if isinstance(error, ErstwhileError):
        return str(error)
    return f"It failed ({getattr(error, 'strerror', '') or type(error).__name__})."


def _say(name: str, context: str) -> None:
    if context:
        output = {"hookSpecificOutput": {"hookEventName": _NAMES[name], "additionalContext": context}}
        print(json.dumps(output), flush=True)


def _answer_here(name: str, settings: Settings, event: Event) -> None:
    from erstwhile.recall import traces, tracing

    author = Author("claude-code", "hook", "import")
    call = tracing.Call(settings.traces, author, f"hook {name}", {"prompt": event.prompt} if name == "prompt" else {})
    with audit.call(settings, author, f"hook {name}", {}), call.running():
        call.reply = context = _context(name, settings, author, event)
    if context:
        _say(name, context)
        traces.briefly(partial(_leave_trace, settings, call), _PATIENCE_SECONDS)


def _leave_trace(settings: Settings, call: "Call") -> None:
    from erstwhile.recall import traces
    from erstwhile.spaces import open_space

    for name, pending in call.pending().items():
        if settings.grants.get(name, settings.mode) != "read-only":
            space = open_space(settings, name)
            with closing(space.database):
                traces.keep(space, settings.traces, [pending])


def _context(name: str, settings: Settings, author: Author, event: Event) -> str:
    if name == "session-start":
        from erstwhile.hooks.opening import opening

        return opening(settings, event)
    if name == "prompt":
        from erstwhile.hooks.reminding import remind

        return remind(settings, event)
    from erstwhile.hooks.capturing import capture

    capture(settings, author, event)
    return ""
