"""A checkout, as the rest of the program sees it: it says what became of the code that a statement names."""

import platform
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

from erstwhile.model.code.anchors import ChangedLines, CodeChange, CodeName, CodeState, Statement
from erstwhile.model.code.names import names_in
from erstwhile.model.code.sought import MOST_NAMES, Sought, digest_of, readings_of, sought_in
from erstwhile.model.identity import digest
from erstwhile.system import clock
from erstwhile.system.background import Task
from erstwhile.system.code.examination import Examination, Target, Verdict
from erstwhile.system.code.origins import Timeline
from erstwhile.system.code.places import Code, Commits
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.reports import lines_of
from erstwhile.system.code.repository import GitRepository, open_repository, root_of
from erstwhile.system.code.verdicts import Verdicts, work_under
from erstwhile.system.code.working_tree import WorkingSnapshot

_MOST_OPEN = 16
_MOST_PLAIN = 20_000
_MOST_CHANGED_FILES = 50  # in which a quote is looked for
_LONGEST_QUOTE = 2_000
_STATE_SECONDS = 1.0  # that a write waits, after which its names are anchored by its time
_RECALL_SECONDS = 0.05  # that even an impatient caller waits for what is known already
_FAILURES = (CannotTell, OSError)

Changes = tuple[CodeChange, ...]

_opened: dict[tuple[Path, Path], "Checkout"] = {}
_opening = threading.Lock()


@dataclass(slots=True)
class _Progress:
    """How far one call's checks have come, by each statement's place in the call."""

    results: list[Changes | None]
    interim: dict[int, Changes] = field(default_factory=dict)
    recalled: threading.Event = field(default_factory=threading.Event)  # what was known already is filled in
    outlined: threading.Event = field(default_factory=threading.Event)  # each has a result or an interim one

    def so_far(self) -> list[Changes | None]:
        """An interim answer that found nothing leaves its statement unchecked."""
        return [
            (self.interim.get(place) or None) if changes is None else changes
            for place, changes in enumerate(self.results)
        ]


