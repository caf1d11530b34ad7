"""Claude Code's session transcripts, and the calls of `remember` in them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from erstwhile.files.readers import json_stream
from erstwhile.files.readers.chats import base
from erstwhile.files.readers.chats.claude_code_prompts import accepted_plan, blocks, is_injected, typed_text
from erstwhile.files.readers.chats.claude_code_queue import Queue
from erstwhile.files.readers.chats.claude_code_tools import Tools
from erstwhile.files.readers.chats.work import MAX_DOCUMENT, Event, Work, bounded
from erstwhile.files.readers.file import File, printable
from erstwhile.files.readers.json_stream import JsonObject, object_at, text_at, time_at
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText, is_dream

_END_OF_TURN = ("turn_duration", "stop_hook_summary")
_CONTINUING = ("tool_use", "pause_turn")
_FINISHED = ("end_turn", "stop_sequence")
_BARE_COMMAND = re.compile(r"/[\w:-]++")
_ANNOUNCEMENT = re.compile(r"(?::|\b(?:[Ll]et me(?! know)|Now (?:I'll|let's))\b(?:[^.!?\n]|\.\w)*+\.*)\Z")


NAME = "Claude Code transcripts"

# A record's type, and a key that goes with it. Any of these may be all that a file holds.
_RECORD_KEYS = {
    "user": "sessionId",
    "assistant": "sessionId",
    "attachment": "sessionId",
    "progress": "sessionId",
    "system": "parentUuid",
    "summary": "leafUuid",
    "custom-title": "customTitle",
    "ai-title": "aiTitle",
    "file-history-snapshot": "snapshot",
    "queue-operation": "sessionId",
    "permission-mode": "sessionId",
    "last-prompt": "sessionId",
    "mode": "sessionId",
}


_TOOL = re.compile(r"mcp__(?:plugin_[\w-]+_)?erstwhile__remember")
# Not parsed as JSON, since a long result is cut short. A quote inside remembered text is escaped, and can't match.
_MADE = re.compile(r'[{,]\s*"(?:change|proposal)":\s*"([a-z0-9]{12})"')


@dataclass
class Dialogue:
    """The prompts, steps and closing answers of a transcript, in the order of the file.

    Each record is a part of its own, even where several share a message id, so that a part's text never changes as the
    file grows. Parent links are ignored: they dangle and branch, and following them loses text.
    """

    skipped: Counter[str]
    seen: set[str] = field(default_factory=set)
    last_prompt: str = ""  # its id
    _work: Work = field(init=False)
    _tools: Tools = field(init=False)
    _pending: list[Part] = field(default_factory=list)  # the assistant's text since its last tool call
    _folders: list[str] = field(default_factory=list)  # where the present turn has worked
    _turns: list[list[str]] = field(default_factory=list)  # the folders of each part's turn, in the parts' order
    _queue: Queue = field(default_factory=Queue)
    _records: int = 0
    _message_id: str = ""
    _stop_reason: str = ""

    def __post_init__(self) -> None:
        self._work = Work(self.skipped)
        self._tools = Tools(self._work)

    def add(self, record: JsonObject) -> None:
        self._records += 1
        self._work.begin_in(text_at(record, "cwd"))
        reason = self._reason_to_ignore(record)
        if reason:
            self.skipped[reason] += 1
            if reason == "sub-agent":
                self._visit(record)
            return
        if begins_turn(record):
            self._end_turn()
            self._note_folders()
            self._folders = [] if text_at(record, "cwd") else self._folders[-1:]
        if record.get("type") in ("user", "assistant"):
            self._visit(record)
        attachment = object_at(record, "attachment")
        match record.get("type"):
            case "user":
                self._add_prompt(record, record, object_at(record, "message").get("content"))
            case "assistant":
                self._add_queued(record)
                self._add_reply(record, object_at(record, "message"))
            case "attachment" if attachment.get("type") == "queued_command":
                self._visit(record)
                self._add_prompt(record, attachment, attachment.get("prompt"))
            case "attachment":
                self.skipped["injected context"] += 1
            case _:
                self.skipped["bookkeeping"] += 1
                if record.get("type") == "queue-operation":
                    self._queue.add(record)
                if record.get("subtype") in _END_OF_TURN:
                    self._end_turn()

    def carried(self) -> object:
        """Return, for comparison, what the turns so far hand on to a new one."""
        return self._tools.carried(), self._queue.carried()

    def finish(self) -> list[Part]:
        """Return the parts, without an answer that is still being written."""
        if self._pending and self._is_mid_turn():
            self.skipped["unfinished turn"] += len(self._pending)
            self._pending.clear()
        self._end_turn()
        self._note_folders()
        turns = zip(self._work.parts, self._turns, strict=True)
        return [replace(part, folders=tuple(folders)) for part, folders in turns]

    def _note_folders(self) -> None:
        """Give the present turn's folders to the parts that have none yet."""
        self._turns += [self._folders] * (len(self._work.parts) - len(self._turns))

    def _visit(self, record: JsonObject) -> None:
        """Note the record's folder once, or twice if the turn both began and ends there."""
        folder = text_at(record, "cwd")
        if not folder or self._folders[-1:] == [folder]:
            return
        if folder in self._folders[1:]:
            del self._folders[self._folders.index(folder, 1)]
        self._folders.append(folder)

    def _reason_to_ignore(self, record: JsonObject) -> str:
        if record.get("isSidechain"):
            return "sub-agent"
        uuid = text_at(record, "uuid")
        if uuid:
            if uuid in self.seen:
                return "duplicate"
            self.seen.add(uuid)
        if record.get("isCompactSummary"):
            return "compaction summary"
        if record.get("isApiErrorMessage"):
            return "API error"
        return "injected context" if object_at(record, "message").get("model") == "<synthetic>" else ""

    def _add_prompt(self, record: JsonObject, prompt: JsonObject, content: object) -> None:
        """Add a prompt. Even a hook's feedback ends the turn: the answer before it stands, whatever follows."""
        results = [block for block in blocks(content) if block.get("type") == "tool_result"]
        if results:
            self._narrate()
        else:
            self._queue.note_recorded(content)
            self._end_turn()
        refused = {}
        for result in results:
            event = self._event(record, text_at(result, "tool_use_id"))
            action = self._tools.action_of(result) if result.get("is_error") else ""
            if action:
                refused[event] = action
            self._tools.result(result, object_at(record, "toolUseResult"), event)
        for block in blocks(content):
            if text_at(block, "text").startswith("<task-notification>"):
                self._tools.notification(text_at(block, "text"), self._event(record, ""))
        if is_injected(prompt) and "planContent" not in record:
            self.skipped["injected context"] += 1
            return
        text = typed_text(record, content, self.skipped)
        if not text:
            return
        part = self._part(record, "user", text)
        self.last_prompt = part.locator
        plan, remark = accepted_plan(record, text)
        if plan:
            plan = bounded(plan, MAX_DOCUMENT)
            self._work.prompt(replace(part, text=plan, speaker="assistant", step="plan", turn=part.origin))
            if remark:
                self._work.rejection(replace(part, text=remark, origin=f"{part.origin}:remark"))
        elif any(result.get("is_error") for result in results):
            for event, action in refused.items():
                self._work.refused(event, action)
            self._work.rejection(part)
        else:
            self._work.prompt(part, is_mid_turn=not begins_turn(record))

    def _add_queued(self, reply: JsonObject) -> None:
        """Add what the person typed while Claude worked, before the first reply that follows it."""
        at = time_at(reply, "timestamp")
        for message in self._queue.take_handed():
            if message.text.startswith("<task-notification>"):
                self._tools.notification(message.text, Event(message.origin, at, text_at(reply, "cwd")))
            text = typed_text({}, message.text, self.skipped)
            if text and not _BARE_COMMAND.fullmatch(text):
                part = Part(text, locator=message.origin[:12], speaker="user", at=at, origin=message.origin)
                self._work.prompt(part, is_mid_turn=True)

    def _add_reply(self, record: JsonObject, message: JsonObject) -> None:
        message_id = text_at(message, "id")
        if self._stop_reason in _FINISHED and message_id != self._message_id:
            self._end_turn()
        self._message_id = message_id
        self._stop_reason = text_at(message, "stop_reason")
        text = self._closing_text(record, blocks(message.get("content")))
        if text:
            self._pending.append(self._part(record, "assistant", text))

    def _closing_text(self, record: JsonObject, blocks: list[JsonObject]) -> str:
        """Return the text after a record's last tool call. A call shows the text before it to be narration."""
        texts: list[str] = []
        for block in blocks:
            kind = text_at(block, "type")
            if kind.endswith("tool_use"):
                self._narrate()
                self._tools.call(block)
                self.skipped["tool call"] += 1
                if texts:
                    part = self._part(record, "assistant", "\n\n".join(texts))
                    self._work.narration(replace(part, origin=f"{part.origin}:{text_at(block, 'id')}"))
                texts.clear()
            elif kind != "text":
                self.skipped["thinking" if kind.endswith("thinking") else "tool output"] += 1
            elif text := text_at(block, "text").strip():
                texts.append(text)
        return "\n\n".join(texts)

    def _is_mid_turn(self) -> bool:
        """Return whether the turn goes on. Many versions record no stop reason, so the wording may decide."""
        if self._stop_reason:
            return self._stop_reason in _CONTINUING
        return _ANNOUNCEMENT.search(self._pending[-1].text[-300:]) is not None

    def _end_turn(self) -> None:
        if self._stop_reason in _CONTINUING:
            self._narrate()
        self._work.end_turn()
        self._work.parts += self._pending
        self._pending.clear()

    def _narrate(self) -> None:
        """Take the text since the last tool call for narration, since the turn goes on."""
        for part in self._pending:
            self._work.narration(part)
        self._pending.clear()

    def _event(self, record: JsonObject, call: str) -> Event:
        place = text_at(record, "uuid") or digest(text_at(record, "sessionId"), str(self._records))
        return Event(f"{place}:{call}", time_at(record, "timestamp"), text_at(record, "cwd"))

    def _part(self, record: JsonObject, speaker: str, text: str) -> Part:
        """Return a record's part. One without an id is known by its place, or every import would append it."""
        uuid = text_at(record, "uuid")
        origin = uuid or digest(text_at(record, "sessionId"), str(self._records), text)
        return Part(text, locator=uuid, speaker=speaker, at=time_at(record, "timestamp"), origin=origin)


