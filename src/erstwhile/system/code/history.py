"""Questions about a repository's commits: which stood when, which came first, and which made a change."""

import os
import re
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from erstwhile.system import git as git_files
from erstwhile.system.code.objects import Commit, Objects
from erstwhile.system.code.process import CannotTell, Git, split_paths
from erstwhile.system.code.uncommitted import Stamp, stamp_of

_RECENT_COMMITS = 3000
_MAX_COMMITS_TRIED = 300
_ABBREVIATION = re.compile(r"[0-9a-f]{4,64}")

Graph = dict[str, list[str]]  # each commit's parents


@dataclass(frozen=True, slots=True)
class FileChange:
    """One file's difference between two commits. The side on which it doesn't exist is empty."""

    old_path: str
    new_path: str
    old_blob: str
    new_blob: str


class History:
    """A repository's commits. A name or an id from remembered text is only compared, and never read as a revision."""

    def __init__(self, git: Git, objects: Objects, shared_folder: Path) -> None:
        self._git = git
        self._objects = objects
        self._shared_folder = shared_folder
        self._tips = lru_cache(1)(self._read_tips)
        self._recent = lru_cache(3)(self._read_recent)
        self._line = lru_cache(8)(self._read_line)
        self._merge_base = lru_cache(1024)(self._read_merge_base)
        self._abbreviated = lru_cache(256)(self._read_abbreviated)
        self.diff = lru_cache(64)(self._read_diff)

    @property
    def is_shallow(self) -> bool:
        return self._depth() is not None

    def commit(self, commit: str) -> Commit:
        return self._objects.commit(commit)

    def resolve(self, abbreviation: str) -> str:
        """Return the one commit whose id begins so, or "" if there is none."""
        abbreviation = abbreviation.lower()
        if not _ABBREVIATION.fullmatch(abbreviation):
            return ""
        if len(abbreviation) not in (40, 64):
            return self._abbreviated(abbreviation, frozenset({self._head(), *self.tips().values()}))
        try:
            return self.commit(abbreviation).id
        except CannotTell:
            return ""

    def branch_tip(self, name: str) -> str:
        """Return the latest commit of a local branch, or else of a remote's, or "" if there is none."""
        return self.tips().get(name, "")

    def commit_at(self, at: int, tip: str) -> str:
        """Return the commit at which a branch stood at a time, or "" if it had none yet."""
        start = self.commit(tip).id
        while True:
            line = self._line(start, self._depth())
            for commit_at, commit in line:
                if commit_at <= at:
                    return commit
            parents = self.commit(line[-1][1]).parents
            if not parents:
                return ""
            start = self.commit(parents[0]).id

    def is_ancestor(self, older: str, newer: str) -> bool:
        """Say whether one commit is another, or in its history."""
        if self.commit(older).id == self.commit(newer).id:
            return True
        if newer == self._head():
            recent = self._recent(newer, self._depth())
            if older in recent:
                return True
            if len(recent) < _RECENT_COMMITS and not self.is_shallow:
                return False
        base = self.merge_base(older, newer)
        if not base and self.is_shallow:
            raise CannotTell("The clone is too shallow.")
        return base == older

    def merge_base(self, one: str, other: str) -> str:
        return self._merge_base(self.commit(one).id, self.commit(other).id, self._depth())

    def first_where(self, old: str, new: str, test: Callable[[str], bool]) -> Commit:
        """Return the commit at which a test turned true, given that it is false at `old` and true at `new`."""
        if old == new:
            raise CannotTell("No commit lies between.")
        graph = self._descendants(old, new)
        if new not in graph:
            old = self._last_failing(old, new, test)
            graph = self._descendants(old, new)
        while True:
            line = [new]
            while line[-1] != old:
                line.append(next(parent for parent in graph[line[-1]] if parent in graph))
            line.reverse()
            place = bisect_left(line, True, lo=1, hi=len(line) - 1, key=test)
            found = line[place]
            # A merge only brought the change along, if another of its parents has it.
            merged = [parent for parent in graph[found] if parent in graph and parent not in (old, line[place - 1])]
            new = next(filter(test, merged), "")
            if not new:
                return self._on_merged_branch(found, line[place - 1], test)

    def _head(self) -> str:
        return git_files.commit_at(str(self._git.root), None)

    def _depth(self) -> Stamp | None:
        """Return what changes when a shallow clone is deepened, which outdates what was learnt of its history."""
        return stamp_of(self._shared_folder / "shallow")

    def _on_merged_branch(self, found: str, before: str, test: Callable[[str], bool]) -> Commit:
        """Follow a change into the branch that a merge took it from, which forked before the searched commits."""
        for parent in self.commit(found).parents:
            if parent != before and test(parent):
                base = self.merge_base(before, parent)
                if base and base != parent and not test(base):
                    return self.first_where(base, parent, test)
        return self.commit(found)

    def _descendants(self, old: str, new: str) -> Graph:
        """Return `old` and the commits that lead from it to `new`."""
        graph = self._recent(self.commit(new).id, self._depth()) if new == self._head() else {}
        if old not in graph:
            graph = self._read_graph("--ancestry-path", f"{self.commit(old).id}..{self.commit(new).id}")
        children = defaultdict(list)
        for commit, parents in graph.items():
            for parent in parents:
                children[parent].append(commit)
        found: Graph = {old: []}
        queue = [old]
        while queue:
            for child in children[queue.pop()]:
                if child not in found:
                    found[child] = graph[child]
                    queue.append(child)
        return found

    def _last_failing(self, old: str, new: str, test: Callable[[str], bool]) -> str:
        """Return a commit before `new` that fails the test, where `old` itself was squashed or rebased away."""
        base = self.merge_base(old, new)
        if base and not test(base):
            return base
        for _, commit in self._line(new, self._depth())[1:_MAX_COMMITS_TRIED]:
            if not test(commit):
                return commit
            if commit == base:
                break
        raise CannotTell("No commit made the change.")

    def tips(self) -> dict[str, str]:
        """Return the latest commit of every branch, local or remote."""
        stamps = tuple(self._ref_stamps())
        now_ns = time.time_ns()
        is_settled = all(stamp.is_settled_at(now_ns) for stamp in stamps if stamp)
        return self._tips(stamps) if is_settled else self._read_tips(stamps)

    def _ref_stamps(self) -> Iterator[Stamp | None]:
        """Yield stamps of which one changes when a branch moves, since git replaces a branch's file by renaming."""
        yield stamp_of(self._shared_folder / "packed-refs")
        yield stamp_of(self._shared_folder / "reftable")
        for kind in ("heads", "remotes"):
            for folder, _, _ in os.walk(self._shared_folder / "refs" / kind):
                yield stamp_of(folder)

    def _read_tips(self, _stamps: tuple[Stamp | None, ...]) -> dict[str, str]:
        listing = self._git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
        tips: dict[str, str] = {}
        for row in os.fsdecode(listing).split("\n")[:-1]:
            commit, _, ref = row.partition(" ")
            _, kind, name = ref.split("/", 2)
            tips.setdefault(name, commit)
            if kind == "remotes" and "/" in name:
                tips.setdefault(name.partition("/")[2], commit)
        return tips

    def _read_abbreviated(self, abbreviation: str, _tips: frozenset[str]) -> str:
        found = self._git.run("rev-parse", f"--disambiguate={abbreviation}").decode().split()
        commits = [commit for commit in map(self.resolve, found) if commit]
        return commits[0] if len(commits) == 1 else ""

    def _read_recent(self, tip: str, _depth: Stamp | None) -> Graph:
        return self._read_graph(f"-n{_RECENT_COMMITS}", tip)

    def _read_graph(self, *arguments: str) -> Graph:
        rows = self._git.run("rev-list", "--parents", *arguments, "--").decode().splitlines()
        return {commit: parents for commit, *parents in map(str.split, rows)}

    def _read_line(self, tip: str, _depth: Stamp | None) -> list[tuple[int, str]]:
        listing = self._git.run("rev-list", "--timestamp", "--first-parent", f"-n{_RECENT_COMMITS}", tip, "--")
        rows = listing.decode().splitlines()
        return [(int(seconds) * 1_000_000, commit) for seconds, commit in map(str.split, rows)]

    def _read_merge_base(self, one: str, other: str, _depth: Stamp | None) -> str:
        return self._git.run("merge-base", one, other, may_find_nothing=True).decode().strip()

    def _read_diff(self, old: str, new: str) -> tuple[FileChange, ...]:
        """Return the files that differ between two commits, with renames found."""
        options = ("-r", "-z", "--raw", "--no-abbrev", "-M", "-l2000", "--no-ext-diff", "--no-textconv")
        fields = iter(split_paths(self._git.run("diff-tree", *options, self.commit(old).id, self.commit(new).id, "--")))
        changes = []
        for header in fields:
            _, _, old_blob, new_blob, status = header.split()
            path = next(fields)
            if status == "A":
                changes.append(FileChange("", path, "", new_blob))
            elif status == "D":
                changes.append(FileChange(path, "", old_blob, ""))
            else:
                changes.append(FileChange(path, next(fields) if status[0] == "R" else path, old_blob, new_blob))
        return tuple(changes)
