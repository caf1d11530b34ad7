"""Builds a session's source from its prompts, replies and calls, in the order in which a reader meets them."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

from erstwhile.files.readers.chats import base, calls
from erstwhile.files.readers.chats.calls import Call
from erstwhile.files.readers.chats.claude_code_prompts import take_wrappers
from erstwhile.files.readers.chats.work import Event, Work
from erstwhile.files.readers.file import File
from erstwhile.model.code.anchors import CodeState
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part, SourceText, is_dream

# Tags around what a hook or a client adds to a prompt. After a backtick, the person is talking about the tag.
_ADDED = re.compile(
    r"(?<!`)<([a-z-]+-hook|hook_context|session_context|state_snapshot|qwen:[a-z-]+|system[-_]reminder"
    r"|system_notification|current_datetime|environment_details|attached_files|additional_data|user_info"
    r"|skill-context|task-notification|mode_notice)(?: [^<>]*+)?>"
)


@dataclass
class Session:
    """One session of a client.

    A prompt is known by its id, or else by its text. All else is known by its turn and its content. So origins hold
    where a client records no ids, rewrites its file, or keeps one session in two formats.
    """

    client: str
    publisher: str
    id: str
    directory: str = ""  # where it began
    branch: str = ""
    skipped: Counter[str] = field(default_factory=Counter)
    _work: Work = field(init=False)
    _turn: str = ""
    _seen: Counter[str] = field(default_factory=Counter)
    _pending: list[Part] = field(default_factory=list)  # the assistant's text since its last call
    _folder: str = ""
    _visited: dict[str, dict[str, None]] = field(default_factory=dict)  # the folders of each turn
    _turns: list[str] = field(default_factory=list)  # each part's turn, in the parts' order

    def __post_init__(self) -> None:
        self._work = Work(self.skipped)
        self._work.begin_in(self.directory)
        self._turn = f"{self.client}:{self.id}"
        self._folder = self.directory

    def move_to(self, folder: str) -> None:
        """Note the folder in which the session goes on."""
        self._folder = folder or self._folder
        self.directory = self.directory or folder
        self._work.begin_in(self.directory)

    def prompt(self, text: str, at: int | None, id: str = "", *, is_mid_turn: bool = False) -> None:
        """Begin a turn with what the person typed. Text that only a program wrote begins none."""
        typed = self.typed(text)
        if not typed:
            return
        self.end_turn()
        session = f"{self.client}:{self.id}"
        self._turn = base.message_origin(session, id) if id else self._origin(session, typed)
        self._work.prompt(Part(typed, id or self._turn[:12], "user", at, self._turn), is_mid_turn=is_mid_turn)
        self._visit(self._folder)

    def reply(self, text: str, at: int | None) -> None:
        """Add what the assistant said. It is an answer, unless a call follows in the same turn."""
        if text.strip():
            self._pending.append(self._part("assistant", text.strip(), at))
            self._visit(self._folder)

    def call(self, call: Call, at: int | None) -> None:
        """Add the steps of a call, and what the person typed if they refused it."""
        self.narrate()
        self.skipped["tool call"] += 1
        subject = call.line or " ".join(change.path for change in call.changes())
        event = Event(self._origin(self._turn, call.kind, subject), at, self._folder)
        if call.folder:
            event = replace(event, folder=event.path_to(call.folder))
        if self._folder:
            self._visit(event.folder)
        calls.report(self._work, event, call)
        remark = self.typed(call.remark)
        if remark:
            if call.kind != "plan":
                self._work.refused(event, call.action(self._work.root))
            self._work.rejection(self._part("user", remark, at))

    def narrate(self) -> None:
        """Take the text since the last call for narration, since the turn goes on."""
        for part in self._pending:
            self._work.narration(part)
        self._pending.clear()

    def end_turn(self) -> None:
        """Take the text since the last call for the turn's answer."""
        self._work.end_turn()
        self._work.parts += self._pending
        self._pending.clear()
        self._turns += [self._turn] * (len(self._work.parts) - len(self._turns))

    def source(self, file: File, title: str = "", *, is_subagent: bool = False, remote: str = "") -> SourceText:
        """Return the session as a source. A sub-agent's has no parts, since its prompts are not the person's."""
        self.end_turn()
        folders = {turn: self._folders(turn) for turn in set(self._turns)}
        code = CodeState(branch=self.branch)
        placed = zip(self._work.parts, self._turns, strict=True)
        parts = [replace(part, folders=folders[turn], code=code) for part, turn in placed]
        skipped = dict(self.skipped)
        if is_subagent or is_dream(parts):
            skipped = {"sub-agent" if is_subagent else "dream's own run": len(parts)}
            parts = []
        return SourceText(
            origin=f"{self.client}:{self.id}",
            type="conversation",
            title=base.title(title, parts) or f"{self.publisher} session {self.id}",
            parts=parts,
            at=next((part.at for part in parts if part.at is not None), None),
            publisher=self.publisher,
            directory=self.directory,
            fields={"session": self.id, "branch": self.branch, "path": file.name},
            skipped=skipped,
            remote=remote,
            lacks_folder=not self.directory,
        )

    def typed(self, text: str) -> str:
        """Return a text without what a hook or the client added to it."""
        typed, added = take_wrappers(text, _ADDED)
        if added:
            self.skipped["injected context"] += 1
        return typed

    def _visit(self, folder: str) -> None:
        if folder:
            self._visited.setdefault(self._turn, {})[folder] = None

    def _folders(self, turn: str) -> tuple[str, ...]:
        """Return where a turn worked. It counts as answered where it was asked."""
        visited = list(self._visited.get(turn, ()))
        return (*visited, *visited[:1])

    def _part(self, speaker: str, text: str, at: int | None) -> Part:
        origin = self._origin(self._turn, speaker, text)
        return Part(text, origin[:12], speaker, at, origin)

    def _origin(self, *content: str) -> str:
        """Return an origin from content, and from how often that content has come before."""
        key = digest(*content)
        self._seen[key] += 1
        return digest(key, str(self._seen[key]))


def within(tag: str, text: str) -> str:
    """Return what stands between a tag's first opening and its last closing."""
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()
