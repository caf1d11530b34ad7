"""Checks one statement: which of its names stood when it was said, and what became of those that no longer do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

from erstwhile.model.code.anchors import CodeChange, CodeName, Statement
from erstwhile.model.code.shapes import is_distinctive
from erstwhile.model.code.sought import Sought, digest_of
from erstwhile.model.secrets import scrub
from erstwhile.model.time.dates import DAY
from erstwhile.system.code.objects import Commit
from erstwhile.system.code.origins import Origins, Timeline
from erstwhile.system.code.places import Code, Commits, Place
from erstwhile.system.code.process import CannotTell
from erstwhile.system.code.reports import Trail, change_of, without_repeats
from erstwhile.system.code.repository import GitRepository
from erstwhile.system.code.snapshots import Snapshot
from erstwhile.system.code.tracing import Step, successor

_FIRST_LOOK_BACK = 60 * DAY
_MOST_STEPS = 12
_MOST_LATER_COMMITS = 1500
_MOST_BRANCH_FILES = 5


@dataclass(frozen=True, slots=True)
class Target:
    """The code that statements are checked against: the working tree, or the commit of an earlier time."""

    snapshot: Snapshot
    tip: str
    branch: str
    timeline: Callable[[str], Timeline]  # of any commit
    worktree: str = ""  # empty for an earlier time


@dataclass(frozen=True, slots=True)
class Finding:
    """A change, and the places that show it."""

    change: CodeChange
    trail: Trail | None = None


@dataclass(slots=True)
class Verdict:
    """What was found of a statement, and what that rests on besides the commit that is checked out."""

    findings: list[Finding] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    missing: list[CodeName] = field(default_factory=list)  # names that stood once, and may be written again
    uncommitted: list[str] | None = None  # the changed files, if they were compared
    standing: list[tuple[CodeName, Place]] = field(default_factory=list)
    has_asked_history: bool = False
    awaited_tip: str | None = None  # of the statement's branch, if a fetch may yet show how the code stood


class Examination:
    """One statement against one target."""

    def __init__(self, repository: GitRepository, commits: Commits, target: Target, statement: Statement) -> None:
        self._repository = repository
        self._commits = commits
        self._history = repository.history
        self._target = target
        self._statement = statement
        self._today = Code(target.snapshot, repository.root)
        self._origins = Origins(statement, repository.history, target.timeline, target.tip)
        self._verdict = Verdict(versions=self._today.versions)

    def verdict(self, sought: list[Sought]) -> Verdict:
        findings = []
        for one in sought:
            try:
                finding = self._examine(one)
            except (CannotTell, OSError):
                continue
            if finding:
                findings.append(finding)
        kept = without_repeats([finding.change for finding in findings])
        self._verdict.findings = [findings[place] for place in kept]
        return self._verdict

    def _examine(self, sought: Sought) -> Finding | None:
        state = self._statement.state
        if digest_of(sought.name) in state.withdrawn:
            return None
        for name in sought.readings:
            if place := self._today.find(name):
                self._verdict.standing.append((name, place))
                return None
            self._verdict.has_asked_history = True
            if digest_of(name) in state.withdrawn:
                continue
            if not self._origins.recorded and (state.commit or state.branch not in ("", self._target.branch)):
                self._verdict.awaited_tip = self._origins.branch_tip
            was_uncommitted = bool({digest_of(name), digest_of(sought.name)} & set(state.uncommitted))
            for commit in self._origins.commits(was_uncommitted=was_uncommitted, is_evidence=sought.is_evidence):
                place = self._commits.find(commit, name)
                if place and not self._commits.at(commit).owns(name, self._statement.text):
                    return None
                if place:
                    self._verdict.missing.append(name)
                    return self._follow(Trail(name, commit, place))
        return self._never_committed(sought.name)

    def _follow(self, trail: Trail) -> Finding | None:
        """Find where the name stood in this checkout's own history, and trace it from there."""
        tip = self._target.tip
        if self._history.is_ancestor(trail.commit, tip):
            return self._trace(trail, trail.commit)
        fork = self._history.merge_base(trail.commit, tip)
        if fork and self._commits.find(fork, trail.name):
            return self._trace(trail, fork)

        later = self._target.timeline(tip).since(self._history.commit(trail.commit).at)[:_MOST_LATER_COMMITS]
        for commit in self._versions_of(trail.place.path, later):
            if self._commits.at(commit.id).line_in(trail.place.path, trail.name) is not None:
                return self._trace(trail, commit.id)
        merge = self._squashed_into(trail, later) if fork and later else None
        if merge:
            files = self._files_between(trail.commit, merge.id)
            return self._trace(
                trail, trail.commit, Step(self._commits.at(trail.commit), self._commits.at(merge.id), files, merge)
            )
        return self._unmerged(fork)

    def _unmerged(self, fork: str) -> Finding | None:
        """A checkout that is only behind, on the same branch or on none, is not told of another branch."""
        branch = self._statement.state.branch
        is_behind = fork == self._target.tip and not self._target.branch
        if not branch or branch in ("HEAD", self._target.branch) or is_behind:
            return None
        return Finding(CodeChange(kind="unmerged", name=scrub(branch).text))

    def _versions_of(self, path: str, commits: list[Commit]) -> Iterator[Commit]:
        """Yield the commits at which a file differs from how it was at the one before."""
        for version, run in groupby(commits, lambda commit: self._repository.at(commit.id).version(path)):
            if version:
                yield next(run)

    def _squashed_into(self, trail: Trail, later: list[Commit]) -> Commit | None:
        """Return the commit that brought most of a branch's new lines here, as a squash or a rebase does."""
        end = self._origins.branch_tip
        if not end or not self._history.is_ancestor(trail.commit, end):
            end = trail.commit
        # What the branch took from here since then is not its own work.
        fork = self._history.merge_base(end, self._target.tip)
        files = [paths for paths in self._files_between(fork, end) if paths[1]]
        files.sort(key=lambda paths: paths[1] != trail.place.path)
        landings = []
        for old, new in files[:_MOST_BRANCH_FILES]:
            added = self._lines(end, new) - self._lines(fork, old or new)
            if not added:
                continue
            versions = self._versions_of(new, later)
            landed = (one for one in versions if 2 * len(added & self._lines(one.id, new)) > len(added))
            landings.append(next(landed, None))
            if new == trail.place.path and not landings[-1]:
                return None
        found = [commit for commit in landings if commit]
        if 2 * len(found) <= len(landings) or self._was_left_out(trail, fork, end, found[0]):
            return None
        return found[0]

    def _was_left_out(self, trail: Trail, fork: str, end: str, merge: Commit) -> bool:
        """Whether a merge lacks the work that brought a name, as when it took only the branch under this one."""
        if end != self._origins.branch_tip or not self._commits.find(end, trail.name):
            return False
        brought = self._history.first_where(fork, end, lambda commit: bool(self._commits.find(commit, trail.name)))
        path = trail.place.path
        added = self._lines(brought.id, path) - self._lines(brought.parents[0], path)
        return 2 * len(added & self._lines(merge.id, path)) < len(added)

    def _lines(self, commit: str, path: str) -> set[str]:
        return {line.strip() for line in self._commits.at(commit).text(path).split("\n")} - {""}

    def _files_between(self, old: str, new: str) -> list[tuple[str, str]]:
        return [(change.old_path, change.new_path) for change in self._history.diff(old, new)]

    def _trace(self, trail: Trail, start: str, step: Step | None = None) -> Finding | None:
        """Follow a name through each change to it, from a commit at which it stood, until it stands or is gone."""
        name = trail.name
        is_anywhere = name.kind == "identifier" and not name.path
        if is_anywhere and not step:
            name, start, step = self._past_leftovers(name, start)
        commit = None
        for _ in range(_MOST_STEPS):
            step = step or self._step_that_removed(name, start)
            place = step.before.find(name)
            if not place:
                return None
            try:
                became = successor(name, place, step)
            except CannotTell:
                if not (is_anywhere and name.path):
                    raise
                became = replace(name, path="")  # its new name is no longer tied to one file
            if not became:
                return self._gone(trail, place, step)
            # A later move is not what renamed it, or changed its value.
            if became.text != name.text or became.text == trail.name.text:
                commit = step.commit
            new_place = self._today.find(became)
            if new_place:
                return self._finding(replace(trail, became=became, new_place=new_place), commit)
            if not step.commit or not step.after.find(became):
                return self._gone(trail, place, step) if is_anywhere else None
            name, start, step = became, step.commit.id, None
            self._verdict.missing.append(name)
        return None

    def _past_leftovers(self, name: CodeName, start: str) -> tuple[CodeName, str, Step | None]:
        """Return what to trace, from which commit, and the first step if known. A last mention may be a leftover."""
        step = self._step_that_removed(name, start)
        if not any(step.before.definitions_of(name)):
            last = self._last_definition(name, start)
            if last:
                placed, commit = last
                return placed, commit, None
        if not step.before.stands_outside_tests(name):
            step = self._step_that_left_only_tests(name, start) or step
        return name, start, step

    def _last_definition(self, name: CodeName, start: str) -> tuple[CodeName, str] | None:
        """Return an identifier as placed in the last file to define it, and the last commit at which that did."""

        def definition_at(commit: str) -> CodeName | None:
            return next(self._commits.at(commit).definitions_of(name), None)

        if not definition_at(start) or definition_at(self._target.tip):
            return None
        removal = self._history.first_where(start, self._target.tip, lambda commit: not definition_at(commit))
        for parent in removal.parents:
            placed = definition_at(parent)
            if placed:
                return placed, parent
        return None

    def _step_that_left_only_tests(self, name: CodeName, start: str) -> Step | None:
        """Return the commit that took a name out of the program, after which only tests spoke of it."""

        def is_out(commit: str) -> bool:
            return not self._commits.at(commit).stands_outside_tests(name)

        if is_out(start) or not is_out(self._target.tip):
            return None
        commit = self._history.first_where(start, self._target.tip, is_out)
        parent = next((parent for parent in commit.parents if not is_out(parent)), "")
        if not parent:
            return None
        files = self._files_between(parent, commit.id)
        return Step(self._commits.at(parent), self._commits.at(commit.id), files, commit)

    def _is_ordinary_word(self, trail: Trail) -> bool:
        """Whether a name is a plain word that the code never defined, and that its files still use in some way."""
        name = trail.name
        if name.kind != "identifier" or name.path or is_distinctive(name.text):
            return False
        if any(self._commits.at(trail.commit).definitions_of(name)):
            return False
        return any(self._today.files_with(name.text))

    def _gone(self, trail: Trail, last_place: Place, step: Step) -> Finding | None:
        is_path = trail.name.kind == "path"
        if is_path and self._target.worktree and self._today.is_on_disk(last_place.path):
            return None  # it is only no longer tracked
        if self._is_ordinary_word(trail):
            return None
        if trail.name.kind == "identifier" and trail.name.path:
            anywhere = replace(trail.name, path="")
            if self._today.find(anywhere):
                if not step.after.find(anywhere):
                    return None  # it was written again, in some other file
                return Finding(replace(change_of(trail, step.commit), has_namesake=True), trail)
        return self._finding(trail, step.commit)

    def _finding(self, trail: Trail, commit: Commit | None) -> Finding | None:
        if not trail.is_a_change:
            return None
        if trail.name.kind == "value" and trail.new_place:
            lines = self._today.text(trail.new_place.path).split("\n")
            trail = replace(trail, new_line="\n".join(lines[max(trail.new_place.line - 2, 0) : trail.new_place.line]))
        return Finding(change_of(trail, commit), trail)

    def _step_that_removed(self, name: CodeName, start: str) -> Step:
        tip = self._target.tip
        if self._commits.find(tip, name):
            return Step(self._commits.at(tip), self._today, self._uncommitted_files, None)
        commit = self._commit_that_removed(name, start)
        for parent in commit.parents:
            if self._commits.find(parent, name):
                return Step(
                    self._commits.at(parent),
                    self._commits.at(commit.id),
                    self._files_between(parent, commit.id),
                    commit,
                )
        raise CannotTell("No commit removed the name.")

    def _commit_that_removed(self, name: CodeName, start: str) -> Commit:
        """Return the commit that removed a name. One that was found before counts on any branch that has it."""
        tip = self._target.tip
        key = hash((name, start))
        commit = self._commits.removals.get(key)
        if not commit or not self._history.is_ancestor(commit.id, tip):
            late = self._late_sighting(name, start)
            commit = self._history.first_where(late, tip, lambda commit: not self._commits.find(commit, name))
            self._commits.removals[key] = commit
        return commit

    def _late_sighting(self, name: CodeName, start: str) -> str:
        """Return a late commit at which a name stood. It may have gone and come back, and its last going counts."""
        tip = self._target.tip
        began, ended = self._history.commit(start).at, self._history.commit(tip).at
        back = _FIRST_LOOK_BACK
        while ended - back > began:
            commit = self._history.commit_at(ended - back, tip)
            if commit and self._commits.find(commit, name):
                return commit
            back += back // 2
        return start

    @cached_property
    def _uncommitted_files(self) -> list[tuple[str, str]]:
        working = self._repository.working()
        committed = self._repository.at(self._target.tip)
        paths = working.changed_paths()
        self._verdict.uncommitted = paths
        files = [(path if committed.has(path) else "", path if working.has(path) else "") for path in paths]
        return [pair for pair in files if any(pair)]

    def _never_committed(self, name: CodeName) -> Finding | None:
        """Only the working tree that held a name, on the same branch, can know that it went before any commit."""
        state = self._statement.state
        is_here = self._target.worktree and (state.worktree, state.branch) == (
            self._target.worktree,
            self._target.branch,
        )
        if not is_here or digest_of(name) not in state.uncommitted:
            return None
        recorded = self._origins.recorded
        if state.commit and not (recorded and self._history.is_ancestor(recorded, self._target.tip)):
            return None
        self._verdict.missing.append(name)
        trail = Trail(name, "", Place(name.path))
        if name.kind == "value":
            only = self._today.only_value_of(name.owner)
            if not only:
                return None
            trail = replace(trail, became=replace(name, text=only[0]), new_place=only[1])
        return self._finding(trail, None)
