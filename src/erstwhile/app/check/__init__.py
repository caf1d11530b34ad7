"""Checks the files that people keep by hand against the code. It uses no memory, and leaves nothing behind."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from erstwhile.app.check.dating import Dating
from erstwhile.app.check.finding import find_documents, read_document
from erstwhile.model.code.anchors import CodeChange, CodeState, Statement
from erstwhile.model.code.documents import Mention, mentions_by_line, words_of
from erstwhile.model.code.wording import describe
from erstwhile.model.errors import NotFound, Refused
from erstwhile.model.replies import ALWAYS_SHOWN, ReplyRecord, shorten
from erstwhile.model.secrets import scrub
from erstwhile.model.time.dates import day
from erstwhile.system.code.checkout import Checkout
from erstwhile.system.code.objects import Commit
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.repository import GitRepository, open_repository

_SHOWN_CHARS = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class StaleLine(ReplyRecord):
    """One thing that a line names, and that has changed since the line was written."""

    file: str  # from the folder that the command runs in
    line: int
    text: str
    what: str
    kind: str
    name: str
    now: str
    commit: str  # the one that changed the code; none while that is uncommitted
    written: str  # the day since which the document has said this


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckReport(ReplyRecord):
    """What `check` found. It is not `complete` if there are lines of which it can't tell, and `warning` says why."""

    files: list[str] = field(metadata=ALWAYS_SHOWN)
    stale: list[StaleLine] = field(metadata=ALWAYS_SHOWN)
    complete: bool = field(metadata=ALWAYS_SHOWN)
    warning: str = ""


class _Changed(NamedTuple):
    mention: Mention
    written: Commit
    change: CodeChange


def check_documents(given: Sequence[Path]) -> CheckReport:
    """Check the given files and folders, or else the hand-kept files of the repository that the process is in."""
    for place in given:
        if not os.path.exists(place):  # noqa: PTH110 - pathlib's raises on a name that is too long
            raise NotFound(f"There is no file {place}. Check its spelling, and the folder that you are in.")
    folder = given[0].resolve() if given else Path.cwd()
    if not folder.is_dir():
        folder = folder.parent
    with TemporaryDirectory(prefix="erstwhile-check-", ignore_cleanup_errors=True) as cache:
        repository = open_repository(folder, Path(cache))
        if not repository:
            raise Refused(
                f"{folder} is not in a repository that git can read, and lines are dated by their history. "
                "Run this in a clone, where `git status` works."
            )
        with closing(repository):
            return _check(repository, given)


def _check(repository: GitRepository, given: Sequence[Path]) -> CheckReport:
    paths = find_documents(repository, given)
    if not paths:
        warning = "Found no AGENTS.md, CLAUDE.md, rules, README or docs. Name the files to check."
        return CheckReport(files=[], stale=[], complete=True, warning=warning)
    head = repository.head().commit
    dating = Dating(repository, head)
    checkout = Checkout(repository)
    has_history = bool(head) and not repository.is_shallow
    stale = []
    doubts = _doubts_about(repository, head)
    for path in paths:
        try:
            text = read_document(repository.root / path)
            if has_history:
                changed = _changed(checkout, dating, path, text)
                stale += _stale_lines(repository.root / path, text, changed)
        except CannotTell as error:
            doubts.append(f"Can't tell about {path}: {error}")
        except Refused as error:
            if given:
                raise
            doubts.append(str(error))
    files = [_shown_path(repository.root / path) for path in paths]
    return CheckReport(files=files, stale=stale, complete=not doubts, warning="\n".join(doubts))


def _doubts_about(repository: GitRepository, head: str) -> list[str]:
    """Say what keeps this clone from telling how its code changed."""
    if not head:
        return ["Nothing is committed yet, so no line can be dated."]
    if repository.is_shallow:
        return [
            "This is a shallow clone, which lacks the history that lines are dated by. "
            "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
        ]
    if repository.git.run("config", "--get-regexp", r"^remote\..*\.promisor$", "true", may_find_nothing=True):
        return ["This is a partial clone, so changes in files that it lacks are missed. Clone it without --filter."]
    return []


def _dated(dating: Dating, path: str, text: str) -> list[tuple[Mention, Commit]]:
    """Pair each mention with the commit that brought its words, and with that of its whole line, if it is another.

    The second is for a line that was written before its code, and edited since.
    """
    mentions = mentions_by_line(text)
    line_words = {line: words_of(line) for line in {mention.text for mention in mentions}}
    dates = dating.first_said(path, {mention.context for mention in mentions} | set(line_words.values()))
    dated = []
    for mention in mentions:
        phrases = (mention.context, line_words[mention.text])
        commits = dict.fromkeys(dates[phrase] for phrase in phrases if phrase in dates)
        dated += [(mention, commit) for commit in commits]
    return dated


def _changed(checkout: Checkout, dating: Dating, path: str, text: str) -> list[_Changed]:
    """Return what changed of all that a document names, once for each name on a line."""
    dated = _dated(dating, path, text)
    statements = [
        Statement(text=mention.text, said_at=commit.at, state=CodeState(commit=commit.id), names=(mention.name,))
        for mention, commit in dated
    ]
    found: dict[tuple[int, str], _Changed] = {}
    for (mention, commit), changes in zip(dated, checkout.changes(statements), strict=True):
        for change in changes or ():
            found.setdefault((mention.line, change.name), _Changed(mention, commit, change))
    return list(found.values())


def _stale_lines(file: Path, text: str, found: list[_Changed]) -> list[StaleLine]:
    if not found:
        return []
    shown = _shown_lines(text)
    return [
        StaleLine(
            file=_shown_path(file),
            line=mention.line,
            text=shorten(shown[mention.line - 1].strip(), _SHOWN_CHARS),
            what=scrub(describe(change)).text,
            kind=change.kind,
            name=scrub(change.name).text,
            now=scrub(change.now).text,
            commit=change.commit,
            written=day(commit.at),
        )
        for mention, commit, change in found
    ]


def _shown_lines(text: str) -> list[str]:
    """Return a document's lines, with each left empty that holds a secret or private text, or a part of one."""
    kept = set(scrub(text).text.split("\n"))
    return [line if line in kept else "" for line in text.split("\n")]


def _shown_path(file: Path) -> str:
    """Return a path from the current folder, which a terminal or an editor can follow."""
    try:
        return Path(os.path.relpath(file)).as_posix()
    except ValueError:  # on another drive
        return file.as_posix()
