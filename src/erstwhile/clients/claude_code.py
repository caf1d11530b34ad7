"""What Claude Code takes besides the server: hooks, and tools that need no approval."""

import sys
from collections.abc import Sequence
from pathlib import Path

from erstwhile.clients.documents import Document
from erstwhile.clients.json_text import Route
from erstwhile.clients.known import CLAUDE_CODE, SERVER, here
from erstwhile.clients.launching import Launch, is_our_hook
from erstwhile.model.errors import ErstwhileError

_NEEDED = {"SessionStart": "session-start", "UserPromptSubmit": "prompt", "Stop": "stop", "PreCompact": "pre-compact"}
# Without the last, what an interrupted session leaves is captured at the next one's start.
EVENTS = _NEEDED | {"SessionEnd": "session-end"}
_TIMEOUT = 30  # seconds; the default would let a stuck hook hold a session for ten minutes
_ALLOWED = ("permissions", "allow")
_PREFIX, _PLUGIN_PREFIX = f"mcp__{SERVER}__", f"mcp__plugin_{SERVER}_{SERVER}__"


def folder() -> Path:
    return next(client.folder for client in here() if client.name == CLAUDE_CODE)


def settings_file() -> Path:
    return folder() / "settings.json"


def plugin_enabled() -> bool:
    try:
        plugins = Document.read(settings_file()).table(["enabledPlugins"])
    except ErstwhileError:
        return False
    return any(enabled and name.partition("@")[0] == SERVER for name, enabled in plugins.items())


def hooks_installed() -> bool:
    """Say whether the hooks that are needed are in the user's settings, or come with the plugin."""
    try:
        document = Document.read(settings_file())
        return plugin_enabled() or all(_our_hooks(document, event) for event in _NEEDED)
    except ErstwhileError:
        return False


def add_hooks(document: Document, launch: Launch) -> None:
    for event, name in EVENTS.items():
        command = launch.hook(name, sys.platform)
        if not (ours := _our_hooks(document, event)):
            last = len(document.items(["hooks", event]))
            document.put(
                ["hooks", event, last], {"hooks": [{"type": "command", "command": command, "timeout": _TIMEOUT}]}
            )
            continue
        for double in reversed(ours[1:]):
            _drop_hook(document, double)
        document.put([*ours[0], "command"], command)
        document.put([*ours[0], "args"], None)


def remove_hooks(document: Document) -> None:
    for event in EVENTS:
        for route in reversed(_our_hooks(document, event)):
            _drop_hook(document, route)


def allow(document: Document, tools: Sequence[str]) -> None:
    prefix = _PLUGIN_PREFIX if plugin_enabled() else _PREFIX
    for tool in tools:
        if prefix + tool not in (rules := document.items(_ALLOWED)):
            document.put([*_ALLOWED, len(rules)], prefix + tool)


def disallow(document: Document, tools: Sequence[str]) -> None:
    ours = [prefix + tool for tool in tools for prefix in (_PREFIX, _PLUGIN_PREFIX)]
    for place, rule in reversed(list(enumerate(document.items(_ALLOWED)))):
        if rule in ours:
            document.drop([*_ALLOWED, place])


def _our_hooks(document: Document, event: str) -> list[Route]:
    return [
        ["hooks", event, group, "hooks", place]
        for group in range(len(document.items(["hooks", event])))
        for place, hook in enumerate(document.items(["hooks", event, group, "hooks"]))
        if is_our_hook(hook)
    ]


def _drop_hook(document: Document, route: Route) -> None:
    """A group goes with its last hook, matcher and all."""
    document.drop(route if len(document.items(route[:-1])) > 1 else route[:-2])
