"""A session's digest: what it changed, what it left open and how it ended. It is derived from the steps on read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from erstwhile.model.code.anchors import CodeChange
from erstwhile.model.code.labels import code_words, named_in
from erstwhile.model.records import Passage, Record
from erstwhile.model.replies import ReplyRecord, headline
from erstwhile.model.steps import Commit, files_in
from erstwhile.recall.hits import PassageHit, trust_labels
from erstwhile.recall.state.code_changes import code_changes, preload_code
from erstwhile.recall.state.trust import ASSISTANTS
from erstwhile.recall.view import View

Ending = Literal["answered", "interrupted", "failed"]

_UNCHECKED = re.compile(r"^[-*] \[ \] (.+)", re.M)
_LINE_CHARS = 120
_SHORT_HASH = 8


@dataclass(frozen=True, slots=True)
class ListedCommit(ReplyRecord):
    """A commit in a line. `id` is its passage's."""

    id: str
    hash: str
    subject: str

    @classmethod
    def of(cls, passage: Passage) -> "ListedCommit":
        commit = Commit.of(passage.text)
        return cls(passage.id, commit.hash[:_SHORT_HASH], headline(commit.message.partition("\n")[0], _LINE_CHARS))


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownDigest(ReplyRecord):
    """A digest as replies show it. The counts tell how many of each list are left out."""

    branch: str
    ended: Ending
    failure: str  # the command on which it ended, with its error
    files: tuple[str, ...]
    more_files: int | None
    commits: tuple[ListedCommit, ...]
    more_commits: int | None
    open: tuple[str, ...]
    more_open: int | None
    code: tuple[str, ...] = ()  # what happened to the code that its lists name


@dataclass(frozen=True, slots=True, kw_only=True)
class Digest:
    """What a session did. Where a message is several passages, it is given by the first."""

    source: Record
    branch: str
    files: tuple[str, ...] = ()  # the most often changed first
    last_changes: dict[str, Passage] = field(default_factory=dict)  # the last step that changed each file
    commits: tuple[Passage, ...] = ()  # in order
    open: tuple[str, ...] = ()  # the unchecked items of the last to-do list
    ended: Ending = "answered"
    ended_at: int = 0
    last: dict[str, Passage] = field(default_factory=dict)  # of each kind of step, and "prompt" and "answer"

    @property
    def failure(self) -> Passage | None:
        """The failing command on which the session ended, if it did."""
        return self.last["command"] if self.ended == "failed" else None

    def labels(self, view: View) -> tuple[str, ...]:
        """Return the labels of a reply that shows the digest. An error's text came from outside."""
        if self.failure:
            return PassageHit.of(view, self.failure).labels
        return trust_labels(view, self.source)

    def listed_steps(self, most: int) -> list[Passage]:
        """Return the steps that the first `most` files and open items are taken from."""
        steps = [self.last_changes[path] for path in self.files[:most]]
        if self.open:
            steps.append(self.last["todo"])
        return steps

    def code_changes(self, view: View, most: int) -> list[CodeChange]:
        """Return what happened to the code that the first `most` files and open items name."""
        steps = self.listed_steps(most)
        preload_code(view, steps)
        lists = "\n".join([*self.files[:most], *self.open[:most]])
        return named_in(lists, [change for step in steps for change in code_changes(view, step)])

    def shown(self, most: int, changes: Sequence[CodeChange] = ()) -> ShownDigest:
        """Return the digest for a reply, with at most `most` items in each list, and what happened to their code."""
        return ShownDigest(
            branch=self.branch,
            ended=self.ended,
            failure=headline(self.failure.text, 2 * _LINE_CHARS) if self.failure else "",
            files=self.files[:most],
            more_files=len(self.files[most:]) or None,
            commits=tuple(map(ListedCommit.of, self.commits[-most:])),
            more_commits=len(self.commits[:-most]) or None,
            open=tuple(headline(item, _LINE_CHARS) for item in self.open[:most]),
            more_open=len(self.open[most:]) or None,
            code=code_words(changes),
        )


def digests_of(view: View, sources: Iterable[Record]) -> dict[str, Digest]:
    """Return the digest of each conversation by its id, in one statement."""
    by_id = {source.id: source for source in sources}
    if not by_id:
        return {}
    landmarks = defaultdict(list)
    for passage in view.tables.sessions.landmarks(view.position, list(by_id)):
        landmarks[passage.record].append(passage)
    return {id: _digest(source, landmarks[id]) for id, source in by_id.items()}


def is_session(record: Record) -> bool:
    """Tell whether a record is the conversation of a coding client."""
    return record.kind == "source" and record.type == "conversation" and "session" in record.fields


def is_prompt(passage: Passage) -> bool:
    """Tell whether a passage of a conversation is a message from anyone but the assistant."""
    return not passage.step and passage.speaker.lower() not in ASSISTANTS


def _digest(source: Record, landmarks: list[Passage]) -> Digest:
    last: dict[str, Passage] = {}
    changes: dict[str, int] = defaultdict(int)
    last_changes: dict[str, Passage] = {}
    for passage in landmarks:
        if passage.piece:
            continue
        last[passage.step or ("prompt" if is_prompt(passage) else "answer")] = passage
        if passage.step == "files":
            for change in files_in(passage.text):
                changes[change.path] += 1
                last_changes[change.path] = passage
    return Digest(
        source=source,
        branch=str(source.fields.get("branch", "")),
        files=tuple(sorted(changes, key=lambda path: -changes[path])),
        last_changes=last_changes,
        commits=tuple(passage for passage in landmarks if passage.step == "commit"),
        open=_open_items(landmarks, last.get("todo")),
        ended=_ending(last),
        ended_at=max((passage.at for passage in landmarks if passage.at is not None), default=source.at),
        last=last,
    )


def _open_items(landmarks: list[Passage], todo: Passage | None) -> tuple[str, ...]:
    if todo is None:
        return ()
    pieces = [passage.text for passage in landmarks if passage.step == "todo" and passage.ordinal >= todo.ordinal]
    return tuple(_UNCHECKED.findall("".join(pieces)))


def _ending(last: dict[str, Passage]) -> Ending:
    """Return how a session ended: with an answer, or without one, and then whether its last command had failed."""
    ordinals = {name: passage.ordinal for name, passage in last.items()}
    answered_at = ordinals.get("answer", -1)
    asked_at = ordinals.get("prompt", -1)
    ran_at = ordinals.get("command", -1)
    if answered_at >= max(asked_at, ran_at, ordinals.get("rejection", -1)):
        return "answered"
    if ran_at > max(asked_at, answered_at) and last["command"].outcome == "failed":
        return "failed"
    return "interrupted"
