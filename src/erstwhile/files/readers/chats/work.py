"""Builds a coding session's steps from what its reader reports, whichever client wrote the transcript."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from erstwhile.files.readers.chats.error_lines import error_lines
from erstwhile.files.readers.chats.shell import ShellLine
from erstwhile.model.identity import digest
from erstwhile.model.imports import Part
from erstwhile.model.records import Outcome, StepKind
from erstwhile.model.secrets import scrub
from erstwhile.model.steps import Command, Commit, FileChange, files_as_text
from erstwhile.model.text.passages import PASSAGE_CHARACTERS, shortened
from erstwhile.model.text.private import private_spans, without_private

MAX_STEPS = 600  # of one kind in one turn
MAX_DOCUMENT = 12_000  # characters of a plan or a report
MAX_NOTE = 3_000  # characters of a finding or a to-do list
MAX_COMMAND = 450
MAX_ERROR_LINE = 220
MAX_PATH = 280
MAX_REFUSED = 200

_FILES_PER_STEP = 3  # so many of the longest paths fit in a passage
_MIN_FINDING = 6  # words
_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} ([\da-f]{7,40})\] (.*)", re.MULTILINE)
_TRAILER = re.compile(r"^(?:Co-Authored-By|Signed-off-by|🤖 Generated with).*\n?", re.MULTILINE | re.IGNORECASE)
_TELLING = re.compile(r"command not found|[Pp]ermission denied|^fatal: ")
_CAUSE = re.compile(r"\b(?:because|root cause|(?:bug|problem|issue|cause) (?:is|was))\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s++")
_INTENTION = re.compile(
    r"(?:(?:now|next|first|then|finally|also|ok|okay|so|and|but|good|great|perfect|wait|actually),? ){0,3}"
    r"(?:let me|let's|let us|i'll|i will|i'm going to|i am going to|i (?:also |still )?(?:need|want) to|we need to)\b"
    r"|(?:now|next|first|also|finally),? (?:add|update|run|fix|remove|create|check|write|replace|for)\b"
    r"|(?:now )?i (?:now )?(?:have (?:a|all|the|enough|everything)|understand the)\b[^,:]*$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Event:
    """The place in a transcript that a step comes from."""

    origin: str  # the same at every import, and unique across all files
    at: int | None
    folder: str = ""  # where relative paths start

    def path_to(self, path: str) -> str:
        """Return where a path leads from here, with forward slashes whichever system wrote it."""
        path = path.replace("\\", "/")
        if path[1:3] != ":/":
            path = posixpath.join(self.folder.replace("\\", "/"), path)
        return posixpath.normpath(path)


@dataclass(frozen=True, slots=True)
class Todo:
    """An item of an agent's to-do list."""

    text: str
    is_done: bool


