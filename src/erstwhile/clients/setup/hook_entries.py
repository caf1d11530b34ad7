"""Erstwhile's hooks in a client's configuration, as its description asks for them: entries, or a plugin."""

import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from erstwhile.clients.hooks.agents import CLAUDE_CODE, Agent, Trigger
from erstwhile.clients.setup.config_files import Document
from erstwhile.clients.setup.json_edits import Route
from erstwhile.clients.setup.launch import Launch, hook_run_by

_PLUGIN = Path(__file__).with_name("opencode_plugin.js")
_PLUGIN_VALUES = re.compile(r"(?m)^const INSTALLED = \{.*\}$")


class _Entry(NamedTuple):
    hook: str
    route: Route


def add_hooks(document: Document, agent: Agent, launch: Launch) -> None:
    """Give each of the client's triggers exactly one entry, updating one that is there."""
    if agent.file_version and document.get(["version"]) is None:
        document.put(["version"], agent.file_version)
    for event in _events(agent):
        wanted = {trigger.hook: trigger for trigger in agent.triggers if trigger.event == event}
        entries = _entries(document, agent, event)
        first = {entry.hook: entry for entry in reversed(entries)}
        for entry in reversed(entries):
            if entry.hook in wanted and entry == first[entry.hook]:
                _update(document, agent, entry, launch)
            else:
                _drop(document, agent, entry)
        for hook, trigger in wanted.items():
            if hook not in first:
                last = len(document.items(["hooks", event]))
                document.put(["hooks", event, last], _new_entry(agent, trigger, launch))


def remove_hooks(document: Document, agent: Agent) -> None:
    for event in _events(agent):
        for entry in reversed(_entries(document, agent, event)):
            _drop(document, agent, entry)


def listed_hooks(document: Document, agent: Agent) -> set[str]:
    """Return the names of the hooks that the client's events run."""
    return {entry.hook for event in _events(agent) for entry in _entries(document, agent, event)}


def plugin_text(agent: Agent, launch: Launch) -> str:
    """Return OpenCode's plugin, for this installation."""
    values = {
        "program": launch.python,
        "args": launch.hook_args,
        "env": launch.hook_variables,
        "file": agent.tools("file"),
        "failure": agent.tools("failure"),
    }
    template = _PLUGIN.read_text(encoding="utf-8")
    return _PLUGIN_VALUES.sub(lambda _: f"const INSTALLED = {json.dumps(values)}", template)


def is_our_plugin(content: bytes) -> bool:
    """Tell whether this is the plugin as it is shipped, for whichever installation."""
    text = _PLUGIN_VALUES.sub("const INSTALLED = {}", content.decode(errors="replace"))
    return text == _PLUGIN.read_text(encoding="utf-8")


def _events(agent: Agent) -> list[str]:
    return list(dict.fromkeys(trigger.event for trigger in agent.triggers))


def _command(agent: Agent, hook: str, launch: Launch) -> str:
    """Return a hook's command. Claude Code's names no client, since other clients run it too."""
    return launch.hook(hook, sys.platform, "" if agent is CLAUDE_CODE else agent.id)


def _new_entry(agent: Agent, trigger: Trigger, launch: Launch) -> dict[str, Any]:
    tools = agent.tools(trigger.hook)
    matching = {"matcher": agent.matcher.format("|".join(tools))} if tools and agent.matcher else {}
    handler = {
        "type": "command",
        "command": _command(agent, trigger.hook, launch),
        "timeout": trigger.seconds * agent.ticks_per_second,
    }
    if agent.layout == "flat":
        return {**handler, **matching}
    return {**matching, "hooks": [handler]}


def _update(document: Document, agent: Agent, entry: _Entry, launch: Launch) -> None:
    """Make an entry run this installation. What the user may have set, such as a timeout or a matcher, stays."""
    document.put([*entry.route, "command"], _command(agent, entry.hook, launch))
    document.put([*entry.route, "args"], None)


def _entries(document: Document, agent: Agent, event: str) -> list[_Entry]:
    listed: Route = ["hooks", event]
    lists = [listed]
    if agent.layout == "grouped":
        lists = [[*listed, group, "hooks"] for group in range(len(document.items(listed)))]
    entries = [
        _Entry(hook_run_by(handler), [*route, place])
        for route in lists
        for place, handler in enumerate(document.items(route))
    ]
    return [entry for entry in entries if entry.hook]


def _drop(document: Document, agent: Agent, entry: _Entry) -> None:
    """Remove an entry. A group goes with its last one, matcher and all; a file with a version needs its `hooks`."""
    ends_group = agent.layout == "grouped" and len(document.items(entry.route[:-1])) <= 1
    document.drop(entry.route[:-2] if ends_group else entry.route, keep=1 if agent.file_version else 0)
