"""Reports Claude Code's tool calls as steps, once their results are in."""

import re
from dataclasses import dataclass, field

from erstwhile.files.readers.chats.claude_code_prompts import is_refusal, result_text, take_wrappers
from erstwhile.files.readers.chats.shell import ShellLine
from erstwhile.files.readers.chats.work import Event, Todo, Work
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, text_at
from erstwhile.model.steps import Command, FileChange
from erstwhile.model.text.private import without_private

_NEVER_RAN = ("<tool_use_error>", "[Request interrupted", "Permission to use", "PreToolUse:", "This command requires")
_IN_BACKGROUND = ("Command running in background", "Async agent launched", "Spawned successfully")
_AFTER_REPORT = re.compile(r"^agentId: \w++ \(|<usage>", re.MULTILINE)
_BEFORE_REPORT = re.compile(r"\A.{0,1000}?^\[Subagent hand-back\][^\n]*+\n", re.MULTILINE | re.DOTALL)
_TASK_NUMBER = re.compile(r"Task #(\w++)")
_EXIT_CODE = re.compile(r"exit code (-?\d++)")


@dataclass
class Tools:
    """The calls of one transcript that still wait for a result, and its list of tasks."""

    work: Work
    _calls: dict[str, JsonObject] = field(default_factory=dict)
    _tasks: dict[str, Todo] = field(default_factory=dict)
    _background: dict[str, str] = field(default_factory=dict)  # command lines, by their tasks' ids
    _reported: set[str] = field(default_factory=set)  # the ids of sub-agents that ran in the background

    def carried(self) -> object:
        """Return, for comparison, all that bears on what later records come to."""
        return dict(self._calls), list(self._tasks.items()), dict(self._background), len(self._reported)

    def call(self, block: JsonObject) -> None:
        self._calls[text_at(block, "id")] = block

    def result(self, block: JsonObject, details: JsonObject, event: Event) -> None:
        """Report the call that this block answers. `details` is the record's `toolUseResult`."""
        call = self._calls.pop(text_at(block, "tool_use_id"), {})
        name = text_at(call, "name")
        given = object_at(call, "input")
        if name == "ExitPlanMode":  # a rejected plan too, or the person's reason would make no sense
            self.work.plan(event, text_at(given, "plan") or text_at(details, "plan"))
        elif name in ("Bash", "PowerShell"):
            self._command(text_at(given, "command"), block, details, event)
        elif not block.get("is_error"):
            self._succeeded(name, given, block, details, event)

    def action_of(self, block: JsonObject) -> str:
        """Word the waiting call that this block answers, without any file's contents. A plan is a step already."""
        call = self._calls.get(text_at(block, "tool_use_id"), {})
        name = text_at(call, "name")
        given = object_at(call, "input")
        if name == "ExitPlanMode":
            return ""
        if name in ("Bash", "PowerShell"):
            return Command(ShellLine(without_private(text_at(given, "command"))).without_contents()).as_text()
        path = text_at(given, "file_path") or text_at(given, "notebook_path")
        return f"{name} {path.removeprefix(self.work.root)}".strip()

    def notification(self, text: str, event: Event) -> None:
        """Report the end of a command or a sub-agent that ran in the background."""
        task = _within("task-id", text)
        status = _EXIT_CODE.search(_within("summary", text))
        if task in self._background and status:
            self.work.command(event, self._background.pop(task), "", has_failed=status[1] != "0")
        else:
            self._background_report(task, _within("result", text), event)

    def _succeeded(self, name: str, given: JsonObject, block: JsonObject, details: JsonObject, event: Event) -> None:
        match name:
            case "Edit" | "MultiEdit" | "NotebookEdit" | "Write":
                path = text_at(given, "file_path") or text_at(given, "notebook_path")
                is_new = details.get("type") == "create" or result_text(block).startswith("File created")
                if "/.claude/plans/" not in path.replace("\\", "/"):
                    self.work.files(event, [FileChange("created" if is_new else "edited", path)])
            case "TodoWrite":
                items = objects_at(given, "todos")
                todos = [Todo(text_at(item, "content"), item.get("status") == "completed") for item in items]
                self.work.todos(event, todos)
            case "TaskCreate":
                number = _TASK_NUMBER.match(result_text(block))
                self._update_task(number[1] if number else event.origin, given, event)
            case "TaskUpdate":
                self._update_task(str(given.get("taskId")), given, event)
            case "Task" | "Agent" if not result_text(block).startswith(_IN_BACKGROUND):
                report, _ = take_wrappers(_BEFORE_REPORT.sub("", result_text(block)))
                self.work.report(event, _AFTER_REPORT.split(report, maxsplit=1)[0])
            case "TaskOutput":
                self._task_output(object_at(details, "task"), event)

    def _command(self, line: str, block: JsonObject, details: JsonObject, event: Event) -> None:
        output = result_text(block)
        has_failed = bool(block.get("is_error") or details.get("interrupted"))
        if details.get("backgroundTaskId"):
            self._background[text_at(details, "backgroundTaskId")] = line
        elif not has_failed or not (is_refusal(output) or output.startswith(_NEVER_RAN)):
            self.work.command(event, line, take_wrappers(output)[0], has_failed=has_failed)

    def _task_output(self, task: JsonObject, event: Event) -> None:
        id = text_at(task, "task_id")
        status = task.get("status")
        if id in self._background and status in ("completed", "failed"):
            has_failed = status == "failed" or bool(task.get("exitCode"))
            self.work.command(event, self._background.pop(id), text_at(task, "output"), has_failed=has_failed)
        elif task.get("task_type") == "local_agent" and status == "completed":
            self._background_report(id, text_at(task, "result"), event)

    def _background_report(self, task: str, text: str, event: Event) -> None:
        if text and task not in self._reported:
            self._reported.add(task)
            self.work.report(event, text)

    def _update_task(self, id: str, given: JsonObject, event: Event) -> None:
        before = self._tasks.get(id, Todo("", is_done=False))
        status = text_at(given, "status")
        text = text_at(given, "subject") or before.text
        if status == "deleted":
            self._tasks.pop(id, None)
        elif text:
            self._tasks[id] = Todo(text, status == "completed" if status else before.is_done)
        self.work.todos(event, list(self._tasks.values()))


def _within(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]
