"""Reports Codex's tool calls as steps, once their results are in.

A rollout may record a call as a response item, as an event, or as both. The first that gives its result counts.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from erstwhile.files.readers.chats.shell import line_of
from erstwhile.files.readers.chats.work import Event, Todo, Work
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part
from erstwhile.model.steps import FileAction, FileChange

_SHELLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell_call")
_EXITED = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d++)", re.MULTILINE)
_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)(?:\n\*\*\* Move to: (.+))?", re.MULTILINE)
_APPLIES_PATCH = re.compile(r"(?:cd [^\n&]++&& )?apply_?patch\b")
_ACTIONS: dict[str, FileAction] = {"add": "created", "update": "edited", "delete": "deleted"}


@dataclass
class _Running:
    """A command that has been started, and its output so far."""

    call: str
    line: str
    folder: str
    output: list[str] = field(default_factory=list)


@dataclass
class Tools:
    """The calls of one rollout that still wait for a result."""

    work: Work
    _calls: dict[str, JsonObject] = field(default_factory=dict)
    _running: dict[str, _Running] = field(default_factory=dict)  # by the id of the process's session
    _reported: set[str] = field(default_factory=set)  # ids of calls, and digests of sub-agents' reports

    def response(self, item: JsonObject, place: Event) -> None:
        """Take a response item. The origin of `place` is the id within which a call's own id is unique."""
        kind = text_at(item, "type")
        id = text_at(item, "call_id")
        if kind.endswith("_call"):
            self._calls[id] = item
        elif kind.endswith("_call_output") and id in self._calls:
            self._result(id, self._calls.pop(id), _output(item), place)

    def event(self, item: JsonObject, place: Event) -> None:
        """Take an event, or the item that it completes."""
        id = text_at(item, "call_id") or text_at(item, "id")
        match item.get("type"):
            case "exec_command_end" | "CommandExecution" if _was_run_by_agent(item):
                folder = folder_of(item) or place.folder
                command = _Running(id, _line(item), folder, [text_at(item, "aggregated_output")])
                self._finish(command, item["exit_code"], place)
            case "patch_apply_end" | "FileChange" if item.get("success") or item.get("status") == "completed":
                if self._is_new(id):
                    self.work.files(_within(place, id), _recorded_changes(object_at(item, "changes")))
            case "Plan":
                self.work.plan(_within(place, id), text_at(item, "text"))

    def notification(self, text: str, place: Event) -> None:
        """Take a message in the user's role, which may bring a sub-agent's report."""
        if text.startswith("<subagent_notification>"):
            body = text.removeprefix("<subagent_notification>").removesuffix("</subagent_notification>")
            self._report(object_at(parsed(body), "status"), place)

    def _result(self, id: str, call: JsonObject, output: str, place: Event) -> None:
        name = text_at(call, "name") or text_at(call, "type")
        given = object_at(call, "action") or parsed(text_at(call, "arguments") or text_at(call, "input"))
        if name in _SHELLS:
            self._progress(_Running(id, _line(given), _folder(given, place)), output, place)
        elif name == "write_stdin" and str(given.get("session_id")) in self._running:
            self._progress(self._running.pop(str(given.get("session_id"))), output, place)
        elif name == "apply_patch" and "Success. Updated" in output and self._is_new(id):
            self.work.files(_within(place, id), patched(text_at(given, "input") or text_at(call, "input")))
        elif name == "update_plan":
            items = objects_at(given, "plan")
            todos = [Todo(text_at(item, "step"), item.get("status") == "completed") for item in items]
            self.work.todos(_within(place, id), todos)
        elif name in ("wait", "wait_agent"):
            statuses = object_at(parsed(output), "status")
            for agent in statuses:
                self._report(object_at(statuses, agent), place)
        elif name == "request_user_input":
            text = "\n\n".join(_answers(given, object_at(parsed(output), "answers")))
            origin = digest(place.origin, id)
            if text:
                self.work.prompt(Part(text, origin[:12], "user", place.at, f"codex:{origin}"), is_mid_turn=True)

    def _progress(self, command: _Running, output: str, place: Event) -> None:
        """Take more of a command's output. A command that was refused has no exit status, and is left out."""
        structured = parsed(output)
        status = object_at(structured, "metadata").get("exit_code")
        if isinstance(status, int):
            command.output.append(text_at(structured, "output"))
            self._finish(command, status, place)
            return
        header, _, body = output.partition("Output:\n")
        command.output.append(body)
        exited = _EXITED.search(header)
        running = _RUNNING.search(header)
        if exited:
            self._finish(command, int(exited[1]), place)
        elif running:
            self._running[running[1]] = command

    def _finish(self, command: _Running, status: int, place: Event) -> None:
        if not self._is_new(command.call):
            return
        event = replace(_within(place, command.call), folder=command.folder)
        if not _APPLIES_PATCH.match(command.line):
            self.work.command(event, command.line, "".join(command.output), has_failed=status != 0)
        elif status == 0:
            self.work.files(event, patched(command.line))

    def _report(self, status: JsonObject, place: Event) -> None:
        text = text_at(status, "completed")
        if text and self._is_new(digest(text)):
            self.work.report(_within(place, digest(text)), text)

    def _is_new(self, id: str) -> bool:
        is_new = id not in self._reported
        self._reported.add(id)
        return is_new


def parsed(text: str) -> JsonObject:
    """Return the object that the text holds as JSON, or else an empty one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def folder_of(event: JsonObject) -> str:
    """Return the folder that an event's command ran in, which some versions give as a URL."""
    folder = text_at(event, "cwd")
    return unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder


def _within(place: Event, id: str) -> Event:
    return replace(place, origin=f"codex:{place.origin}:{id}")


def _was_run_by_agent(item: JsonObject) -> bool:
    by_another = text_at(item, "source") in ("user_shell", "unified_exec_interaction")
    return isinstance(item.get("exit_code"), int) and item.get("status") != "declined" and not by_another


def _folder(given: JsonObject, place: Event) -> str:
    named = text_at(given, "workdir") or text_at(given, "working_directory")
    return place.path_to(named) if named else place.folder


def _line(given: JsonObject) -> str:
    words = given.get("command")
    if isinstance(words, list):
        return clean(line_of([word for word in words if isinstance(word, str)]))
    return text_at(given, "command") or text_at(given, "cmd")


def _output(item: JsonObject) -> str:
    blocks = [object_at(item, "output"), *objects_at(item, "output")]
    return text_at(item, "output") or "".join(text_at(block, "text") for block in blocks)


def patched(patch: str) -> Iterator[FileChange]:
    for action, path, moved_to in _PATCHED.findall(patch):
        yield from _change(action.lower(), path.strip(), moved_to.strip())


def _recorded_changes(changes: JsonObject) -> Iterator[FileChange]:
    for path in changes:
        change = object_at(changes, path)
        yield from _change(text_at(change, "type"), clean(path), text_at(change, "move_path"))


def _change(action: str, path: str, moved_to: str) -> list[FileChange]:
    if moved_to:
        return [FileChange("deleted", path), FileChange("created", moved_to)]
    return [FileChange(_ACTIONS.get(action, "edited"), path)]


def _answers(given: JsonObject, answers: JsonObject) -> Iterator[str]:
    """Yield the person's answers, each with the question that gives it meaning."""
    for question in objects_at(given, "questions"):
        chosen = object_at(answers, text_at(question, "id")).get("answers")
        if isinstance(chosen, list) and chosen:
            yield clean(f"Asked: {text_at(question, 'question')}\nAnswered: {'; '.join(map(str, chosen))}")