@dataclass
class Session:
    """The id, place and title that a transcript gives its session."""

    stem: str  # the file's name, which is the session's id unless it was renamed
    recorded_id: str = ""
    directory: str = ""
    branch: str = ""  # on which it began
    branches: dict[str, str] = field(default_factory=dict)  # by the id of each record that names one
    custom_title: str = ""
    ai_title: str = ""
    summaries: list[tuple[str, str]] = field(default_factory=list)  # the last message that each covers, and its text

    @property
    def id(self) -> str:
        return self.recorded_id or self.stem

    def add(self, record: JsonObject) -> None:
        # A resumed session may begin with records that still carry the earlier session's id.
        if not self.recorded_id or record.get("sessionId") == self.stem:
            self.recorded_id = text_at(record, "sessionId")
        self.directory = self.directory or text_at(record, "cwd")  # later ones follow the shell around
        self.branch = self.branch or text_at(record, "gitBranch")
        if text_at(record, "gitBranch"):
            self.branches[text_at(record, "uuid")] = text_at(record, "gitBranch")
        match record.get("type"):
            case "custom-title":
                self.custom_title = text_at(record, "customTitle")
            case "ai-title":
                self.ai_title = text_at(record, "aiTitle")
            case "summary":
                self.summaries.append((text_at(record, "leafUuid"), text_at(record, "summary")))

    def on_branches(self, parts: list[Part]) -> list[Part]:
        """Give each part the branch of its record, or else that of the part before it."""
        placed = []
        branch = self.branch
        for part in parts:
            branch = self.branches.get(part.origin.partition(":")[0], branch)
            placed.append(replace(part, code=CodeState(branch=branch)))
        return placed

    def title(self, parts: list[Part], uuids: set[str]) -> str:
        # A summary whose last message isn't in this file describes another session.
        summaries = [text for leaf, text in reversed(self.summaries) if not leaf or leaf in uuids or not parts]
        given = next(filter(str.strip, (self.ai_title, *summaries)), "")
        title = " ".join(self.custom_title.split()) or base.title(given, parts)
        return title if title.strip("…") else f"Claude Code session {self.id}"


