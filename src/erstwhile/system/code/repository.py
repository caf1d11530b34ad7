"""Opens the git repository that a folder is in, for reading only."""

import os
from dataclasses import dataclass
from pathlib import Path

from erstwhile.model.identity import digest
from erstwhile.system import git as git_files
from erstwhile.system.background import Task
from erstwhile.system.code.history import History
from erstwhile.system.code.objects import Objects
from erstwhile.system.code.process import CannotTell, Git
from erstwhile.system.code.snapshots import CommitSnapshot
from erstwhile.system.code.uncommitted import Uncommitted
from erstwhile.system.code.word_index import WordIndex
from erstwhile.system.code.working_tree import Seen, WorkingSnapshot

_BRANCH_PREFIX = "refs/heads/"
_REFTABLE_BRANCH = ".invalid"  # what the file HEAD says where refs are kept in tables


@dataclass(frozen=True, slots=True)
class Head:
    """What is checked out. There is no commit before the first, and no branch while HEAD is detached."""

    commit: str
    branch: str


class GitRepository:
    """One working tree and its history. Threads may share it, and any call may raise `CannotTell`."""

    def __init__(self, root: Path, cache: Path) -> None:
        self.root = root
        self.git = Git(root)
        self._git_folder = self._folder("--git-dir")
        has_shared_folder = (self._git_folder / "commondir").exists()
        shared_folder = self._folder("--git-common-dir") if has_shared_folder else self._git_folder
        self._objects = Objects(self.git)
        self._index = WordIndex(self._objects, root, cache / digest(str(shared_folder)))
        self._uncommitted = Uncommitted(self.git, self._git_folder, shared_folder)
        self._seen = Seen()
        self._latest_head = ""
        self.history = History(self.git, self._objects, shared_folder)

    @property
    def is_shallow(self) -> bool:
        return self.history.is_shallow

    def head(self) -> Head:
        try:
            pointer = os.fsdecode((self._git_folder / "HEAD").read_bytes()).strip()
        except OSError as error:
            raise CannotTell("The repository is gone.") from error
        branch = pointer.partition(_BRANCH_PREFIX)[2]
        commit = git_files.commit_at(str(self.root), None)
        if branch == _REFTABLE_BRANCH:
            branch = self._ask("symbolic-ref", "--quiet", "HEAD").removeprefix(_BRANCH_PREFIX)
        if not commit:
            commit = self._ask("rev-parse", "--quiet", "--verify", "HEAD")
        self._latest_head = commit
        return Head(commit, branch)

    def at(self, commit: str) -> CommitSnapshot:
        return CommitSnapshot(self.git, self._objects, self._index, commit, self._latest_head)

    def working(self, since: int = 0) -> WorkingSnapshot:
        """Return the working tree as it is now.

        A tree of a thousand files or more is scanned in the background, so a text that is new to a file may be missed
        by one read. None is missed that was written before the time `since`.
        """
        previous = self._latest_head
        head = CommitSnapshot(self.git, self._objects, self._index, self.head().commit, previous)
        return WorkingSnapshot(self.root, head, self._index, self._uncommitted, self._seen, since * 1000)

    def prepare(self) -> None:
        """Index the commit that is checked out and look at the working tree, in the background."""
        commit = self.head().commit
        Task("working tree scan", lambda: self._uncommitted.prepare(commit))
        if commit and commit not in self._index.covered:
            Task("code index", lambda: self._index.cover(commit, ""))

    def close(self) -> None:
        self._objects.close()

    def _ask(self, *arguments: str) -> str:
        return os.fsdecode(self.git.run(*arguments, may_find_nothing=True)).removesuffix("\n")

    def _folder(self, option: str) -> Path:
        return (self.root / self._ask("rev-parse", option)).resolve()


def root_of(folder: Path) -> Path | None:
    """Return the top of the working tree that holds a folder, or None if there is none or the folder is gone."""
    try:
        folder = folder.resolve(strict=True)
        return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)
    except (OSError, ValueError, RuntimeError):
        return None


def open_repository(folder: Path, cache: Path) -> GitRepository | None:
    """Return the repository that a folder is in, or None if there is none, or git is absent or refuses it."""
    root = root_of(folder)
    try:
        return GitRepository(root, cache) if root else None
    except (CannotTell, OSError, ValueError, RuntimeError):
        return None
