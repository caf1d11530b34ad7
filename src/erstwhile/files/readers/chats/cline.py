"""Cline's tasks: the messages that it sent to the model, from its extension or its command line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats.calls import Call, arguments_of
from erstwhile.files.readers.chats.claude_code_prompts import blocks, result_text, take_wrappers
from erstwhile.files.readers.chats.session import Session, within
from erstwhile.files.readers.decoding import clean
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, objects_at, objects_in, text_at, time_at
from erstwhile.model.imports import SourceText

NAME = "Cline tasks"

_TASK = "api_conversation_history.json"
_SESSION = ".messages.json"
_BESIDE_A_TASK = ("ui_messages.json", "task_metadata.json", "context_history.json")
_ANSWERS = ("attempt_completion", "ask_followup_question", "plan_mode_respond", "plan_mode_response")
_THINKING = re.compile(r"<(thinking)>")
_WRITTEN_CALL = re.compile(r"^<([a-z]++(?:_[a-z]++)++)>", re.MULTILINE)
_PARAMETERS = ("command", "path", "input", "result", "question", "response")
_RESULT = re.compile(r"\[\w++(?: .{0,5000}?)?\] Result:\n?", re.DOTALL)
_TYPED = re.compile(r"<(task|feedback|answer|user_message|user_input)(?: [^<>]*+)?>")
_BEFORE_TYPED = ("[TASK RESUMPTION]", "New instructions for", "New message to", "The user ", "You seem to be having")
_EXIT_CODE = re.compile(r"Command [^\n]{0,40}?exit code (-?\d++)")
_WORKING_FOLDER = re.compile(r"^# Current Working Directory \((.{1,1000})\) Files", re.MULTILINE)


@dataclass
class _Task:
    """Reads messages in order. A call is a block of its own, or is written in the text as XML."""

    session: Session
    _asked: dict[str, Call] = field(default_factory=dict)  # a written call has the id ""

    def add(self, message: JsonObject, at: int | None) -> None:
        content = blocks(message.get("content"))
        if message.get("role") == "assistant":
            for block in content:
                self._add_reply(block, at)
        elif message.get("role") == "user":
            self._add_results(content, at)

    def _add_reply(self, block: JsonObject, at: int | None) -> None:
        if block.get("type") == "tool_use":
            self._ask(text_at(block, "id"), Call(text_at(block, "name"), arguments_of(block.get("input"))), at)
        elif block.get("type") == "text":
            text, _ = take_wrappers(text_at(block, "text"), _THINKING)
            written = _WRITTEN_CALL.search(text)
            self.session.reply(text[: written.start()] if written else text, at)
            if written:
                body = text[written.end() :]
                given = {
                    name: body.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip() for name in _PARAMETERS
                }
                self._ask("", Call(written[1], given), at)

    def _ask(self, id: str, call: Call, at: int | None) -> None:
        self._asked[id] = call
        self.session.narrate()
        if call.name in _ANSWERS:
            self.session.reply(call.argument("result", "question", "response"), at)

    def _add_results(self, content: list[JsonObject], at: int | None) -> None:
        texts = [text_at(block, "text") for block in content if block.get("type") == "text"]
        results = [block for block in content if block.get("type") == "tool_result"]
        heading = _RESULT.match(texts[0]) if texts else None
        if heading:
            first = texts.pop(0)[heading.end() :]
            results.append({"content": first or (texts.pop(0) if texts else "")})
        is_wrapped = bool(results) or any("<environment_details>" in text for text in texts)
        typed = "\n\n".join(filter(None, (_typed(text, is_wrapped=is_wrapped) for text in texts)))
        for result in results:
            call = self._asked.pop(text_at(result, "tool_use_id"), Call(""))
            output = result_text(result)
            heading = _RESULT.match(output)
            output = output[heading.end() :] if heading else output
            if call.name in _ANSWERS:
                self.session.prompt(_typed(output, is_wrapped=True), at)
            elif output.startswith("The user denied this operation"):
                self.session.call(replace(call, status="refused", remark=within("feedback", output) or typed), at)
                typed = ""
            else:
                for answered in _answered(call, result, output):
                    self.session.call(answered, at)
        self.session.prompt(typed, at, is_mid_turn=bool(results))


def recognises(file: File) -> bool:
    name = file.path.name
    if name.endswith(_SESSION):
        return json_stream.has_key(file, "sessionId") and json_stream.has_key(file, "messages")
    if name in _BESIDE_A_TASK:
        return file.beside(file.path.with_name(_TASK)) is not None
    return name == _TASK or {"session_id", "messages_path"} <= json_stream.keys_in_head(file).get((), set())


def read(file: File) -> Iterator[SourceText]:
    if file.path.name == _TASK:
        yield _extension_task(file)
    elif file.path.name.endswith(_SESSION):
        yield _session(file)


def _extension_task(file: File) -> SourceText:
    messages = objects_in(json_stream.whole(file, "Import it again once Cline has finished writing."))
    first = next(iter(messages), {})
    found = _WORKING_FOLDER.search(result_text(first))
    id = printable(file.path.parent.name)
    task = _Task(Session("cline", "Cline", id, found[1] if found else _noted_folder(file, id)))
    started = time_at({"id": id}, "id") if len(id) == 13 else None  # a task's id is its start, in milliseconds
    for message in messages:
        task.add(message, time_at(message, "ts") or (started if message is first else None))
    return task.session.source(file)


def _noted_folder(file: File, id: str) -> str:
    history = file.text_beside(file.path.parent.parent.parent / "state" / "taskHistory.json")
    tasks = objects_at(json_stream.parse_object(f'{{"tasks": {history}}}') or {}, "tasks")
    return next((text_at(task, "cwdOnTaskInitialization") for task in tasks if task.get("id") == id), "")


def _session(file: File) -> SourceText:
    value = json_stream.whole(file, "Import it again once Cline has finished writing.")
    record = value if isinstance(value, dict) else {}
    name = file.path.name.removesuffix(_SESSION)
    manifest = json_stream.object_beside(file, file.path.with_name(f"{name}.json"))
    task = _Task(Session("cline", "Cline", text_at(record, "sessionId") or printable(name), text_at(manifest, "cwd")))
    for message in objects_at(record, "messages"):
        task.add(message, time_at(message, "ts"))
    title = text_at(object_at(manifest, "metadata"), "title")
    return task.session.source(file, title, is_subagent=text_at(record, "agent") not in ("", "lead"))


def _typed(text: str, *, is_wrapped: bool) -> str:
    """Return the person's words. The extension puts them in a tag, and the files that they mention after it."""
    opening = _TYPED.search(text)
    if opening and (opening.start() == 0 or text.startswith(_BEFORE_TYPED)):
        return text[opening.end() :].partition(f"</{opening[1]}>")[0]
    return "" if is_wrapped else text


def _answered(call: Call, result: JsonObject, output: str) -> Iterator[Call]:
    """Yield a call with its result, or each command of a call that ran several."""
    if isinstance(call.arguments.get("commands"), list):
        ran = {text_at(item, "query"): item for item in objects_at(result, "content")}
        for line in (clean(line) for line in call.arguments["commands"] if isinstance(line, str)):
            item = ran.get(line, {})
            command = Call(call.name, {"command": line}, output=f"{text_at(item, 'result')}\n{text_at(item, 'error')}")
            yield replace(command, status="ok" if item.get("success") else "failed") if item else command
    elif result.get("is_error") or output.startswith("The tool execution failed"):
        yield replace(call, status="not run")
    elif not call.line:
        yield replace(call, status="ok")
    elif exited := _EXIT_CODE.match(output):
        yield replace(call, status="ok" if exited[1] == "0" else "failed", output=output.partition("Output:")[2])
    else:
        yield call
