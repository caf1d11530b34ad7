"""Reads the tool call in a hook's input: the files that it read or edited, or the command and how that failed."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from erstwhile.clients.hooks.agents import Agent

_MAX_PATHS = 20
_MAX_COMMAND = 10_000  # characters of a command line that are searched for files
_PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "path")
_PATCH_KEYS = ("command", "input", "patchText")
_OUTPUT_KEYS = ("output", "stdout", "stderr", "llmContent")
_VIEWERS = {"cat", "head", "tail", "sed", "nl", "bat", "less", "more", "type", "get-content", "gc"}
# The patterns are compiled on first use, since most runs need none.
_PATCHED = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$"
_STATUS = r"(?im)^(?:exit code:?|(?:command|process) exited with code) (-?\d{1,10})\s*?$"
_ERROR_SIGN = (
    r"(?i:error\b|exception\b|\bfail(?:ed|ure)?\b|\bfatal\b|\bpanic|\btraceback\b|not found|no such file|denied"
    r"|\bcannot\b|\bundefined\b|\bERR!)|(?m:^\S{1,300}:\d+:\d+: )"
)


class ToolCall(NamedTuple):
    """What a tool did, in the client's words: secrets are still in it."""

    tool: str = ""  # read, edit or shell
    paths: tuple[str, ...] = ()  # absolute, if the folder is known
    command: str = ""
    error: str = ""


def tool_call(agent: Agent, given: Mapping[str, object], folder: str) -> ToolCall:
    """Return the call that a hook's input reports. Relative paths are taken from `folder`."""
    name = given.get("tool_name")
    arguments = _fields(given.get("tool_input"))
    if name in agent.reads:
        return ToolCall("read", _absolute(_named_files(arguments), folder))
    if name in agent.edits:
        return ToolCall("edit", _absolute([*_named_files(arguments), *_patched_files(arguments)], folder))
    if name not in agent.shells:
        return ToolCall()
    command = _text(arguments.get("command"))
    viewed = _absolute(list(_viewed_files(command, folder)), folder) if agent.reads_by_shell else ()
    if viewed and _only_views(command):  # a file that speaks of errors is no failure
        return ToolCall("read", viewed, command)
    return ToolCall("shell", viewed, command, _error(agent, given))


def is_idle(hook: str, agent: Agent, given: Mapping[str, object]) -> bool:
    """Tell whether a hook has nothing to do, as after a command that passed, so that its process can end at once."""
    if not agent.triggers:
        return True
    if hook == "subagent-start":
        return all(trigger.hook != hook for trigger in agent.triggers)
    if hook not in ("file", "failure"):
        return False
    call = tool_call(agent, given, _text(given.get("cwd")))
    return not (call.paths if hook == "file" else call.error)


def _named_files(arguments: Mapping[str, object]) -> list[str]:
    named = [arguments.get(key) for key in _PATH_KEYS]
    for key in ("files", "replacements"):
        items = arguments.get(key)
        if isinstance(items, list):
            named += [item.get("filePath") if isinstance(item, dict) else item for item in items]
    return [path for path in named if isinstance(path, str)]


def _patched_files(arguments: Mapping[str, object]) -> list[str]:
    return [path.strip() for key in _PATCH_KEYS for path in re.findall(_PATCHED, _text(arguments.get(key)))]


def _viewed_files(line: str, folder: str) -> Iterator[str]:
    """Yield the files that a command line prints, as with `sed -n 1,80p app.py`."""
    below = Path()
    for program, *words in _commands(line):
        if program == "cd" and words:
            below /= words[-1]
        elif _is_viewer(program):
            # Unlike `Path.is_file`, this raises nothing for a word that is too long to be a name.
            yield from (str(below / word) for word in words if os.path.isfile(folder / below / word))  # noqa: PTH113


def _only_views(line: str) -> bool:
    return all(program in ("cd", "echo") or _is_viewer(program) for program, *_ in _commands(line))


def _is_viewer(program: str) -> bool:
    return Path(program).name.lower() in _VIEWERS


def _commands(line: str) -> list[list[str]]:
    """Return the words of each command in a line, up to a here-document, whose text holds no commands."""
    lexer = shlex.shlex(line[:_MAX_COMMAND].partition("<<")[0], posix=True, punctuation_chars="();|&\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    if os.name == "nt":
        lexer.escape = ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.strip("();|&\n"):
                commands[-1].append(word)
            elif word:
                commands.append([])
    except ValueError:  # a quote that isn't closed
        commands.pop()
    return [words for words in commands if words]


def _error(agent: Agent, given: Mapping[str, object]) -> str:
    """Return a failed command's output, or "" if it passed or was interrupted."""
    if given.get("is_interrupt") or given.get("failure_type") == "permission_denied":
        return ""
    reported = _text(given.get("error")) or _text(given.get("error_message"))
    if reported:
        return reported
    response = given.get("tool_response", given.get("tool_output"))
    fields = _fields(response)
    output = "\n".join(filter(None, (_text(fields.get(key)) for key in _OUTPUT_KEYS))) or _text(response)
    status = fields.get("exit_code", fields.get("exitCode"))
    if not isinstance(status, int):
        stated = re.findall(_STATUS, output)
        status = int(stated[-1]) if stated else None
    if status is None:
        has_failed = not agent.tells_failure and re.search(_ERROR_SIGN, output) is not None
    else:
        has_failed = status != 0
    if not has_failed:
        return ""
    return _text(fields.get("returnDisplay")) or output  # Gemini CLI's, without its own lines around it


def _absolute(paths: list[str], folder: str) -> tuple[str, ...]:
    joined = (os.path.normpath(Path(folder, path)) for path in paths if path)
    return tuple(dict.fromkeys(joined))[:_MAX_PATHS]


def _fields(value: object) -> Mapping[str, object]:
    """Return a JSON object, which Cursor may give as text, or else an empty one."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
