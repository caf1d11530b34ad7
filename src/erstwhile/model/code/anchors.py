"""The records that pass between a memory and a checkout: what was said about code, and how that code changed."""

from dataclasses import dataclass
from typing import Literal

NameKind = Literal["path", "identifier", "command", "literal", "value", "quote"]
# What is `missing` no longer stands where it did, and there was no time to find out what became of it.
ChangeKind = Literal["gone", "renamed", "moved", "value", "unmerged", "missing"]


@dataclass(frozen=True, slots=True, kw_only=True)
class CodeName:
    """Something in a text that may stand in a repository. Only the repository can tell whether it does."""

    kind: NameKind
    text: str  # as it would stand in the code: `parse_timestamp`, without brackets or backticks
    start: int = 0  # where it stands in the remembered text
    owner: str = ""  # of a value: the name that has it. Of a command: its runner, such as `make`
    path: str = ""  # the file that the text says it is in
    is_story: bool = False  # the text tells of what once happened to it, and so doesn't say that it is there


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """The place in a repository that an assertion gives as its ground."""

    path: str = ""
    quote: str = ""
    commit: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class CodeState:
    """How a checkout stood when something was said in it. Imported history may know only the branch, or nothing."""

    commit: str = ""
    branch: str = ""
    uncommitted: tuple[str, ...] = ()  # digests of the text's names that stood only in uncommitted work
    withdrawn: tuple[str, ...] = ()  # digests of those that uncommitted work had removed
    worktree: str = ""  # a digest of the working tree's place, if the two lists above were taken from it


@dataclass(frozen=True, slots=True, kw_only=True)
class Statement:
    """A text, with all that is needed to check it against any checkout of its repository."""

    text: str
    said_at: int
    state: CodeState = CodeState()
    evidence: tuple[Evidence, ...] = ()
    names: tuple[CodeName, ...] | None = None  # where they were read from a whole document, and not from the text


@dataclass(frozen=True, slots=True, kw_only=True)
class CodeChange:
    """What happened to one thing that a statement names."""

    kind: ChangeKind
    name: str  # of `unmerged`: the branch
    now: str = ""  # the new name, place or value
    old_value: str = ""
    path: str = ""  # where it stood
    commit: str = ""  # empty while the change is uncommitted
    at: int | None = None  # the commit's time
    name_kind: NameKind = "identifier"
    new_path: str = ""  # where it stands now, if it does
    has_namesake: bool = False  # of what is gone from its file: the word still stands in another


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangedLines:
    """The lines that a statement was about, beside today's. Both are scrubbed."""

    old_path: str
    old_first_line: int
    old: tuple[str, ...]
    new_path: str
    new_first_line: int
    new: tuple[str, ...]
