"""The text of a coding session's steps, as readers write it and as reads take it apart.

A step is a passage whose `step` says what it is. All that it holds stands in its text, so that scrubbing, searching
and erasing treat it like any other passage.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

FileAction = Literal["created", "edited", "deleted"]

_PROMPT = "$ "
_ERROR_MARK = "\n! "
_COMMIT_MARK = "commit "
_UNCHECKED = "- [ ] "


@dataclass(frozen=True, slots=True)
class Command:
    """A command that was run, with the first lines of its error if it failed."""

    line: str
    errors: tuple[str, ...] = ()

    def as_text(self) -> str:
        return _ERROR_MARK.join([_PROMPT + self.line, *self.errors])

    @classmethod
    def of(cls, text: str) -> "Command":
        line, *errors = text.removeprefix(_PROMPT).split(_ERROR_MARK)
        return cls(line, tuple(errors))


@dataclass(frozen=True, slots=True)
class FileChange:
    """What was done to a file. Its path counts from the repository's root, where it lies in one."""

    action: FileAction
    path: str


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit that was made. Its hash is empty where the transcript doesn't give it."""

    hash: str
    message: str

    def as_text(self) -> str:
        return f"{_COMMIT_MARK}{self.hash}: {self.message}"

    @classmethod
    def of(cls, text: str) -> "Commit":
        hash, _, message = text.removeprefix(_COMMIT_MARK).partition(": ")
        return cls(hash, message)


def files_as_text(changes: Iterable[FileChange]) -> str:
    """Return the text of a `files` step: a line for each file."""
    return "\n".join(f"{change.action} {change.path}" for change in changes)


def files_in(text: str) -> list[FileChange]:
    """Return the changes that the lines of a `files` step list."""
    changes = []
    for line in text.splitlines():
        for action in get_args(FileAction):
            if line.startswith(f"{action} "):
                changes.append(FileChange(action, line.removeprefix(f"{action} ")))
    return changes


def open_entries(text: str) -> list[str]:
    """Return the unchecked entries of a `todo` step."""
    return [line.removeprefix(_UNCHECKED) for line in text.splitlines() if line.startswith(_UNCHECKED)]


def checked_text(text: str, step: str, outcome: str) -> str:
    """Return the part of a passage that says what stood in the code. A failed command and a deletion don't."""
    if step == "command":
        return "" if outcome == "failed" else f"`{Command.of(text).line}`"
    if step == "files":
        return "\n".join(f"`{change.path}`" for change in files_in(text) if change.action != "deleted")
    return text