@dataclass(frozen=True, slots=True)
class Call:
    """A call of Erstwhile's `remember`, with the turn in which it was made."""

    session: str
    turn: str  # the id of the prompt that began it
    branch: str
    directory: str
    at: int | None
    made: str = ""  # the id of a change or a proposal


def _describes_sub_agent(file: File) -> bool:
    return file.path.parent.name == "subagents" and file.path.match("agent-*.meta.json")


def recognises(file: File) -> bool:
    if _describes_sub_agent(file):
        return True
    if file.head_bytes.startswith(b'{"parentUuid":'):  # even while the first line is being written
        return True
    return any(_is_transcript_record(record) for record in json_stream.first_records(file))


class Transcript:
    """What the records of a transcript have said so far: its session, its dialogue and its calls of `remember`."""

    def __init__(self, file: File) -> None:
        self.skipped: Counter[str] = Counter()
        self.session = Session(printable(file.path.stem))
        self.dialogue = Dialogue(self.skipped)
        self.calls: list[Call] = []  # one for each change or proposal that was made
        self._file = file
        self._asked: dict[str, Call] = {}

    def add(self, record: JsonObject) -> None:
        self.session.add(record)
        self.dialogue.add(record)
        for block in blocks(object_at(record, "message").get("content")):
            if block.get("type") == "tool_use" and _TOOL.fullmatch(text_at(block, "name")):
                self._asked[text_at(block, "id")] = Call(
                    session=text_at(record, "sessionId"),
                    turn=self.dialogue.last_prompt,
                    branch=text_at(record, "gitBranch"),
                    directory=text_at(record, "cwd"),
                    at=time_at(record, "timestamp"),
                )
            elif block.get("type") == "tool_result":
                call = self._asked.pop(text_at(block, "tool_use_id"), None)
                if call:
                    self.calls += [replace(call, made=id) for id in _made(block)]

    def carried(self) -> object:
        """Return, for comparison, all that the turns so far hand on to a new one, apart from their records' ids."""
        session = self.session
        place = (session.recorded_id, session.directory, session.branch)
        titles = (session.custom_title, session.ai_title, len(session.summaries))
        return place, titles, dict(self._asked), self.dialogue.carried()

    def finish(self) -> SourceText:
        """Return the session as a source."""
        session = self.session
        skipped = self.skipped
        parts = session.on_branches(self.dialogue.finish())
        if is_dream(parts):
            skipped = Counter({"dream's own run": len(parts)})
            parts = []
        return SourceText(
            origin=f"claude-code:{session.id}",
            type="conversation",
            title=session.title(parts, self.dialogue.seen),
            parts=parts,
            at=next((part.at for part in parts if part.at is not None), None),
            publisher="Claude Code",
            directory=session.directory,
            fields={"session": session.id, "branch": session.branch, "path": self._file.name},
            skipped=dict(skipped),
        )


