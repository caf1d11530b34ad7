"""A tool's call and its result in one shape, and the steps that it gives, whichever client named the tool."""

import re
from dataclasses import dataclass, field
from typing import Literal

from erstwhile.files.readers.chats.codex_tools import parsed, patched
from erstwhile.files.readers.chats.shell import ShellLine
from erstwhile.files.readers.chats.work import Event, Todo, Work
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.json_stream import JsonObject, objects_at, text_at
from erstwhile.model.steps import Command, FileAction, FileChange
from erstwhile.model.text.private import without_private

# `unknown` is for a client that records no results. A call that is `not run` is also one that is still running.
Status = Literal["ok", "failed", "unknown", "refused", "not run"]

# Tools' names are compared in lower case, without underscores.
_TOOLS = {
    "shell": "bash shell powershell runshellcommand runinterminal runterminalcmd executecommand runcommands",
    "created": "create createfile",
    "edited": (
        "write writefile writetofile edit editfile editor multiedit replace strreplace strreplaceeditor searchreplace"
        " replaceinfile replacestringinfile multireplacestringinfile inserteditintofile editnotebook editnotebookfile"
    ),
    "deleted": "delete deletefile",
    "patch": "applypatch patch",
    "todos": "todowrite writetodos managetodolist",
    "plan": "exitplanmode createplan",
    "report": "task agent runsubagent invokeagent delegatetoagent codebaseinvestigator",
}
_KINDS = {name: kind for kind, names in _TOOLS.items() for name in names.split()}
_ACTIONS: dict[str, FileAction] = {"created": "created", "edited": "edited", "deleted": "deleted"}
_PLAN_FILE = re.compile(r"(?:^|/)(?:\.gemini/tmp/.{1,200}|\.?opencode|\.cursor|\.qwen)/plans?/[^/]++$")


@dataclass(frozen=True, slots=True)
class Call:
    """A call of a tool, with what became of it."""

    name: str
    arguments: JsonObject = field(default_factory=dict)
    status: Status = "unknown"
    output: str = ""
    remark: str = ""  # what the person typed on refusing it
    is_new_file: bool = False

    @property
    def kind(self) -> str:
        return _KINDS.get(self.name.lower().replace("_", ""), "")

    @property
    def line(self) -> str:
        """The command line, if this is a call of a shell."""
        return self.argument("command") if self.kind == "shell" else ""

    @property
    def folder(self) -> str:
        """The folder that a command was told to run in."""
        return self.argument("workdir", "working_directory", "dir_path", "directory", "cwd") if self.line else ""

    @property
    def path(self) -> str:
        return self.argument("file_path", "filePath", "path", "absolute_path", "target_file", "target_notebook")

    def argument(self, *names: str) -> str:
        """Return the first of these arguments that is text."""
        return next(filter(None, (text_at(self.arguments, name) for name in names)), "")

    def changes(self) -> list[FileChange]:
        """Return what the call does to files."""
        if self.kind == "patch":
            return list(patched(self.argument("patchText", "patch", "input")))
        if self.kind not in _ACTIONS or self.argument("command") == "view":
            return []
        is_new = self.is_new_file or self.argument("command") == "create"
        paths = [self.path, *(text_at(item, "filePath") for item in objects_at(self.arguments, "replacements"))]
        return [FileChange("created" if is_new else _ACTIONS[self.kind], path) for path in paths if path]

    def action(self, root: str) -> str:
        """Word the call without any file's contents."""
        if self.line:
            return Command(ShellLine(without_private(self.line)).without_contents()).as_text()
        return f"{self.name} {self.path.removeprefix(root)}".strip()


def arguments_of(value: object) -> JsonObject:
    """Return a call's arguments, given as an object, as JSON in a string, or as a patch."""
    if isinstance(value, str):
        return parsed(value) or {"input": clean(value)}
    return value if isinstance(value, dict) else {}


def report(work: Work, event: Event, call: Call) -> None:
    """Add the steps of a call."""
    if call.kind == "plan":  # a refused plan too, or the person's reason would make no sense
        work.plan(event, call.argument("plan", "summary"))
    elif call.line and call.status == "unknown":
        work.command_without_result(event, call.line)
    elif call.line and call.status in ("ok", "failed"):
        work.command(event, call.line, call.output, has_failed=call.status == "failed")
    elif call.status not in ("ok", "unknown"):
        return
    elif call.kind == "report":
        work.report(event, call.output)
    elif call.kind == "todos":
        _report_todos(work, event, call.arguments)
    elif call.changes() and _PLAN_FILE.search(call.path.replace("\\", "/")):
        work.plan(event, call.argument("content", "contents"))
    else:
        work.files(event, call.changes())


def _report_todos(work: Work, event: Event, arguments: JsonObject) -> None:
    todos = []
    for item in objects_at(arguments, "todos") or objects_at(arguments, "todoList"):
        text = text_at(item, "content") or text_at(item, "title") or text_at(item, "description")
        if text:
            todos.append(Todo(text, item.get("status") == "completed"))
    if todos and not arguments.get("merge"):  # a merge names only some of the items
        work.todos(event, todos)
