"""Hands an event to its hook. No `Session` is opened, since that would also back up, embed and follow the vault."""

import json
import sys
from collections.abc import Mapping
from contextlib import closing
from functools import partial

from erstwhile import audit
from erstwhile.hooks.event import Event
from erstwhile.model.changes import Author
from erstwhile.model.errors import ErstwhileError
from erstwhile.recall import traces
from erstwhile.recall.tracing import Call
from erstwhile.settings import Settings, load_settings
from erstwhile.spaces import open_space

_NAMES = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}
_PATIENCE_SECONDS = 0.1


def answer(name: str, given: Mapping[str, object], space: str | None) -> None:
    try:
        settings, author = load_settings(space=space), Author("claude-code", "hook", "import")
        event = Event.of(given)
        asked = {"prompt": event.prompt} if name == "prompt" else {}
        call = Call(settings.traces, author, f"hook {name}", asked)
        with audit.call(settings, author, f"hook {name}", {}), call.running():
            call.reply = context = _context(name, settings, author, event)
        if context:
            output = {"hookSpecificOutput": {"hookEventName": _NAMES[name], "additionalContext": context}}
            print(json.dumps(output), flush=True)
            traces.briefly(partial(_leave_trace, settings, call), _PATIENCE_SECONDS)
    except Exception as error:  # noqa: BLE001 - a hook never fails its host
        cause = error if isinstance(error, ErstwhileError) else f"It failed with {type(error).__name__}."
        print(f"erstwhile hook {name}: {cause}", file=sys.stderr)


def _leave_trace(settings: Settings, call: Call) -> None:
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
