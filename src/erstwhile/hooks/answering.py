"""Hands an event to its hook. No `Session` is opened, since that would also back up, embed and follow the vault."""

import json
import sys
from collections.abc import Mapping

from erstwhile import audit
from erstwhile.hooks.event import Event
from erstwhile.model.changes import Author
from erstwhile.model.errors import ErstwhileError
from erstwhile.settings import Settings, load_settings

_NAMES = {"session-start": "SessionStart", "prompt": "UserPromptSubmit"}


def answer(name: str, given: Mapping[str, object], space: str | None) -> None:
    try:
        settings, author = load_settings(space=space), Author("claude-code", "hook", "import")
        with audit.call(settings, author, f"hook {name}", {}):
            context = _context(name, settings, author, Event.of(given))
        if context:
            output = {"hookSpecificOutput": {"hookEventName": _NAMES[name], "additionalContext": context}}
            print(json.dumps(output), flush=True)
    except Exception as error:  # noqa: BLE001 - a hook never fails its host
        cause = error if isinstance(error, ErstwhileError) else f"It failed with {type(error).__name__}."
        print(f"erstwhile hook {name}: {cause}", file=sys.stderr)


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