def read(file: File) -> Iterator[SourceText]:
    if not _describes_sub_agent(file):
        yield _read_whole(file).finish()


def remember_calls(file: File) -> list[Call]:
    """Return a call for each change or proposal that `remember` made in a transcript."""
    if not any("erstwhile__remember" in line for line in file.lines() if line):
        return []
    return _read_whole(file).calls


def _read_whole(file: File) -> Transcript:
    transcript = Transcript(file)
    for record in json_stream.records(file, transcript.skipped):
        transcript.add(record)
    return transcript


def begins_turn(record: JsonObject) -> bool:
    """Say whether the record is a new request of the person's, and not a tool's result or a program's."""
    if record.get("type") != "user" or is_injected(record):
        return False
    content = blocks(object_at(record, "message").get("content"))
    return not any(block.get("type") == "tool_result" for block in content)


def _is_transcript_record(record: json_stream.JsonObject) -> bool:
    kind = json_stream.text_at(record, "type")
    if kind in ("user", "assistant") and not json_stream.object_at(record, "message"):
        return False
    return _RECORD_KEYS.get(kind) in record


def _made(result: JsonObject) -> list[str]:
    """Return the ids of the changes and proposals that a tool's result names."""
    text = "".join(text_at(block, "text") for block in blocks(result.get("content")))
    return [] if result.get("is_error") else _MADE.findall(text)