class Checkout:
    """One working tree of a repository. Where there is no telling, it reports nothing, and never raises."""

    def __init__(self, repository: GitRepository) -> None:
        self.root = repository.root
        self._repository = repository
        self._commits = Commits(repository)
        self._worktree = digest("worktree", platform.node(), str(self.root))
        self._timeline = lru_cache(32)(lambda tip: Timeline(repository.history, tip))
        # These know a statement by its hash, so that they keep no text which may be erased.
        self._plain: set[int] = set()  # the statements that name no code
        self._verdicts = Verdicts(repository)
        self._examining: WeakValueDictionary[int, threading.Lock] = WeakValueDictionary()

    def warm(self) -> None:
        """Start indexing in the background."""
        with suppress(*_FAILURES):
            self._repository.prepare()

    def close(self) -> None:
        """Stop git's process, which starts again if the checkout is still used."""
        self._repository.close()

    def state_for(self, texts: Iterable[str]) -> CodeState:
        """Return how the checkout stands now, to be stored beside these texts."""
        try:
            head = self._repository.head()
        except _FAILURES:
            return CodeState()
        states = [CodeState(commit=head.commit, branch=head.branch)]
        said = list(texts)
        names = [name for text in said for name in names_in(text)[:MOST_NAMES]]
        if names:
            Task("code state", lambda: states.append(self._with_work(states[0], names, said))).wait(_STATE_SECONDS)
        return states[-1]

    def changes(
        self,
        statements: Sequence[Statement],
        *,
        at: int | None = None,
        patience: float | None = None,
        overtime: float | None = None,
    ) -> list[Changes | None]:
        """Return what changed for each statement, in the working tree or by the time `at`.

        One that isn't finished within `patience` seconds gets None, and is finished in the background. With
        `overtime`, one that a commit or a switch has outdated gets what is known so far, and any other is waited for
        that much longer.
        """
        progress = _Progress([() if self._is_plain(statement) else None for statement in statements])
        if None not in progress.results:
            return progress.results
        if patience is None:
            self._fill(progress, statements, at)
            return progress.results
        deadline = time.monotonic() + patience
        task = Task("code check", lambda: self._fill(progress, statements, at))
        progress.recalled.wait(max(patience, _RECALL_SECONDS) + (overtime or 0))
        task.wait(max(deadline - time.monotonic(), 0))
        if overtime is None:
            return list(progress.results)
        progress.outlined.wait(max(deadline + overtime - time.monotonic(), 0))
        return progress.so_far()

    def lines(self, statement: Statement, change: CodeChange) -> ChangedLines | None:
        """Return the lines that a statement was about, beside today's."""
        with suppress(*_FAILURES):
            target = self._target(None, statement.said_at)
            for finding in self._verdict(statement, sought_in(statement), target).findings:
                trail = finding.trail
                if trail and trail.commit and (finding.change.kind, finding.change.name) == (change.kind, change.name):
                    then = self._commits.at(trail.commit)
                    return lines_of(trail, then, Code(target.snapshot, self.root))
        return None

    def _with_work(self, state: CodeState, names: list[CodeName], texts: list[str]) -> CodeState:
        """Add the names that stand only in uncommitted work, and those that it removed."""
        uncommitted: set[str] = set()
        withdrawn: set[str] = set()
        try:
            working = self._repository.working(since=clock.now())
            changed = working.changed_paths()
            today = Code(working, self.root)
            committed = self._commits.at(state.commit)
            readings = {reading for name in names for reading in readings_of(name)} if changed else set()
            # Any text may be a quote from a file that another names.
            paths = {path for name in readings if name.kind == "path" for path in today.paths_named(name.text)}
            for path in sorted(paths.intersection(changed))[:_MOST_CHANGED_FILES]:
                readings |= {
                    CodeName(kind="quote", text=text, path=path) for text in texts if len(text) < _LONGEST_QUOTE
                }
        except _FAILURES:
            return state
        for name in readings:
            with suppress(*_FAILURES):
                stands = bool(today.find(name))
                if stands != bool(committed.find(name)):
                    (uncommitted if stands else withdrawn).add(digest_of(name))
        return replace(
            state, uncommitted=tuple(sorted(uncommitted)), withdrawn=tuple(sorted(withdrawn)), worktree=self._worktree
        )

    def _is_plain(self, statement: Statement) -> bool:
        return hash(statement) in self._plain

    def _fill(self, progress: _Progress, statements: Sequence[Statement], at: int | None) -> None:
        """Fill in first what is known already, and last what has an interim answer."""
        results = progress.results
        try:
            target = self._target(at, max(map(_scan_needed_at, statements)))
            unknown = {}
            for place, statement in enumerate(statements):
                if results[place] is None:
                    results[place] = self._known(statement, target, at)
                if results[place] is None:
                    sought = self._sought_in(statement)
                    if sought:
                        unknown[place] = sought
                    else:
                        results[place] = ()
            for place in unknown:
                interim = self._verdicts.interim(statements[place], target)
                if interim is not None:
                    progress.interim[place] = interim
            progress.recalled.set()
            for place in sorted(unknown, key=lambda place: place in progress.interim):
                if place in progress.interim:
                    progress.outlined.set()
                try:
                    results[place] = _changes_in(self._verdict(statements[place], unknown[place], target))
                except _FAILURES:
                    results[place] = ()
        except _FAILURES:
            results[:] = [changes or () for changes in results]
        finally:
            progress.recalled.set()
            progress.outlined.set()

    def _target(self, at: int | None, last_said_at: int) -> Target:
        """Return the code as of a time, or a working tree that is no older than the last thing said."""
        head = self._repository.head()
        if self._repository.is_shallow or not head.commit:
            raise CannotTell("There is no whole history to ask.")
        if at is None or at >= clock.now():
            working = self._repository.working(since=min(last_said_at, clock.now()))
            return Target(working, head.commit, head.branch, self._timeline, self._worktree)
        tip = self._repository.history.commit_at(at, head.commit)
        if not tip:
            raise CannotTell("There was no code yet.")
        return Target(self._repository.at(tip), tip, head.branch, self._timeline)

    def _known(self, statement: Statement, target: Target, at: int | None) -> Changes | None:
        """Return a statement's changes if they take no look at the history."""
        if at is not None and at < statement.said_at:
            return ()  # what it names may not have been written yet
        verdict = self._verdicts.holding(statement, target)
        return _changes_in(verdict) if verdict else None

    def _sought_in(self, statement: Statement) -> list[Sought]:
        """Return what a statement names, and note it if that is nothing."""
        sought = sought_in(statement)
        if not sought:
            if len(self._plain) > _MOST_PLAIN:
                self._plain.clear()
            self._plain.add(hash(statement))
        return sought

    def _verdict(self, statement: Statement, sought: list[Sought], target: Target) -> Verdict:
        with self._examining.setdefault(hash(statement), threading.Lock()):
            verdict = self._verdicts.holding(statement, target)
            if verdict:
                return verdict
            rescans = _rescans(target)
            verdict = Examination(self._repository, self._commits, target, statement).verdict(sought)
            work = None
            if rescans == _rescans(target):  # or a name was sought in other work than there is now
                with suppress(*_FAILURES):
                    work = work_under(verdict, target)
            self._verdicts.keep(statement, target, verdict, work)
            return verdict


def _rescans(target: Target) -> int:
    return target.snapshot.rescans if isinstance(target.snapshot, WorkingSnapshot) else 0


def _scan_needed_at(statement: Statement) -> int:
    """Return the time of a statement that may name uncommitted work, and 0 for one that is known not to."""
    is_committed = statement.state.worktree and not statement.state.uncommitted
    return 0 if is_committed else statement.said_at


def _changes_in(verdict: Verdict) -> Changes:
    return tuple(finding.change for finding in verdict.findings)


def open_checkout(folder: Path, home: Path) -> Checkout | None:
    """Return the checkout that holds a folder, if any: one for each process. Its index is kept in `home`."""
    root = root_of(folder)
    if not root:
        return None
    with _opening:
        checkout = _opened.pop((root, home), None)
        if not checkout:
            repository = open_repository(root, home / "cache" / "code")
            if not repository:
                return None
            checkout = Checkout(repository)
        _opened[root, home] = checkout  # last, as the most recently used
        if len(_opened) > _MOST_OPEN:
            _opened.pop(next(iter(_opened))).close()
        return checkout