@dataclass
class Work:
    """The parts of a session: its prompts and answers, and the steps between them.

    A reader reports each thing once its result is known. A step depends only on what came before it, so it is the same
    however far the transcript has grown.
    """

    skipped: Counter[str]
    parts: list[Part] = field(default_factory=list)
    root: str = ""  # the folder that paths count from
    _turn: str = ""
    _is_private: bool = False
    _counts: Counter[str] = field(default_factory=Counter)
    _listed: set[FileChange] = field(default_factory=set)  # since the last command
    _todos: tuple[Event, list[Todo]] | None = None

    def begin_in(self, directory: str) -> None:
        """Note where the session began. Paths count from the repository around it, if that is on this machine."""
        if self.root or not directory:
            return
        start = Path(directory)
        folders = [start, *start.parents] if start.is_absolute() and not directory.startswith(("//", "\\\\")) else []
        root = next((str(folder) for folder in folders if os.path.lexists(folder / ".git")), directory)
        self.root = root.replace("\\", "/").rstrip("/") + "/"

    def prompt(self, part: Part, *, is_mid_turn: bool = False) -> None:
        """Begin a turn. One whose prompt has private text keeps no steps, which would be likely to repeat it."""
        self.end_turn()
        self.parts.append(part)
        self._turn = part.origin
        self._is_private = bool(private_spans(part.text)) or (is_mid_turn and self._is_private)
        self._counts.clear()
        self._listed.clear()

    def rejection(self, part: Part) -> None:
        """Add what the person typed on refusing a call or a plan."""
        self.parts.append(replace(part, step="rejection", turn=self._turn))
        self._is_private = self._is_private or bool(private_spans(part.text))

    def refused(self, event: Event, action: str) -> None:
        """Add the call that the person refused. It is a step of its own, since these are not the person's words."""
        self._add("finding", event, bounded(f"Proposed, and turned down: {action}", MAX_REFUSED))

    def end_turn(self) -> None:
        """Add the to-do list as it stands now, if it has changed."""
        if self._todos:
            event, todos = self._todos
            lines = [f"- [{'x' if todo.is_done else ' '}] {' '.join(todo.text.split())}" for todo in todos]
            self._add("todo", event, bounded("\n".join(lines), MAX_NOTE))
        self._todos = None

    def command(self, event: Event, line: str, output: str, *, has_failed: bool) -> None:
        """Add a command that has run, with the files that it changed and the commits that it made."""
        shell = ShellLine(without_private(line))
        errors = []
        if has_failed or not shell.prints_files:
            errors = error_lines(output, has_failed=has_failed, may_quote_files=shell.prints_files)
        if shell.only_looks and not (has_failed and any(map(_TELLING.search, errors))):
            self.skipped["looking around"] += 1
            return
        commits = _commits(shell.commit_messages(), output, has_failed=has_failed or bool(errors))
        if commits and not has_failed:
            errors = []  # a hook's warnings, or the message itself
        outcome: Outcome = "failed" if has_failed or errors else "ok"
        self._add("command", event, _command_text(shell.without_contents(), errors), outcome)
        self._listed.clear()
        if outcome == "ok":
            changes = shell.file_changes()
            self.files(event, [change for change in changes if event.path_to(change.path).startswith(self.root)])
        for number, commit in enumerate(commits):
            self._add("commit", event, bounded(commit.as_text(), PASSAGE_CHARACTERS), number=number)

    def command_without_result(self, event: Event, line: str) -> None:
        """Add a command whose result the client doesn't record. Nothing is inferred from it."""
        shell = ShellLine(without_private(line))
        if shell.only_looks:
            self.skipped["looking around"] += 1
            return
        self._add("command", event, _command_text(shell.without_contents(), []))
        self._listed.clear()

    def files(self, event: Event, changes: Iterable[FileChange]) -> None:
        """Add changes of files. Further edits of a file count only after the next command."""
        new = []
        for change in changes:
            listed = FileChange(change.action, self._path(event, change.path))
            if change.path and listed.path and listed not in self._listed:
                self._listed.add(listed)
                new.append(listed)
        for number, start in enumerate(range(0, len(new), _FILES_PER_STEP)):
            self._add("files", event, files_as_text(new[start : start + _FILES_PER_STEP]), number=number)

    def plan(self, event: Event, text: str) -> None:
        self._add("plan", event, bounded(text, MAX_DOCUMENT))

    def report(self, event: Event, text: str) -> None:
        """Add what a sub-agent reported."""
        self._add("report", event, bounded(text, MAX_DOCUMENT))

    def todos(self, event: Event, todos: list[Todo]) -> None:
        """Note the whole to-do list. Only a turn's last is kept."""
        self._todos = (event, todos)

    def narration(self, part: Part) -> None:
        """Add what the agent said between two calls, if it states a finding and doesn't only announce the next."""
        if not _states_finding(part.text):
            self.skipped["narration"] += 1
        elif self._admits("finding"):
            self.parts.append(replace(part, text=bounded(part.text, MAX_NOTE), step="finding", turn=self._turn))

    def _path(self, event: Event, path: str) -> str:
        path = event.path_to(path).removeprefix(self.root)
        return bounded(" ".join(path.splitlines()), MAX_PATH)

    def _admits(self, kind: StepKind) -> bool:
        self._counts[kind] += 1
        if self._is_private:
            self.skipped["step of a private turn"] += 1
            return False
        if self._counts[kind] > MAX_STEPS:
            self.skipped["step over the limit"] += 1
            return False
        return True

    def _add(self, kind: StepKind, event: Event, text: str, outcome: Outcome = "", number: int = 0) -> None:
        if not text or not self._admits(kind):
            return
        origin = digest(event.origin, kind, str(number))
        self.parts.append(
            Part(
                text,
                locator=origin[:12],
                speaker="subagent" if kind == "report" else "assistant",
                at=event.at,
                origin=f"step:{origin}",
                cuts=() if kind in ("command", "files", "commit") else None,
                step=kind,
                outcome=outcome,
                turn=self._turn,
            )
        )


def bounded(text: str, limit: int) -> str:
    """Return the text within the limit. It is scrubbed before it is cut, since half a secret isn't recognised."""
    text = without_private(text).strip()
    if len(text) <= limit:
        return text
    return shortened(scrub(text).text, limit - 1)


def _command_text(line: str, errors: list[str]) -> str:
    """Return a command's text, with as many of its error lines as fit in one passage."""
    line = bounded(line, MAX_COMMAND).replace("\n! ", "\n ! ")
    kept = [bounded(error, MAX_ERROR_LINE) for error in errors]
    while len(Command(line, tuple(kept)).as_text()) > PASSAGE_CHARACTERS:
        kept.pop()
    return Command(line, tuple(kept)).as_text()


def _commits(messages: list[str], output: str, *, has_failed: bool) -> list[Commit]:
    """Return the commits that Git confirms. A quiet one that didn't fail is known by its message alone."""
    if not messages:
        return []
    commits = []
    for hash, subject in _COMMITTED.findall(without_private(output))[:MAX_STEPS]:
        start = subject.strip()[:30]
        message = next((message for message in messages if message.startswith(start)), subject)
        commits.append(Commit(hash, _TRAILER.sub("", message).strip()))
    if commits or has_failed or "nothing to commit" in output or "no changes added" in output:
        return commits
    return [Commit("", _TRAILER.sub("", message).strip()) for message in messages if message]


def _states_finding(text: str) -> bool:
    statements = [sentence for sentence in _SENTENCE_END.split(text) if not _INTENTION.match(sentence)]
    words = sum(len(sentence.split()) for sentence in statements)
    return words >= _MIN_FINDING or any(map(_CAUSE.search, statements))
